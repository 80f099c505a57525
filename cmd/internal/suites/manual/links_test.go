package manual

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const index = "docs/README.md"

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	namedPage   = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

// links returns where a page's relative links lead, each as a path from the root and perhaps #anchor.
func links(t *testing.T, page string) []string {
	prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(read(t, page), ""), "")
	var targets []string
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.Contains(target, "://"):
		case target[0] == '#':
			targets = append(targets, page+target)
		default:
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	var names []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(read(t, page), ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		earlier := seen[name]
		seen[name]++
		if earlier > 0 {
			name = fmt.Sprint(name, "-", earlier)
		}
		names = append(names, name)
	}
	return names
}

func resolves(t *testing.T, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := os.Stat(path.Join(root, file)); err != nil {
		return false
	}
	return anchor == "" || slices.Contains(anchors(t, file), anchor)
}

func TestLinksResolve(t *testing.T) {
	t.Parallel() // and so after the tests that -update makes write
	for _, page := range files(t, ".md") {
		for _, target := range links(t, page) {
			if !resolves(t, target) {
				t.Errorf("%s links to %s, which does not exist", page, target)
			}
		}
	}
	if resolves(t, index+"#no-such-heading") || resolves(t, "docs/no-such-page") {
		t.Error("a broken link passes for a good one")
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	for _, name := range slices.Concat(files(t, ".go"), files(t, ".yml")) {
		for _, target := range namedPage.FindAllString(read(t, name), -1) {
			if !resolves(t, target) {
				t.Errorf("%s names %s, which does not exist", name, target)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	listed := links(t, index)
	for _, page := range files(t, ".md") {
		if strings.HasPrefix(page, "docs/") && page != index && !slices.Contains(listed, page) {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}
