package manual

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

const commandsPage = "docs/reference/commands.md"

// own holds the commands that Redis 8.0 lacks. TestCommandsAgainstRedis checks it.
var own = []string{
	"cl.throttle", "delex", "delifeq", "digest", "expire.custom", "expire.feed", "feed", "hotkeys", "import", "increx",
	"mayfly", "mirror", "msetex", "once", "xackdel", "xcfgset", "xdelex", "xnack",
}

// entries returns a RESP3 map by its keys. Any other reply has none.
func entries(r fsmtest.Reply) map[string]fsmtest.Reply {
	all := map[string]fsmtest.Reply{}
	for pair := range slices.Chunk(r.Items, 2) {
		all[pair[0].Text] = pair[1]
	}
	return all
}

// spelled turns a name such as config|get into what a user types.
func spelled(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "|", " ")) }

// commandRows shows a command, or else its subcommands, given what COMMAND DOCS says of it.
func commandRows(name string, docs map[string]fsmtest.Reply) string {
	subcommands := entries(docs["subcommands"])
	delete(subcommands, name+"|help")
	var rows string
	for _, sub := range slices.Sorted(maps.Keys(subcommands)) {
		rows += commandRows(sub, entries(subcommands[sub]))
	}
	if rows != "" {
		return rows
	}
	label, summary := spelled(name), docs["summary"].Text
	container, _, _ := strings.Cut(name, "|")
	if strings.HasPrefix(summary, "Is refused") {
		label = "~~" + label + "~~"
	} else if slices.Contains(own, container) {
		label = "**" + label + "**"
	}
	return tableRow(label, summary)
}

func TestCommands(t *testing.T) {
	do := connect(t, startNode(t).Addr())
	var names []string
	for _, row := range do("COMMAND").Items {
		names = append(names, row.Items[0].Text)
	}
	slices.Sort(names)
	all := entries(do("COMMAND", "DOCS"))
	groups := map[string]string{}
	for _, name := range names {
		docs := entries(all[name])
		group := docs["group"].Text
		if group == "" {
			t.Errorf("COMMAND DOCS gives %s no group", name)
		}
		groups[group] += commandRows(name, docs)
	}
	var text string
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		text += "\n### " + group + "\n\n" + tableHead("Command", "What it does") + groups[group]
	}
	checkGenerated(t, commandsPage, text)
}
