// Package jsonpath finds values in a document by JSONPath (RFC 9535), or by the dotted paths that Redis
// had before that.
//
// It takes what Redis takes beyond the RFC: nearly any character in a name after a dot, a dot before a
// bracket, and the operator =~.
//
// github.com/theory/jsonpath (v0.13.1) cannot serve, since it walks only Go maps and slices: each command
// would have to unpack the whole document, and would get an object's members in a map's random order. Nor
// can it be metered, since it builds each step's full list of matches, with no hook to count or stop that.
package jsonpath

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Path is a parsed path, which may point into its text.
type Path struct {
	steps []step
	// Legacy is set for a dotted path, to which a command replies with one value.
	Legacy bool
}

type stepKind uint8

const (
	byName stepKind = iota
	byIndex
	byWildcard
	bySlice
	byFilter
	byUnion
)

// step selects members of an array or object.
type step struct {
	kind stepKind
	// deep applies the step to every descendant too.
	deep  bool
	index int
	name  []byte
	// The rarer kinds keep their parts here, so that the common ones are small.
	*compound
}

type compound struct {
	slice  slice
	filter condition
	union  []step
}

type slice struct {
	start, end, stride int
	hasStart, hasEnd   bool
}

// IsRoot reports whether the path names the whole document.
func (p Path) IsRoot() bool { return len(p.steps) == 0 }

// IsSingular reports whether the path is made of names and indexes alone.
func (p Path) IsSingular() bool {
	for _, s := range p.steps {
		if s.deep || s.kind > byIndex {
			return false
		}
	}
	return true
}

// CutName returns the path without its last step, if that is a name.
func (p Path) CutName() (parent Path, name []byte, found bool) {
	n := len(p.steps) - 1
	if n < 0 || p.steps[n].kind != byName || p.steps[n].deep {
		return p, nil, false
	}
	return Path{p.steps[:n], p.Legacy}, p.steps[n].name, true
}

// Parse reads a path. Its error is a reply.
func Parse(m *meter.Meter, text []byte) (Path, error) {
	path := Path{Legacy: string(text) != "$" && !bytes.HasPrefix(text, []byte("$.")) &&
		!bytes.HasPrefix(text, []byte("$["))}
	if string(text) == "$" || string(text) == "." {
		return path, nil
	}
	m.ChargeEach(len(text), meter.Step)
	p := parser{meter: m, text: text}
	path.steps = make([]step, 0, 3)
	if !path.Legacy {
		p.at++
	} else if c := p.peek(); c != '.' && c != '[' {
		path.steps = append(path.steps, p.dotted())
	}
	path.steps = p.steps(path.steps)
	if p.at < len(text) {
		p.fail("expected . or [")
	}
	if p.fault != "" {
		return Path{}, resp.Errorf("ERR invalid path: %s at position %d", p.fault, p.faultAt+1)
	}
	return path, nil
}

// parser reads a path. After a fault it is at the end of the text, so every loop stops.
type parser struct {
	meter   *meter.Meter
	text    []byte
	at      int
	nesting int
	fault   string
	faultAt int
}

func (p *parser) fail(fault string) {
	if p.fault == "" {
		p.fault, p.faultAt = fault, p.at
	}
	p.at = len(p.text)
}

// peek returns the next byte, or zero at the end.
func (p *parser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *parser) space() {
	for c := p.peek(); c == ' ' || c == '\t' || c == '\n' || c == '\r'; c = p.peek() {
		p.at++
	}
}

// take passes over the token, if it is next after any space.
func (p *parser) take(token string) bool {
	p.space()
	found := len(p.text)-p.at >= len(token) && string(p.text[p.at:p.at+len(token)]) == token
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail("expected " + token)
	}
}

