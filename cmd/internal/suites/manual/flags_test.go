package manual

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/cli"
	"github.com/mayfly/mayfly/fsm/setting"
)

var (
	// listedCommand matches a line of mayfly --help: a name and a summary.
	listedCommand = regexp.MustCompile(`(?m)^  (\w+) +(.+)$`)
	// listedFlag matches a flag of mayfly COMMAND --help, with the lines that describe it.
	listedFlag = regexp.MustCompile(`(?m)^  --(\S+).*\n(?:      .*\n)*`)
)

func help(t *testing.T, args ...string) string {
	var text strings.Builder
	if status := cli.Main(append(args, "--help"), &text, &text); status != 0 {
		t.Fatalf("mayfly %q --help: status %d: %s", args, status, &text)
	}
	return text.String()
}

// TestFlags shows each command's help, less what the manual has stated already:
// the settings, and the flags that an earlier command describes in the same words.
func TestFlags(t *testing.T) {
	commands := listedCommand.FindAllStringSubmatch(help(t), -1)
	// serve goes first, since it is where a reader looks for the flags that it shares.
	serve := slices.IndexFunc(commands, func(c []string) bool { return c[1] == "serve" })
	commands = slices.Concat(commands[serve:serve+1], commands[:serve], commands[serve+1:])

	overview := tableHead("Command", "What it does")
	var sections string
	statedUnder := map[string]string{} // a flag's help -> the link to where it stands
	for _, command := range commands {
		name, summary := command[1], command[2]
		link := "[`mayfly " + name + "`](#mayfly-" + name + ")"
		overview += tableRow(link, summary)

		elsewhere := map[string][]string{} // by the link to where they stand
		text := listedFlag.ReplaceAllStringFunc(help(t, name), func(flagHelp string) string {
			flag := listedFlag.FindStringSubmatch(flagHelp)[1]
			switch {
			case name != "health" && setting.Find(flag) != nil: // health has a --timeout of its own
				elsewhere["[Settings](settings.md)"] = []string{"a flag for each setting"}
			case statedUnder[flagHelp] != "":
				place := statedUnder[flagHelp]
				elsewhere[place] = append(elsewhere[place], code("--"+flag))
			default:
				statedUnder[flagHelp] = link
				return flagHelp
			}
			return ""
		})
		sections += "\n## mayfly " + name + "\n\n```text\n" + withoutEmptyGroups(text) + "\n```\n"
		if len(elsewhere) > 0 {
			sections += "\n" + tableHead("It also takes", "Described in")
		}
		for _, place := range slices.Sorted(maps.Keys(elsewhere)) {
			sections += tableRow(strings.Join(elsewhere[place], ", "), place)
		}
	}
	checkGenerated(t, "docs/reference/command-line.md", overview+sections)
}

// withoutEmptyGroups drops the titles that have no flag left, and the closing line about the environment.
func withoutEmptyGroups(help string) string {
	paragraphs := strings.Split(strings.TrimSpace(help), "\n\n")
	var kept []string
	for i, paragraph := range paragraphs {
		title := strings.HasSuffix(paragraph, ":") && !strings.Contains(paragraph, "\n")
		introduces := i+1 < len(paragraphs) && strings.HasPrefix(paragraphs[i+1], "  ")
		if (!title || introduces) && !strings.HasPrefix(paragraph, "Every flag is also") {
			kept = append(kept, paragraph)
		}
	}
	return strings.Join(kept, "\n\n")
}
