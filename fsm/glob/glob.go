// Package glob matches bytes against Redis's patterns: * ? [a-z] [^a] and \x.
package glob

import "math"

// Match reports whether the whole text matches the pattern. Only the latest
// star is ever retried, so the work is at most len(pattern) × len(text).
func Match[P, T ~string | ~[]byte](pattern P, text T) bool {
	matched, _ := MatchWithin(pattern, text, math.MaxInt)
	return matched
}

// MatchWithin is Match with a limit on its steps, each about one byte of the
// pattern looked at. If it returns more steps than the limit, it has given up.
func MatchWithin[P, T ~string | ~[]byte](pattern P, text T, limit int) (matched bool, steps int) {
	if len(text) == 0 {
		return len(pattern) == 0, 0 // in Redis not even a star matches nothing at all
	}
	p, t := 0, 0
	afterStar, retry := -1, 0
	for t < len(text) {
		steps++
		if steps > limit {
			return false, steps
		}
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				if p == len(pattern) {
					return true, steps
				}
				afterStar, retry = p, t
				continue
			}
			next, ok := matchByte(pattern, p, text[t])
			steps += next - p - 1
			if ok {
				p, t = next, t+1
				continue
			}
		}
		if afterStar < 0 {
			return false, steps
		}
		retry++
		p, t = afterStar, retry
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
		steps++
	}
	return p == len(pattern), steps
}

// matchByte tries the element at p on c and returns where the next one starts.
func matchByte[P ~string | ~[]byte](pattern P, p int, c byte) (int, bool) {
	switch {
	case pattern[p] == '?':
		return p + 1, true
	case pattern[p] == '[':
		return matchClass(pattern, p+1, c)
	case pattern[p] == '\\' && p+1 < len(pattern):
		p++
	}
	return p + 1, pattern[p] == c
}

// matchClass treats the pattern's end as the end of an unclosed class.
func matchClass[P ~string | ~[]byte](pattern P, p int, c byte) (int, bool) {
	negated := p < len(pattern) && pattern[p] == '^'
	if negated {
		p++
	}
	found := false
	for ; p < len(pattern) && pattern[p] != ']'; p++ {
		from, to := pattern[p], pattern[p]
		switch {
		case from == '\\' && p+1 < len(pattern):
			p++
			from, to = pattern[p], pattern[p]
		case p+2 < len(pattern) && pattern[p+1] == '-':
			p += 2
			from, to = min(from, pattern[p]), max(from, pattern[p])
		}
		found = found || (from <= c && c <= to)
	}
	return min(p+1, len(pattern)), found != negated
}
