package document

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mayfly/mayfly/keyspace/meter"
)

var (
	falseValue, trueValue   = Value{text: []byte("false")}, Value{text: []byte("true")}
	emptyArray, emptyObject = Value{text: []byte("[]")}, Value{text: []byte("{}")}
)

// NewBool returns true or false.
func NewBool(b bool) Value {
	if b {
		return trueValue
	}
	return falseValue
}

// NewInt returns an integer.
func NewInt(n int64) Value { return Value{text: strconv.AppendInt(nil, n, 10)} }

// NewFloat returns a finite number that is not of the kind Integer, even if it is whole.
func NewFloat(f float64) Value { return Value{text: appendFloat(nil, f)} }

// NewEmpty returns an Array or Object with no members.
func NewEmpty(k Kind) Value {
	if k == Array {
		return emptyArray
	}
	return emptyObject
}

// NewString joins strings that are each as Escape or Escaped gives them.
func NewString(m *meter.Meter, escaped ...[]byte) Value {
	for _, part := range escaped {
		m.Charge(meter.Visit + meter.Copy(len(part)))
	}
	quote := [][]byte{{'"'}}
	return Value{text: bytes.Join(slices.Concat(quote, escaped, quote), nil)}
}

// appendFloat appends the shortest text that reads back as f, and not as an integer.
func appendFloat(dst []byte, f float64) []byte {
	start := len(dst)
	if size := math.Abs(f); size == 0 || (size >= 1e-5 && size < 1e16) {
		dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
		if bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	exponentAt := bytes.LastIndexByte(dst, 'e') + 1
	exponent, _ := strconv.Atoi(string(dst[exponentAt:]))
	return strconv.AppendInt(dst[:exponentAt], int64(exponent), 10)
}

// Bool returns a Boolean's value.
func (v Value) Bool() bool { return v.text[0] == 't' }

// Int returns the value of an Integer that is below 2^63.
func (v Value) Int() (n int64, fits bool) {
	if v.Kind() != Integer {
		return 0, false
	}
	n, err := strconv.ParseInt(string(v.text), 10, 64)
	return n, err == nil
}

// Float returns the double nearest to a number.
func (v Value) Float(m *meter.Meter) float64 {
	m.Charge(meter.ParseFloat(v.text))
	f, _ := strconv.ParseFloat(string(v.text), 64) // canonical text is in range
	return f
}

// Escaped returns what stands between a String's quotes.
func (v Value) Escaped() []byte { return v.text[1 : len(v.text)-1] }

// The characters that have an escape of one letter, and those letters.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortEscapes = `"\bfnrt`
)

func needsEscape(c byte) bool { return c < ' ' || c == '"' || c == '\\' }

func appendRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r >= utf8.RuneSelf || !needsEscape(byte(r)) {
		return utf8.AppendRune(dst, r)
	}
	if i := strings.IndexByte(shortEscaped, byte(r)); i >= 0 {
		return append(dst, '\\', shortEscapes[i])
	}
	return append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
}

// Escape returns UTF-8 text as it would stand between quotes, which may be the text itself.
func Escape(text []byte) []byte {
	if !slices.ContainsFunc(text, needsEscape) {
		return text
	}
	var escaped []byte
	for _, r := range string(text) {
		escaped = appendRune(escaped, r)
	}
	return escaped
}

// Unescape undoes Escape.
func Unescape(m *meter.Meter, escaped []byte) []byte {
	m.Charge(meter.Read(len(escaped)))
	if bytes.IndexByte(escaped, '\\') < 0 {
		return escaped
	}
	m.Charge(meter.Allocation + 2*meter.Work(len(escaped)))
	text := make([]byte, 0, len(escaped))
	for at := 0; at < len(escaped); at++ {
		switch {
		case escaped[at] != '\\':
			text = append(text, escaped[at])
		case escaped[at+1] == 'u':
			r, _ := hexRune(escaped[at:])
			text = append(text, byte(r))
			at += len("u0000")
		default:
			at++
			text = append(text, shortEscaped[strings.IndexByte(shortEscapes, escaped[at])])
		}
	}
	return text
}

// hexRune reads the \uXXXX at the start of the text.
func hexRune(text []byte) (r rune, ok bool) {
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}
