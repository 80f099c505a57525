// Package sorting holds SORT and SORT_RO.
package sorting

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Generic, Commands: []engine.Command{
	{Name: "sort", Arity: -2, Flags: command.Write | command.Grows | command.Dangerous, Run: sort,
		Keys:    command.Keys{First: 1, Last: 1, Step: 1, Find: findDestination},
		Summary: "Sorts a list, set or sorted set, and optionally stores the result."},
	{Name: "sort_ro", Arity: -2, Flags: command.Read | command.Dangerous, Keys: command.FirstKey, Run: sort,
		Summary: "Sorts a list, set or sorted set."},
}}
