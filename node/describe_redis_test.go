//go:build integration

package node_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// outline spells a reply without the notes on key specifications, which are prose.
func outline(reply fsmtest.Reply) string {
	if len(reply.Items) > 0 && reply.Items[0].Text == "notes" {
		reply.Items = reply.Items[2:]
	}
	text := string(reply.Kind) + reply.Text
	for _, item := range reply.Items {
		text += "(" + outline(item) + ")"
	}
	return text
}

// descriptions returns the parts of COMMAND's reply by name, for subcommands too.
func descriptions(commands fsmtest.Reply, all map[string][]fsmtest.Reply) map[string][]fsmtest.Reply {
	for _, c := range commands.Items {
		all[c.Items[0].Text] = c.Items
		descriptions(c.Items[9], all)
	}
	return all
}

// The compatibility page gives the reason for each.
var describedOtherwise = []string{"sync arity", "monitor flags", "pfselftest flags"}

func TestCommandsAreDescribedAsInRedis(t *testing.T) {
	ours := descriptions(dial(t, startAlone(t, nil).Addr()).tree("COMMAND"), map[string][]fsmtest.Reply{})
	compared := 0
	for name, want := range descriptions(dial(t, startRedis(t)).tree("COMMAND"), map[string][]fsmtest.Reply{}) {
		got, ok := ours[name]
		if !ok {
			continue // the manual's test names these
		}
		compared++
		for _, parts := range [][]fsmtest.Reply{got, want} {
			slices.SortFunc(parts[7].Items, func(a, b fsmtest.Reply) int { return strings.Compare(a.Text, b.Text) })
		}
		for i, part := range []string{"name", "arity", "flags", "first", "last", "step", "categories", "tips", "keys"} {
			differs := outline(got[i]) != outline(want[i])
			if differs != slices.Contains(describedOtherwise, name+" "+part) {
				t.Errorf("%s %s:\n got %s\nwant %s", name, part, outline(got[i]), outline(want[i]))
			}
		}
	}
	if compared < 300 {
		t.Errorf("compared only %d commands", compared)
	}
}

func tokens(arguments fsmtest.Reply) (all []string) {
	for _, a := range arguments.Items {
		fields := byName(a)
		if token := fields["token"].Text; token != "" {
			all = append(all, strings.ToUpper(token))
		}
		all = append(all, tokens(fields["arguments"])...)
	}
	return all
}

func TestArgumentTreesHaveRedisOptions(t *testing.T) {
	var compareDocs func(ours, theirs fsmtest.Reply)
	compareDocs = func(ours, theirs fsmtest.Reply) {
		known := byName(theirs)
		for name, doc := range byName(ours) {
			got, want := byName(doc), byName(known[name])
			if len(want["arguments"].Items) > 0 && len(got["arguments"].Items) == 0 {
				t.Errorf("%s has no syntax line", name)
			}
			for _, token := range tokens(want["arguments"]) {
				if !slices.Contains(tokens(got["arguments"]), token) && token != `""` {
					t.Errorf("the syntax line of %s lacks %s", name, token)
				}
			}
			compareDocs(got["subcommands"], want["subcommands"])
		}
	}
	compareDocs(dial(t, startAlone(t, nil).Addr()).tree("COMMAND DOCS"), dial(t, startRedis(t)).tree("COMMAND DOCS"))
}

// Users with each category, and with each access to each key, get Redis's verdict on every command.
func TestPermissionsAreRedis(t *testing.T) {
	ours, theirs := dial(t, startAlone(t, nil).Addr()), dial(t, startRedis(t))
	var users []string
	addUser := func(rules string) {
		users = append(users, fmt.Sprint("u", len(users)))
		for _, c := range []*conn{ours, theirs} {
			c.expect("ACL SETUSER "+users[len(users)-1]+" allchannels "+rules, "OK")
		}
	}
	for _, category := range ours.tree("ACL CAT").Items {
		// The Redis that Debian builds lacks these two.
		if category.Text != "json" && category.Text != "bloom" {
			addUser("~* +@" + category.Text)
		}
	}
	for _, rules := range []string{"%R~*", "%W~*", "%R~1 %W~[^1]*", "%W~1 %R~[^1]*", "~1 %R~*", "~1 %W~*", "~1"} {
		addUser("+@all " + rules)
	}
	lines := []string{
		"set 1 v get", "bitfield 1 get u8 0", "bitfield 1 set u8 0 1", "sort 1 store 2", "bitop and 1 2 3",
		"georadius 1 0 0 1 m store 2", "zunionstore 1 2 2 3", "xread streams 1 2 0 0", "eval s 2 1 2",
		"xreadgroup group g c streams 1 >", "lmpop 2 1 2 left",
	}
	known := descriptions(ours.tree("COMMAND"), map[string][]fsmtest.Reply{})
	for name, parts := range descriptions(theirs.tree("COMMAND"), map[string][]fsmtest.Reply{}) {
		// MIGRATE is refused, so it has no keys.
		if known[name] == nil || len(parts[9].Items)+len(known[name][9].Items) > 0 || name == "migrate" {
			continue
		}
		arity, err := strconv.Atoi(strings.TrimPrefix(parts[1].Text, "-"))
		must(t, err)
		if slices.Contains([]string{"zunionstore", "zinterstore", "zdiffstore", "pfmerge"}, name) {
			arity++ // Redis checks none of a command's keys if it finds too few
		}
		words := strings.Split(name, "|")
		for i := 1; len(words) < arity; i++ {
			words = append(words, strconv.Itoa(i))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	for _, line := range lines {
		var trials []string
		for _, user := range users {
			trials = append(trials, "ACL DRYRUN "+user+" "+line)
		}
		ours.send(trials...)
		theirs.send(trials...)
		for _, trial := range trials {
			if got, want := ours.read(), theirs.read(); got != want {
				t.Errorf("%s: got %s, want %s", trial, got, want)
			}
		}
	}
}
