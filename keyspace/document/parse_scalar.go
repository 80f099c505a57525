package document

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// ordinary marks the bytes that stand for themselves in a string.
var ordinary = func() (table [256]bool) {
	for c := range byte(utf8.RuneSelf) {
		table[c] = !needsEscape(c)
	}
	return table
}()

// string reads a string and returns its canonical text, which is valid until more is read.
func (p *parser) string() (text []byte, ok bool) {
	start, position := p.at, p.position()
	p.at++
	for {
		in, at := p.in, p.at
		for at < len(in) && ordinary[in[at]] {
			at++
		}
		p.at = at
		switch c := p.peek(); {
		case c == '"':
			p.at++
			if p.copied <= start {
				return in[start:p.at], true
			}
			p.flush(p.at)
			return p.out[position:], true
		case c == '\\':
			if !p.escape() {
				return nil, false
			}
		case at == len(in):
			return nil, p.fail("the text ends inside a string")
		case c < ' ':
			return nil, p.fail("a control character in a string")
		default:
			r, size := utf8.DecodeRune(in[at:])
			if r == utf8.RuneError && size == 1 {
				return nil, p.fail("bytes that are not UTF-8")
			}
			p.at += size
		}
	}
}

func (p *parser) escape() bool {
	const hexBytes = len(`\u0000`)
	p.meter.Charge(meter.Visit)
	start, rest := p.at, p.in[p.at:]
	if len(rest) > 1 && strings.IndexByte(shortEscapes, rest[1]) >= 0 {
		p.at += 2
		return true
	}
	r, isHex := hexRune(rest)
	switch {
	case bytes.HasPrefix(rest, []byte(`\/`)):
		r = '/'
		p.at += 2
	case !isHex:
		return p.fail("an unknown escape")
	case utf16.IsSurrogate(r):
		low, _ := hexRune(rest[hexBytes:])
		r = utf16.DecodeRune(r, low)
		if r == utf8.RuneError {
			return p.fail("half of a surrogate pair")
		}
		p.at += 2 * hexBytes
	default:
		p.at += hexBytes
	}
	p.flush(start)
	p.out = appendRune(p.out, r)
	return true
}

func (p *parser) digits() []byte {
	in, start, at := p.in, p.at, p.at
	for at < len(in) && in[at]-'0' <= 9 {
		at++
	}
	p.at = at
	return in[start:at]
}

func (p *parser) number() bool {
	start, negative := p.at, p.peek() == '-'
	if negative {
		p.at++
	}
	whole := p.digits()
	switch {
	case p.at == start:
		return p.fail("expected a value")
	case len(whole) == 0:
		return p.fail("expected a digit")
	case len(whole) > 1 && whole[0] == '0':
		p.at = start
		return p.fail("a number with a leading zero")
	}
	var canonical bool
	if p.peek() == '.' {
		p.at++
		fraction := p.digits()
		if len(fraction) == 0 {
			return p.fail("expected a digit")
		}
		canonical = isShortest(whole, fraction)
	} else {
		canonical = isExact(whole, negative)
	}
	if p.peek()|' ' == 'e' {
		canonical = false
		p.at++
		if c := p.peek(); c == '+' || c == '-' {
			p.at++
		}
		if len(p.digits()) == 0 {
			return p.fail("expected a digit")
		}
	}
	return canonical || p.respell(start)
}

// isExact reports whether an integer is kept as one: it fits 64 bits, with or without a sign, and is not -0.
func isExact(digits []byte, negative bool) bool {
	largest := "18446744073709551615"
	if negative {
		largest = "9223372036854775808"
	}
	fits := len(digits) < len(largest) || (len(digits) == len(largest) && string(digits) <= largest)
	return fits && (!negative || digits[0] != '0')
}

// isShortest reports whether appendFloat is sure to give these very digits. No two decimals of up to
// 15 digits are the same double.
func isShortest(whole, fraction []byte) bool {
	padded := len(fraction) > 1 && fraction[len(fraction)-1] == '0'
	tiny := whole[0] == '0' && bytes.HasPrefix(fraction, []byte("00000"))
	return len(whole)+len(fraction) <= 15 && !padded && !tiny
}

// respell replaces the number that has just been read by the text of the nearest double.
func (p *parser) respell(start int) bool {
	text := p.in[start:p.at]
	p.meter.Charge(meter.ParseFloat(text) + 2*meter.Float)
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		p.at = start
		return p.fail("a number out of range")
	}
	p.flush(start)
	p.out = appendFloat(p.out, f)
	return true
}
