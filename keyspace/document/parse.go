package document

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// The errors for a document that would pass a limit.
var (
	ErrTooLarge = fmt.Errorf("a JSON document may have at most %d MiB of text", MaxBytes>>20)
	ErrTooDeep  = fmt.Errorf("a JSON document may be nested at most %d deep", MaxDepth)
)

// Parsed is a value that can be put in a document.
type Parsed struct {
	Value
	// Depth is at least that of the value. It is zero for one that is neither array nor object.
	Depth int
}

// Parse reads JSON text. The value may point into it. An error gives the line and column of the fault.
func Parse(m *meter.Meter, text []byte) (Parsed, error) {
	canonical, depth, err := canonicalize(m, text)
	if err != nil {
		return Parsed{}, err
	}
	return Parsed{fromText(m, canonical), depth}, nil
}

// Check returns the error that Parse would.
func Check(text []byte) error {
	_, _, err := canonicalize(nil, text)
	return err
}

const byteOrderMark = "\xef\xbb\xbf"

func canonicalize(m *meter.Meter, text []byte) (canonical []byte, depth int, err error) {
	if len(text) > MaxBytes {
		return nil, 0, ErrTooLarge
	}
	m.Charge(2 * meter.Work(len(text)))
	p := parser{meter: m, in: bytes.TrimPrefix(text, []byte(byteOrderMark))}
	if p.value(0) {
		p.space()
		if p.at < len(p.in) {
			p.fail("expected the end of the text")
		}
	}
	if p.fault != "" {
		before := p.in[:p.at]
		return nil, 0, fmt.Errorf("invalid JSON: %s at line %d column %d",
			p.fault, bytes.Count(before, []byte("\n"))+1, p.at-bytes.LastIndexByte(before, '\n'))
	}
	if p.copied == 0 {
		return p.in, p.deepest, nil
	}
	p.flush(p.at)
	if len(p.out) > MaxBytes {
		return nil, 0, ErrTooLarge
	}
	return p.out, p.deepest, nil
}

// parser checks text and makes it canonical. The result so far is out, followed by in[copied:at]. So
// input that is canonical already is never copied. Its methods report whether all is well.
type parser struct {
	meter      *meter.Meter
	in, out    []byte
	at, copied int
	deepest    int
	fault      string
}

func (p *parser) fail(fault string) bool {
	p.fault = fault
	return false
}

// flush brings out up to the offset of the input, and leaves out what has been read since.
func (p *parser) flush(upTo int) {
	if p.out == nil {
		p.out = make([]byte, 0, len(p.in))
	}
	p.out = append(p.out, p.in[p.copied:upTo]...)
	p.copied = p.at
}

// position returns the length of the result so far.
func (p *parser) position() int { return len(p.out) + p.at - p.copied }

// peek returns the next byte, or zero at the end.
func (p *parser) peek() byte {
	if p.at < len(p.in) {
		return p.in[p.at]
	}
	return 0
}

func (p *parser) space() {
	if p.at < len(p.in) && p.in[p.at] <= ' ' {
		p.dropSpace()
	}
}

func (p *parser) dropSpace() {
	start := p.at
	for c := p.peek(); c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = p.peek() {
		p.at++
	}
	p.flush(start)
}

// take passes over the byte, if it is the next after any space.
func (p *parser) take(c byte) bool {
	p.space()
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

var tooDeep = fmt.Sprintf("more than %d levels of nesting", MaxDepth)

// value reads a value that lies inside depth others.
func (p *parser) value(depth int) bool {
	p.meter.Charge(3 * meter.Step)
	p.space()
	switch c := p.peek(); c {
	case '"':
		_, ok := p.string()
		return ok
	case '[', '{':
		if depth == MaxDepth {
			return p.fail(tooDeep)
		}
		p.deepest = max(p.deepest, depth+1)
		if c == '[' {
			return p.array(depth + 1)
		}
		return p.object(depth + 1)
	case 't':
		return p.word("true")
	case 'f':
		return p.word("false")
	case 'n':
		return p.word("null")
	}
	return p.number()
}

func (p *parser) word(word string) bool {
	if len(p.in)-p.at < len(word) || string(p.in[p.at:p.at+len(word)]) != word {
		return p.fail("expected a value")
	}
	p.at += len(word)
	return true
}

func (p *parser) array(depth int) bool {
	p.at++
	if p.take(']') {
		return true
	}
	for p.value(depth) {
		if !p.take(',') {
			return p.take(']') || p.fail("expected , or ]")
		}
	}
	return false
}

func (p *parser) object(depth int) bool {
	start := p.position()
	p.at++
	if p.take('}') {
		return true
	}
	var seen nameSet
	for more := true; more; more = p.take(',') {
		p.space()
		if p.peek() != '"' {
			return p.fail("expected a name in double quotes")
		}
		name, ok := p.string()
		if !ok {
			return false
		}
		seen.add(p.meter, name)
		if !p.take(':') {
			return p.fail("expected :")
		}
		if !p.value(depth) {
			return false
		}
	}
	if !p.take('}') {
		return p.fail("expected , or }")
	}
	if seen.mayRepeat() {
		p.flush(p.at)
		p.out = append(p.out[:start], withoutRepeats(p.meter, p.out[start:])...)
	}
	return true
}

// nameSet gathers the hashes of an object's names.
type nameSet struct {
	few     [16]uint64
	count   int
	many    []uint64
	repeats bool
}

func (s *nameSet) add(m *meter.Meter, name []byte) {
	hash := xxh3.Hash(name)
	if s.count < len(s.few) {
		m.Charge(meter.Visit)
		s.repeats = s.repeats || slices.Contains(s.few[:s.count], hash)
		s.few[s.count] = hash
		s.count++
		return
	}
	m.Charge(4 * meter.Visit) // with its share of the sort
	s.many = append(s.many, hash)
}

func (s *nameSet) mayRepeat() bool {
	if s.repeats || s.many == nil {
		return s.repeats
	}
	all := append(s.many, s.few[:]...)
	slices.Sort(all)
	return len(slices.Compact(all)) < len(all)
}

// withoutRepeats returns an object's text with each name in its first place, and with its last value.
func withoutRepeats(m *meter.Meter, text []byte) []byte {
	m.Charge(3 * scanPrice(text))
	var spans []span
	places := map[string]int{}
	for s := firstSpan(text); s.exists(); s = s.next(text) {
		m.Charge(3 * meter.Allocation)
		if place, repeated := places[string(s.name(text))]; repeated {
			spans[place] = s
		} else {
			places[string(s.name(text))] = len(spans)
			spans = append(spans, s)
		}
	}
	out := append(make([]byte, 0, len(text)), '{')
	for _, s := range spans {
		out = append(append(out, text[s.start:s.end]...), ',')
	}
	out[len(out)-1] = '}'
	return out
}
