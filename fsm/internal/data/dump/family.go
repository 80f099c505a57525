// Package dump moves values between the keyspace and Redis's RDB format: DUMP
// and RESTORE, the IMPORT commands that "mayfly import" sends, and backups.
package dump

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
)

const (
	importing = command.Write | command.Admin | command.NoScript
	// steering commands see to the lock themselves.
	steering  = importing | command.DuringImport
	applyName = "import|apply"
)

// Family declares the commands.
var Family = &engine.Family{
	Group: command.Generic, SectionName: "imports", Section: func() engine.Section { return new(imports) },
	Commands: []engine.Command{
		{Name: "dump", Arity: 2, Flags: command.Read, Keys: command.FirstKey, Run: dump,
			Summary: "Returns a key's value in Redis's payload format."},
		{Name: "restore", Arity: -4, Flags: command.Write | command.Grows | command.Dangerous,
			Keys: command.FirstKey, Run: restore,
			Summary: "Stores the value in a DUMP payload."},

		{Name: "import|begin", Arity: 4, Flags: steering, Run: begin,
			Summary: "Starts an import or takes it over, and returns its position."},
		{Name: "import|lock", Arity: 4, Flags: steering, Level: level.Two, Run: lock,
			Summary: "Refuses all other writes, and backups, until the import ends."},
		{Name: applyName, Arity: -6, Flags: steering | command.Grows, Run: apply,
			Summary: "Runs a numbered step of an import, once however often it is sent."},
		{Name: "import|put", Arity: -5, Flags: importing | command.Grows, Keys: command.SecondKey, Run: put,
			Summary: "Stores a value, or one more piece of it."},
		{Name: "import|settle", Arity: 6, Flags: steering, Run: settle,
			Summary: "Brings forward the deadlines that a live import put off."},
		{Name: "import|end", Arity: 4, Flags: steering, Run: end,
			Summary: "Forgets an import."},
	},
}
