package manual

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

// walkthroughStep matches a heading such as "3. [`Type.Method`](file)", and the first Go block under it.
var walkthroughStep = regexp.MustCompile("(?s)# \\d+\\. \\[`(\\w+)\\.(\\w+)`\\]\\((.*?)\\).*?```go\n(.*?)```")

// TestWalkthroughs checks that each step names a method in the linked file, and quotes that method.
func TestWalkthroughs(t *testing.T) {
	for page, wantSteps := range map[string]int{"docs/design/write.md": 10, "docs/design/read.md": 3} {
		steps := walkthroughStep.FindAllStringSubmatch(read(t, page), -1)
		if len(steps) != wantSteps {
			t.Errorf("%s has %d steps, want %d", page, len(steps), wantSteps)
		}
		for _, step := range steps {
			receiver, name, file, quote := step[1], step[2], path.Join(path.Dir(page), step[3]), step[4]
			declaration := regexp.MustCompile(`(?s)\nfunc \(\w+ \*?` + receiver + `\) ` + name + `\(.*?\n}\n`)
			method := declaration.FindString(read(t, file))
			if method == "" {
				t.Errorf("%s: %s has no method %s.%s", page, file, receiver, name)
				continue
			}
			for line := range strings.Lines(quote) {
				if !strings.Contains(method, strings.TrimSpace(line)) {
					t.Errorf("%s: %s.%s does not contain %q", page, receiver, name, line)
				}
			}
		}
	}
}
