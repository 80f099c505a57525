package jsonpath

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxPatternBytes is the length of the longest regular expression.
const maxPatternBytes = 1024

// patternTest holds for a string in which a regular expression is found, or which it matches whole.
type patternTest struct {
	subject, pattern operand
	whole            bool

	// The latest pattern, since one may come from the document. compiled is nil if it is not valid.
	source   []byte
	compiled *regexp.Regexp
	size     meter.Work
}

func (p *parser) pattern(subject operand, whole bool) condition {
	p.space()
	start := p.at
	t := &patternTest{subject: subject, pattern: p.operand(), whole: whole}
	if given, isLiteral := t.pattern.(literal); isLiteral && !t.use(p.meter, document.Value(given)) {
		p.at = start
		p.fail(fmt.Sprintf("expected a regular expression of up to %d bytes", maxPatternBytes))
	}
	return t
}

func (t *patternTest) holds(s scope, current document.Value) bool {
	s.meter.Charge(meter.Visit)
	subject := t.subject.value(s, current)
	if subject.Kind() != document.String || !t.use(s.meter, t.pattern.value(s, current)) {
		return false
	}
	text := document.Unescape(s.meter, subject.Escaped())
	// At worst, each instruction is tried at each byte.
	s.meter.Charge(meter.Allocation + meter.Work(len(text)+1)*t.size*meter.Step)
	if !t.whole {
		return t.compiled.Match(text)
	}
	return slices.Equal(t.compiled.FindIndex(text), []int{0, len(text)})
}

// use compiles a pattern, unless it is the latest, and reports whether it is valid.
func (t *patternTest) use(m *meter.Meter, pattern document.Value) bool {
	if pattern.Kind() != document.String || len(pattern.Escaped()) > maxPatternBytes {
		return false
	}
	m.Charge(meter.Read(pattern.Len()))
	if t.source == nil || !bytes.Equal(t.source, pattern.Escaped()) {
		text := document.Unescape(m, pattern.Escaped())
		t.source, t.size = pattern.Escaped(), programSize(text)
		m.Charge(compilePrice(text, t.size))
		t.compiled, _ = regexp.Compile(string(text))
		if t.whole && t.compiled != nil {
			t.compiled.Longest()
		}
	}
	return t.compiled != nil
}

// The prices below come from a pattern's text, since what Go compiles it to may differ between builds.

// programSize is about the most instructions that a pattern can become. A counted repetition copies
// what it repeats, and Go refuses nested ones whose product is over 1,000.
func programSize(text []byte) meter.Work {
	const mostCopies = 1000
	copies, count, inBraces := 1, 0, false
	for _, c := range text {
		switch {
		case c == '{':
			count, inBraces = 0, true
		case inBraces && c-'0' <= 9:
			count = min(10*count+int(c-'0'), mostCopies)
		case inBraces && c == ',':
			copies, count = min(copies*max(count, 1), mostCopies), 0
		case inBraces:
			copies, inBraces = min(copies*max(count, 1), mostCopies), false
		}
	}
	return meter.Work((len(text) + 4) * copies)
}

func compilePrice(text []byte, size meter.Work) meter.Work {
	const instruction, unicodeClass, foldedRange = 300, 200_000, 5_000_000
	count := func(s string) meter.Work { return meter.Work(bytes.Count(text, []byte(s))) }
	price := size*instruction + (count(`\p`)+count(`\P`))*(unicodeClass+size*instruction)
	// Ignoring case in a range of characters takes a step for each of them.
	if count("(?") > 0 && (count(`\x`) > 0 || utf8.RuneCount(text) < len(text)) {
		price += count("-") * foldedRange
	}
	return price
}
