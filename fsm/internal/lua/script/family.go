// Package script holds Lua scripts and functions. A script that may write is a
// log entry that every node runs; the read-only forms run on one node.
package script

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	logged = command.Logged | command.NoScript
	reads  = command.Read | command.NoScript
	shares = command.Write | command.NoScript | command.Shared
)

var scriptKeys = command.Keys{Find: command.Counted(2)}

// Family declares the commands.
var Family = &engine.Family{
	Group: command.Scripting, SectionName: "scripts", Section: func() engine.Section { return newStore() },
	Commands: []engine.Command{
		{Name: "eval", Arity: -3, Flags: logged, Keys: scriptKeys, Run: eval, Summary: "Runs a Lua script."},
		{Name: "eval_ro", Arity: -3, Flags: reads, Keys: scriptKeys, Run: eval,
			Summary: "Runs a Lua script that only reads."},
		{Name: "evalsha", Arity: -3, Flags: logged, Keys: scriptKeys, Run: evalSHA, Summary: "Runs a stored script."},
		{Name: "evalsha_ro", Arity: -3, Flags: reads, Keys: scriptKeys, Run: evalSHA,
			Summary: "Runs a stored script that only reads."},
		{Name: "script|load", Arity: 3, Flags: logged | command.Shared, Run: scriptLoad,
			Summary: "Stores a script on every node and returns its SHA-1."},
		{Name: "script|exists", Arity: -3, Flags: reads, Run: scriptExists, Summary: "Tells which scripts are stored."},
		{Name: "script|flush", Arity: -2, Flags: logged | command.Shared, Run: scriptFlush,
			Summary: "Removes every script."},
		{Name: "script|kill", Arity: 2, Flags: reads, Run: kill,
			Summary: "Finds nothing to stop: scripts end at counted limits."},
		{Name: "script|debug", Arity: 3, Flags: reads, Run: scriptDebug, Summary: "Is refused: there is no debugger."},

		{Name: "fcall", Arity: -3, Flags: logged, Keys: scriptKeys, Run: fcall, Summary: "Calls a function."},
		{Name: "fcall_ro", Arity: -3, Flags: reads, Keys: scriptKeys, Run: fcall,
			Summary: "Calls a function that only reads."},
		{Name: "function|load", Arity: -3, Flags: shares | command.Grows, Run: functionLoad,
			Summary: "Stores a library of functions on every node."},
		{Name: "function|delete", Arity: 3, Flags: shares, Run: functionDelete, Summary: "Removes a library."},
		{Name: "function|flush", Arity: -2, Flags: shares, Run: functionFlush, Summary: "Removes every library."},
		{Name: "function|list", Arity: -2, Flags: reads, Run: functionList, Summary: "Describes the libraries."},
		{Name: "function|stats", Arity: 2, Flags: reads, Run: functionStats,
			Summary: "Counts the libraries and functions."},
		{Name: "function|kill", Arity: 2, Flags: reads, Run: kill,
			Summary: "Finds nothing to stop: functions end at counted limits."},
		{Name: "function|dump", Arity: 2, Flags: reads, Run: functionDump,
			Summary: "Returns every library in Redis's payload format."},
		{Name: "function|restore", Arity: -3, Flags: shares | command.Grows, Run: functionRestore,
			Summary: "Stores the libraries of a payload."},
	},
}

func kill(*engine.Call) error { return resp.Error("NOTBUSY No scripts in execution right now.") }

func scriptDebug(c *engine.Call) error {
	if !resp.Is(c.Args[2], "no") {
		return resp.Error("ERR Mayfly has no Lua debugger; debug the script on a Redis server")
	}
	c.Out.OK()
	return nil
}

func isFlushMode(args [][]byte) bool {
	return len(args) == 0 || (len(args) == 1 && (resp.Is(args[0], "sync") || resp.Is(args[0], "async")))
}
