package setting

import (
	"errors"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Renames is rename-command: pairs such as "config=secret flushall=", in lower
// case, with one space between. They apply in order. An empty new name removes
// the command.
type Renames string

// Original returns the name of the command that a client or a script means by a
// name, or false if the name has been taken away.
func (r Renames) Original(name []byte) ([]byte, bool) {
	for rest := string(r); rest != ""; {
		space := strings.LastIndexByte(rest, ' ')
		from, to, _ := strings.Cut(rest[space+1:], "=")
		rest = rest[:max(space, 0)]
		if to != "" && resp.Is(name, to) {
			name = []byte(from)
		} else if resp.Is(name, from) {
			return nil, false
		}
	}
	return name, true
}

// Check returns an error unless each pair takes a name that is in use to one that is free.
func (r Renames) Check(isCommand func(name []byte) bool) error {
	pairs := strings.Fields(string(r))
	for i, pair := range pairs {
		inUse := func(name string) bool {
			original, ok := Renames(strings.Join(pairs[:i], " ")).Original([]byte(name))
			return ok && isCommand(original)
		}
		from, to, _ := strings.Cut(pair, "=")
		if !inUse(from) || strings.Contains(from, "|") {
			return errors.New("rename-command: there is no command " + from)
		}
		if to != from && inUse(to) {
			return errors.New("rename-command: the new name of " + from + " is that of another command")
		}
	}
	return nil
}

var renamesField = field{
	placeholder: "'OLD=NEW ...'",
	set: func(v *Values, s string) error {
		pairs := strings.Fields(strings.ToLower(s))
		for _, pair := range pairs {
			if strings.IndexByte(pair, '=') < 1 {
				return errors.New("argument must be pairs such as CONFIG=newname or FLUSHALL=")
			}
		}
		v.Renames = Renames(strings.Join(pairs, " "))
		return nil
	},
	get: func(v *Values) string { return string(v.Renames) },
}