// steps appends as many steps as follow.
func (p *parser) steps(steps []step) []step {
	for p.space(); p.peek() == '.' || p.peek() == '['; p.space() {
		p.meter.Charge(meter.Allocation)
		deep := p.take("..")
		if !deep {
			p.take(".")
		}
		var s step
		if p.peek() == '[' {
			s = p.bracketed()
		} else {
			s = p.dotted()
		}
		s.deep = deep
		steps = append(steps, s)
	}
	return steps
}

// endsName marks the bytes that a name has only in quotes.
var endsName = func() (table [256]bool) {
	for _, c := range []byte(" \t\r\n.[]()<>=!&|,*?\"'") {
		table[c] = true
	}
	return table
}()

func (p *parser) dotted() step {
	start := p.at
	if p.peek() == '*' {
		p.at++
		return step{kind: byWildcard}
	}
	for p.at < len(p.text) && !endsName[p.text[p.at]] {
		p.at++
	}
	name := p.text[start:p.at]
	if len(name) == 0 || !utf8.Valid(name) {
		p.at = start
		p.fail("expected a name")
	}
	return step{kind: byName, name: document.Escape(name)}
}

func (p *parser) bracketed() step {
	p.at++
	s := p.selector()
	if p.take(",") {
		union := []step{s, p.selector()}
		for p.take(",") {
			p.meter.Charge(meter.Allocation)
			union = append(union, p.selector())
		}
		s = step{kind: byUnion, compound: &compound{union: union}}
	}
	p.expect("]")
	return s
}

func (p *parser) selector() step {
	switch {
	case p.take("*"):
		return step{kind: byWildcard}
	case p.take("?"):
		return step{kind: byFilter, compound: &compound{filter: p.anyOf()}}
	case p.peek() == '"' || p.peek() == '\'':
		return step{kind: byName, name: p.quoted().Escaped()}
	}
	s := slice{stride: 1}
	s.start, s.hasStart = p.integer()
	if !p.take(":") {
		if !s.hasStart {
			p.fail("expected an index, a slice, a name in quotes, * or ?")
		}
		return step{kind: byIndex, index: s.start}
	}
	s.end, s.hasEnd = p.integer()
	if p.take(":") {
		if stride, given := p.integer(); given {
			s.stride = stride
		}
	}
	p.meter.Charge(meter.Allocation)
	return step{kind: bySlice, compound: &compound{slice: s}}
}

// integer reads one if it is next. One that is beyond any array is brought closer, so that sums are safe.
func (p *parser) integer() (n int, found bool) {
	const beyond = document.MaxBytes
	p.space()
	start := p.at
	for c := p.peek(); c-'0' <= 9 || (c == '-' && p.at == start); c = p.peek() {
		p.at++
	}
	if p.at == start {
		return 0, false
	}
	wide, err := strconv.ParseInt(string(p.text[start:p.at]), 10, 64)
	if err != nil {
		p.at = start
		p.fail("expected an integer of 64 bits")
	}
	return int(max(-beyond, min(wide, beyond))), true
}

// quoted reads a string in either kind of quotes. A backslash that starts no escape stands for itself,
// as people write regular expressions.
func (p *parser) quoted() document.Value {
	start, quote, text := p.at, p.peek(), []byte{'"'}
	for p.at++; p.at < len(p.text) && p.peek() != quote; p.at++ {
		c := p.peek()
		if c == '\\' && p.at+1 < len(p.text) {
			p.at++
			c = p.peek()
			if strings.IndexByte(`\/bfnrtu`, c) >= 0 {
				text = append(text, '\\')
			} else if c != '"' && c != '\'' {
				text = append(text, `\\`...)
			}
		}
		if c == '"' {
			text = append(text, '\\')
		}
		text = append(text, c)
	}
	p.expect(string(quote))
	p.meter.Charge(2 * meter.Allocation)
	s, err := document.Parse(p.meter, append(text, '"'))
	if err != nil {
		p.at = start
		p.fail("expected a valid string")
		return document.NewString(nil)
	}
	return s.Value
}
