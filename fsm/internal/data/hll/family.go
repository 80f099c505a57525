// Package hll holds the HyperLogLog commands.
//
// A HyperLogLog is a string, byte for byte the one that Redis would hold, so
// GET and SET move it between the two servers. Any client can therefore forge
// one, and nothing here trusts its bytes.
package hll

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

const stores = command.Write | command.Grows

// Family declares the commands.
var Family = &engine.Family{Group: command.HyperLogLog, Commands: []engine.Command{
	{Name: "pfadd", Arity: -2, Flags: stores | command.Fast, Keys: command.FirstKey, Run: pfadd,
		Summary: "Adds elements to a HyperLogLog."},
	{Name: "pfcount", Arity: -2, Flags: command.Read, Keys: command.AllKeys, Run: pfcount,
		Summary: "Estimates how many distinct elements some HyperLogLogs have seen between them."},
	{Name: "pfmerge", Arity: -2, Flags: stores, Keys: command.AllKeys, Run: pfmerge,
		Summary: "Adds to a HyperLogLog all that others have seen."},
	{Name: "pfdebug", Arity: 3, Flags: stores | command.Admin, Keys: command.SecondKey, Run: pfdebug,
		Summary: "Shows or changes how a HyperLogLog is stored."},
	{Name: "pfselftest", Arity: 1, Flags: command.Read | command.Admin | command.NoScript, Run: pfselftest,
		Summary: "Checks the HyperLogLog formats and estimator against each other."},
}}
