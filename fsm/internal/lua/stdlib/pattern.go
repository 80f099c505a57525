package stdlib

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 5000
	// The ends of captures that have none.
	unfinished   = -1
	positionOnly = -2
)

type capture struct{ start, end int }

// matcher matches a Lua pattern by backtracking, and charges for every attempt.
// Its methods return the end of a match, or -1.
type matcher struct {
	m             *vm.VM
	text, pattern string
	captures      []capture
}

// unanchor removes a leading ^, and reports whether there was one.
func (p *matcher) unanchor() (anchored bool) {
	p.pattern, anchored = strings.CutPrefix(p.pattern, "^")
	return anchored
}

func (p *matcher) at(i int) int {
	p.captures = p.captures[:0]
	return p.match(i, p.pattern, 0)
}

// count is how many values a match gives: its captures or, if there are none, the whole of it.
func (p *matcher) count() int { return max(len(p.captures), 1) }

// values appends those of a match.
func (p *matcher) values(list []vm.Value, start, end int) []vm.Value {
	for i := range p.count() {
		list = append(list, p.value(i, start, end))
	}
	return list
}

// results returns those of a match to Lua.
func (p *matcher) results(start, end int) int {
	var few [4]vm.Value
	return p.m.Return(p.values(few[:0], start, end)...)
}

// value returns one of values. An unfinished capture is an error only once it is used.
func (p *matcher) value(i, start, end int) vm.Value {
	p.m.Charge(vm.Capture, 1)
	switch {
	case i == 0 && len(p.captures) == 0:
		return p.m.Substring(p.text[start:end])
	case i >= len(p.captures):
		p.m.Raise("invalid capture index")
	case p.captures[i].end == unfinished:
		p.m.Raise("unfinished capture")
	case p.captures[i].end == positionOnly:
		return vm.Int(p.captures[i].start + 1)
	}
	return p.m.Substring(p.text[p.captures[i].start:p.captures[i].end])
}

func (p *matcher) match(i int, pattern string, depth int) int {
	depth++
	if depth > maxPatternDepth {
		p.m.Raise("pattern too complex")
	}
	for i >= 0 {
		p.m.Charge(vm.PatternStep, 1)
		if pattern == "" {
			return i
		}
		var escaped byte
		if pattern[0] == '%' && len(pattern) > 1 {
			escaped = pattern[1]
		}
		switch first := pattern[0]; {
		case first == '$' && len(pattern) == 1 && i == len(p.text):
			return i
		case first == '$' && len(pattern) == 1:
			return -1
		case first == '(':
			return p.open(i, pattern[1:], depth)
		case first == ')':
			return p.close(i, pattern[1:], depth)
		case escaped == 'b':
			i, pattern = p.balanced(i, pattern[2:])
		case escaped == 'f':
			i, pattern = p.frontier(i, pattern[2:])
		case escaped-'0' <= 9:
			i, pattern = p.again(i, int(escaped)-'1'), pattern[2:]
		default:
			class, rest := p.class(pattern)
			if rest != "" && (rest[0] == '?' || rest[0] == '*' || rest[0] == '+' || rest[0] == '-') {
				return p.repeated(i, class, rest[0], rest[1:], depth)
			}
			if !p.accepts(class, i) {
				return -1
			}
			i, pattern = i+1, rest
		}
	}
	return -1
}

func (p *matcher) repeated(i int, class string, how byte, rest string, depth int) int {
	if how == '-' {
		for ; ; i++ {
			if end := p.match(i, rest, depth); end >= 0 || !p.accepts(class, i) {
				return end
			}
		}
	}
	last := i
	for (how != '?' || last == i) && p.accepts(class, last) {
		last++
	}
	if how == '+' {
		i++
	}
	for ; last >= i; last-- {
		if end := p.match(last, rest, depth); end >= 0 {
			return end
		}
	}
	return -1
}

func (p *matcher) open(i int, rest string, depth int) int {
	if len(p.captures) == maxCaptures {
		p.m.Raise("too many captures")
	}
	c := capture{i, unfinished}
	if strings.HasPrefix(rest, ")") {
		c.end, rest = positionOnly, rest[1:]
	}
	p.captures = append(p.captures, c)
	end := p.match(i, rest, depth)
	if end < 0 {
		p.captures = p.captures[:len(p.captures)-1]
	}
	return end
}

func (p *matcher) close(i int, rest string, depth int) int {
	for n := len(p.captures) - 1; n >= 0; n-- {
		if p.captures[n].end == unfinished {
			p.captures[n].end = i
			end := p.match(i, rest, depth)
			if end < 0 {
				p.captures[n].end = unfinished
			}
			return end
		}
	}
	p.m.Raise("invalid pattern capture")
	return -1
}

// again matches the text of an earlier capture.
func (p *matcher) again(i, n int) int {
	if n < 0 || n >= len(p.captures) || p.captures[n].end == unfinished {
		p.m.Raise("invalid capture index")
	}
	c := p.captures[n]
	if c.end == positionOnly {
		return -1
	}
	p.m.Charge(vm.ByteCompared, c.end-c.start)
	if !strings.HasPrefix(p.text[i:], p.text[c.start:c.end]) {
		return -1
	}
	return i + c.end - c.start
}

func (p *matcher) balanced(i int, pattern string) (int, string) {
	if len(pattern) < 2 {
		p.m.Raise("unbalanced pattern")
	}
	if i == len(p.text) || p.text[i] != pattern[0] {
		return -1, ""
	}
	for level := 1; i+1 < len(p.text); {
		p.m.Charge(vm.PatternStep, 1)
		i++
		switch p.text[i] {
		case pattern[1]:
			level--
			if level == 0 {
				return i + 1, pattern[2:]
			}
		case pattern[0]:
			level++
		}
	}
	return -1, ""
}

func (p *matcher) frontier(i int, pattern string) (int, string) {
	if !strings.HasPrefix(pattern, "[") {
		p.m.Raise("missing '[' after '%%f' in pattern")
	}
	class, rest := p.class(pattern)
	p.m.Charge(vm.Frontier, 1)
	var before, after byte
	if i > 0 {
		before = p.text[i-1]
	}
	if i < len(p.text) {
		after = p.text[i]
	}
	if inSet(class, before) || !inSet(class, after) {
		return -1, ""
	}
	return i, rest
}
