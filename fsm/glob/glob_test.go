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
