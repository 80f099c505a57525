package command

import (
	"bytes"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	var table Table[struct{}]
	for name, arity := range map[string]int{"get": 2, "del": -2, "object|freq": 3} {
		table.Add(Spec{Name: name, Arity: arity}, struct{}{})
	}
	for line, want := range map[string]string{
		"GeT k":         "get",
		"del a b c":     "del",
		"OBJECT Freq k": "object|freq",
		"get a b":       "ERR wrong number of arguments for 'get' command",
		"del":           "ERR wrong number of arguments for 'del' command",
		"object":        "ERR wrong number of arguments for 'object' command",
		"object freq":   "ERR wrong number of arguments for 'object|freq' command",
		"object size k": "ERR unknown subcommand 'size'. Try OBJECT HELP.",
		"object|freq k": "ERR unknown command 'object|freq', with args beginning with: 'k' ",

		strings.Repeat("x", 200): "ERR unknown command '" + strings.Repeat("x", 128) + "', with args beginning with: ",
	} {
		row, err := table.Resolve(bytes.Fields([]byte(line)))
		if err != nil && err.Error() != want || err == nil && row.Name != want {
			t.Errorf("%s: got %v, %v, want %s", line, row, err, want)
		}
	}
}

func TestKeys(t *testing.T) {
	counted := Keys{First: 1, Last: 1, Step: 1, Find: Counted(2)}
	for _, c := range []struct {
		keys       Keys
		line, want string
	}{
		{Keys{}, "dbsize", ""},
		{AllKeys, "del a b c", "abc"},
		{Keys{First: 1, Last: -1, Step: 2}, "mset a 1 b 2", "ab"},
		{Keys{First: 1, Last: -2, Step: 1}, "blpop a b 0", "ab"},
		{counted, "zunionstore a 2 b c weights 1 2", "abc"},
		{counted, "zunionstore a 3 b c", "a"},
		{counted, "zunionstore a -1 b", "a"},
	} {
		got := ""
		c.keys.Each(bytes.Fields([]byte(c.line)), func(key []byte) { got += string(key) })
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
	}
}
