// Package fsmtest serves Mayfly's own tests, and its API may change: it makes
// seeded random commands, and reads and compares replies.
//
// To cover a family of commands, add a file that calls register, as strings.go
// does. The determinism test and the differential test then pick it up.
package fsmtest

import (
	"maps"
	"slices"
	"strings"
)

// family describes how to make the commands of one family.
type family struct {
	name  string
	rules []rule
	// words are the <names> that it adds to those every rule may use.
	words map[string]word
	// valueType is TYPE's name for the values that the family owns, if any. It
	// also becomes a word: a key that usually holds such a value.
	valueType string
	// dump reads the whole of such a value from the key <same>.
	dump []rule
	// settings hold during a test, such as limits low enough to be crossed.
	settings map[string]string
}

// rule makes one command. A command may have several.
type rule struct {
	// syntax is the command, written much as in a manual:
	//
	//	<name>   what the word of that name makes
	//	(a|b c)  one of the alternatives
	//	[a|b c]  one of them, or nothing
	//	x...     one to four of x
	//	a ; b    command b follows a, never damaged and compared exactly; in it
	//	         <same> is a's first argument
	syntax string
	// agree compares replies that are not errors. Nil means that they are equal.
	agree func(want, got Reply) bool
	// random marks a command that draws on the entry's seed. If it also writes,
	// follow it with one that makes two servers equal again: "; DEL <same>".
	random bool
	// own marks what Redis 8.0 lacks, or does differently on purpose.
	own bool
	// intact is how many arguments after the name are never damaged.
	intact int
	// weight is the rule's share of its family's commands. Zero means 10.
	weight int

	steps []sequence
}

// word makes one argument.
type word func(g *Generator) string

var (
	families = map[string]*family{}
	// keyNames holds the keys of every type, in order.
	keyNames []string
)

func register(f family) {
	for _, rules := range [][]rule{f.rules, f.dump} {
		for i := range rules {
			for step := range strings.SplitSeq(rules[i].syntax, ";") {
				rules[i].steps = append(rules[i].steps, parseSyntax(step))
			}
		}
	}
	for name, w := range f.words {
		define(name, w)
	}
	if f.valueType != "" {
		own := []string{f.valueType + ":1", f.valueType + ":2", f.valueType + ":3", f.valueType + ":\x00\xff\r\n"}
		keyNames = append(keyNames, own...)
		slices.Sort(keyNames)
		define(f.valueType, func(g *Generator) string {
			if g.oneIn(10) {
				return g.pick(keyNames...)
			}
			return g.pick(own...)
		})
	}
	families[f.name] = &f
}

func define(name string, w word) {
	if words[name] != nil {
		panic("the word <" + name + "> is defined twice")
	}
	words[name] = w
}

// Families returns the names of the families, in order.
func Families() []string { return slices.Sorted(maps.Keys(families)) }

// Settings returns the CONFIG values that the families want during a test.
func Settings() map[string]string {
	all := map[string]string{"notify-keyspace-events": "KEAn"}
	for _, name := range Families() {
		maps.Copy(all, families[name].settings)
	}
	return all
}

// Covers reports whether some rule makes the command, named as in the command
// table, and whether one makes it for comparison with Redis.
func Covers(name string) (covered, compared bool) {
	prefix := strings.ToUpper(strings.ReplaceAll(name, "|", " ")) + " "
	for _, f := range families {
		for _, r := range f.rules {
			for step := range strings.SplitSeq(r.syntax, ";") {
				if strings.HasPrefix(strings.TrimSpace(step)+" ", prefix) {
					covered, compared = true, compared || !r.own
				}
			}
		}
	}
	return covered, compared
}

// Dump returns the commands that read all of a key of the type that TYPE names.
// For a type that no family owns there are none.
func Dump(valueType, key string) []Command {
	var commands []Command
	for _, name := range Families() {
		if f := families[name]; f.valueType == valueType {
			for _, r := range f.dump {
				g := New(0, name, true)
				g.same = key
				commands = append(commands, Command{Args: r.steps[0].expand(g, nil), agree: r.agree})
			}
		}
	}
	return commands
}
