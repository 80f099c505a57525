package stdlib

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// class splits off the part of a pattern that matches one byte.
func (p *matcher) class(pattern string) (class, rest string) {
	n := 1
	switch pattern[0] {
	case '%':
		n++
		if len(pattern) < n {
			p.m.Raise("malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			n++
		}
		for first := n; n < len(pattern) && (n == first || pattern[n] != ']'); n++ {
			if pattern[n] == '%' {
				n++
			}
		}
		p.m.Charge(vm.SetByte, n)
		n++
		if n > len(pattern) {
			p.m.Raise("malformed pattern (missing ']')")
		}
	}
	return pattern[:n], pattern[n:]
}

func (p *matcher) accepts(class string, i int) bool {
	p.m.Charge(vm.PatternStep, 1)
	if class[0] == '[' {
		p.m.Charge(vm.SetByte, len(class))
	}
	if i >= len(p.text) {
		return false
	}
	switch class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], p.text[i])
	case '[':
		return inSet(class, p.text[i])
	}
	return class[0] == p.text[i]
}

func inSet(class string, c byte) bool {
	set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
	for set != "" {
		found, n := set[0] == c, 1
		if set[0] == '%' && len(set) > 1 {
			found, n = inClass(set[1], c), 2
		} else if len(set) > 2 && set[1] == '-' {
			found, n = set[0] <= c && c <= set[2], 3
		}
		if found {
			return !negated
		}
		set = set[n:]
	}
	return negated
}

func inClass(name, c byte) bool {
	letter, digit := (c|0x20)-'a' < 26, c-'0' < 10
	var in bool
	switch name | 0x20 {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = digit
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 0x7f && !letter && !digit
	case 's':
		in = c == ' ' || c-'\t' < 5
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || (c|0x20)-'a' < 6
	case 'z':
		in = c == 0
	default:
		return name == c
	}
	return in == (name >= 'a')
}
