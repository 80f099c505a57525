package command_test

import (
	"bytes"
	"fmt"

	"github.com/mayfly/mayfly/fsm/command"
)

// One row gives a command's arity, keys and route. The handler may be of any type.
func Example() {
	var table command.Table[string]
	table.Add(command.Spec{Name: "del", Arity: -2, Flags: command.Write, Keys: command.AllKeys}, "the handler")

	for _, line := range []string{"DEL a b", "DEL"} {
		args := bytes.Fields([]byte(line))
		row, err := table.Resolve(args)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("goes through the log:", row.Replicated())
		row.Keys.Each(args, func(key []byte) { fmt.Printf("key %s\n", key) })
	}
	// Output:
	// goes through the log: true
	// key a
	// key b
	// ERR wrong number of arguments for 'del' command
}
