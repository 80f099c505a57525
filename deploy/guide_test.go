//go:build integration

package deploy

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// guidePart matches a heading, or a block of commands: sh for those that only have to succeed,
	// and console for those whose output is shown.
	guidePart = regexp.MustCompile("(?ms)^## ([^\n]+)$|^```(sh|console)\n(.*?)^```$")
	// guidePlace matches a block's first line if it says where to run it, as "# On a, b and c" does.
	guidePlace = regexp.MustCompile(`^# On (.+)\n`)
	// varying matches IDs, the term, who leads, and the columns of "mayfly status" from VERSION on.
	varying = regexp.MustCompile(`\b[a-z2-7]{16}\b|term \d+, leader \w+|\b(leader|voter)\b|\S+ +\d+ +[+-]\d+ms +\w+`)
)

// asOnTerminal makes redis-cli print as it does for a reader.
const asOnTerminal = `redis-cli() { command redis-cli --no-raw "$@"; }` + "\n"

// A guide is a page of the manual whose commands a test runs, in order.
type guide struct {
	t *testing.T
	// shell runs a script where the page says, and returns all of its output.
	shell func(place, script string) (string, error)
	parts [][]string
}

func readGuide(t *testing.T, page string, edits *strings.Replacer, shell func(string, string) (string, error)) *guide {
	return &guide{t, shell, guidePart.FindAllStringSubmatch(edits.Replace(read(t, "../docs/how-to/"+page)), -1)}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// followUpTo runs the commands that come before a heading.
func (g *guide) followUpTo(heading string) {
	g.t.Helper()
	g.follow(slices.IndexFunc(g.parts, func(part []string) bool { return part[1] == heading }))
}

func (g *guide) followToEnd() {
	g.t.Helper()
	g.follow(len(g.parts))
}

func (g *guide) follow(parts int) {
	g.t.Helper()
	if parts < 1 {
		g.t.Fatal("the page has no such part left")
	}
	for _, part := range g.parts[:parts] {
		kind, block, places := part[2], part[3], []string{""}
		if match := guidePlace.FindStringSubmatch(block); match != nil {
			block = block[len(match[0]):]
			places = strings.Split(strings.ReplaceAll(match[1], " and ", ", "), ", ")
		}
		for _, place := range places {
			switch kind {
			case "sh":
				g.must(place, block)
			case "console":
				for _, step := range strings.Split("\n"+block, "\n$ ")[1:] {
					command, want, _ := strings.Cut(step, "\n")
					g.expect(place, command, want)
				}
			}
		}
	}
	g.parts = g.parts[parts:]
}

func (g *guide) must(place, script string) string {
	g.t.Helper()
	output, err := g.shell(place, script)
	if err != nil {
		g.t.Fatalf("%s$ %s\n%s%v", place, script, output, err)
	}
	return strings.TrimSpace(output)
}

// expect repeats a command, as a reader would while nodes start, until all of its output that does not vary is right.
func (g *guide) expect(place, command, want string) {
	g.t.Helper()
	steady := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "?")), " ")
	}
	eventually(g.t, func() error {
		if got, err := g.shell(place, command); steady(got) != steady(want) {
			return fmt.Errorf("%s$ %s\n%s(%v)\nwant:\n%s", place, command, got, err, want)
		}
		return nil
	})
}
