package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// An entry is a command with its flags, as the completions and the man page need them.
type entry struct {
	command
	options []option
}

type option struct {
	name, group, description string
	value                    placeholder
}

// A placeholder is what --help shows for an operand or a flag's value. It is empty if a flag takes none.
type placeholder string

var choiceList = regexp.MustCompile(`^[a-z0-9-]+(\|[a-z0-9-]+)+$`)

// choices returns the words that may stand there, if they are few.
func (p placeholder) choices() []string {
	if !choiceList.MatchString(string(p)) {
		return nil
	}
	return strings.Split(string(p), "|")
}

func (p placeholder) isPath() bool { return p == "FILE" || p == "PATH" }

// operand is the placeholder of the command's first operand.
func (e entry) operand() placeholder {
	if len(e.operands) == 0 {
		return ""
	}
	return placeholder(strings.Trim(e.operands[0], "[]."))
}

// catalog declares every command's flags, as dispatch does for one.
func catalog() []entry {
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		e, f := entry{command: commands[name]}, newFlags()
		e.declare(f)
		declareBorrowing(f)
		for _, group := range f.groups {
			group.VisitAll(func(flag *pflag.Flag) {
				value, description := describeFlag(flag)
				e.options = append(e.options, option{flag.Name, group.Name(), description, placeholder(value)})
			})
		}
		entries = append(entries, e)
	}
	return entries
}
