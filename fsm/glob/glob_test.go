package glob

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, matches, differs string }{
		{"", "", "a"},
		{"a*", "a", "ba"},
		{"*ab*c", "aabxabc", "abcx"},
		{"a?c", "a\x00c", "ac"},
		{"[a-c]", "b", "d"},
		{"[c-a]", "b", "-"},
		{"[^a-c]", "d", "b"},
		{`[\]]`, "]", `\`},
		{"[ab", "b", "["},
		{`\*`, "*", "a"},
		{`a\`, `a\`, "a"},
		// Exponential for a matcher that retries every star.
		{strings.Repeat("a*", 50) + "b", strings.Repeat("a", 100) + "b", strings.Repeat("a", 100)},
	} {
		if !Match(c.pattern, c.matches) || Match([]byte(c.pattern), []byte(c.differs)) {
			t.Errorf("%q should match %q and not %q", c.pattern, c.matches, c.differs)
		}
	}
}

// matchAnyWay tries every length for every star.
func matchAnyWay(pattern, text string) bool {
	switch {
	case pattern == "":
		return text == ""
	case pattern[0] == '*':
		return matchAnyWay(pattern[1:], text) || text != "" && matchAnyWay(pattern, text[1:])
	case text == "":
		return false
	}
	next, ok := matchByte(pattern, 0, text[0])
	return ok && matchAnyWay(pattern[next:], text[1:])
}

func FuzzMatch(f *testing.F) {
	f.Add("*ab*c", "aabxabc")
	f.Add(`[^a-\]*?\`, `x\`)
	f.Add("*[b-", "ab")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := Match(pattern, text)
		if text != "" && len(pattern)+len(text) <= 24 && got != matchAnyWay(pattern, text) {
			t.Errorf("Match(%q, %q) = %v", pattern, text, got)
		}
	})
}

func TestMatchWithinGivesUpAtItsLimit(t *testing.T) {
	text := strings.Repeat("a", 1000)
	for _, pattern := range []string{"*" + text[:100] + "b*", "*[" + strings.Repeat("b", 100) + "]"} {
		if matched, steps := MatchWithin(pattern, text+"b", 1e6); !matched || steps < 90_000 || steps > 110_000 {
			t.Errorf("%.5s: matched is %v after %d steps, want true after about 100,000", pattern, matched, steps)
		}
		if matched, steps := MatchWithin(pattern, text+"b", 500); matched || steps <= 500 || steps > 700 {
			t.Errorf("%.5s: matched is %v after %d steps, want false just past 500", pattern, matched, steps)
		}
	}
}
