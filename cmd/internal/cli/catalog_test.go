package cli

import (
	"regexp"
	"strings"
	"testing"
)

// The tests in deploy give these to the shells and to mandoc.
func TestCompletionsAndManPageHaveAllThatHelpHas(t *testing.T) {
	// Each of these gives what must be in the output for a command's flag.
	mentions := map[string]func(command, flag string) string{
		"completion bash": func(c, f string) string { return `'` + c + ` '\*' -'\*\) offers='.* --` + f + `[ ']` },
		"completion zsh":  func(c, f string) string { return `\t` + c + `\) _arguments (.*\\\n)*.*'\*--` + f + `=?\[` },
		"completion fish": func(c, f string) string { return `_is ` + c + `' -l ` + f + ` ` },
		"man": func(c, f string) string {
			section := `\.SH MAYFLY ` + strings.ToUpper(c) + `\n(([^.].*|\.[^S].*|\.SS.*)\n)*`
			return section + `.*` + regexp.QuoteMeta(roff("--"+f)) + `(\\fR|,|\n)`
		},
	}
	listedFlag := regexp.MustCompile(`(?m)^  --(\S+)`)
	for args, mention := range mentions {
		_, output, _ := mayfly(strings.Fields(args)...)
		for name := range commands {
			_, help, _ := mayfly(name, "--help")
			flags := listedFlag.FindAllStringSubmatch(help, -1)
			if flags == nil {
				t.Fatalf("the help of %s lists no flag", name)
			}
			for _, flag := range flags {
				if !regexp.MustCompile(mention(name, flag[1])).MatchString(output) {
					t.Errorf("mayfly %s lacks %s --%s", args, name, flag[1])
				}
			}
		}
	}
}

func TestCompletionNamesItsShells(t *testing.T) {
	status, _, stderr := mayfly("completion", "csh")
	if status != 2 || !strings.Contains(stderr, `bash, zsh or fish, not "csh"`) {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestRoffKeepsTextAsText(t *testing.T) {
	if got, want := roff(".gz\n.SH a\\b"), "\\&.gz\n\\&.SH a\\eb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
