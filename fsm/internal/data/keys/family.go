// Package keys holds the commands that work on keys of any type.
package keys

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

const (
	read      = command.Read
	write     = command.Write
	fast      = command.Fast
	dangerous = command.Dangerous
	allSlots  = command.AllSlots
)

var firstKey = command.FirstKey

// Family declares the commands.
var Family = &engine.Family{Group: command.Generic, Commands: []engine.Command{
	{Name: "expire", Arity: -3, Flags: write | fast, Keys: firstKey, Run: expire(arg.EX),
		Summary: "Sets a key's deadline, in seconds from now."},
	{Name: "pexpire", Arity: -3, Flags: write | fast, Keys: firstKey, Run: expire(arg.PX),
		Summary: "Sets a key's deadline, in milliseconds from now."},
	{Name: "expireat", Arity: -3, Flags: write | fast, Keys: firstKey, Run: expire(arg.EXAT),
		Summary: "Sets a key's deadline, in Unix seconds."},
	{Name: "pexpireat", Arity: -3, Flags: write | fast, Keys: firstKey, Run: expire(arg.PXAT),
		Summary: "Sets a key's deadline, in Unix milliseconds."},
	{Name: "expire.custom", Arity: -3, Flags: write | command.Grows | fast, Keys: firstKey, Run: expireCustom,
		Summary: "Sets a key's deadline, and a channel that gets its name when it expires."},
	{Name: "persist", Arity: 2, Flags: write | fast, Keys: firstKey, Run: persist,
		Summary: "Removes a key's deadline."},
	{Name: "ttl", Arity: 2, Flags: read | fast, Keys: firstKey, Run: ttl(arg.EX),
		Summary: "Tells how many seconds a key has left."},
	{Name: "pttl", Arity: 2, Flags: read | fast, Keys: firstKey, Run: ttl(arg.PX),
		Summary: "Tells how many milliseconds a key has left."},
	{Name: "expiretime", Arity: 2, Flags: read | fast, Keys: firstKey, Run: ttl(arg.EXAT),
		Summary: "Tells a key's deadline, in Unix seconds."},
	{Name: "pexpiretime", Arity: 2, Flags: read | fast, Keys: firstKey, Run: ttl(arg.PXAT),
		Summary: "Tells a key's deadline, in Unix milliseconds."},

	{Name: "del", Arity: -2, Flags: write, Keys: command.AllKeys, Run: del,
		Summary: "Deletes keys."},
	{Name: "unlink", Arity: -2, Flags: write | fast, Keys: command.AllKeys, Run: del,
		Summary: "The same as DEL: memory is always freed in the background."},
	{Name: "rename", Arity: 3, Flags: write, Keys: command.TwoKeys, Run: rename,
		Summary: "Gives a key another name, replacing any key of that name."},
	{Name: "renamenx", Arity: 3, Flags: write | fast, Keys: command.TwoKeys, Run: renamenx,
		Summary: "Gives a key another name if that is free."},
	{Name: "move", Arity: 3, Flags: write | fast, Keys: firstKey, Run: move,
		Summary: "Takes a key to another database if its name is free there."},
	{Name: "copy", Arity: -3, Flags: write | command.Grows, Keys: command.TwoKeys, Run: copyKey,
		Summary: "Stores a key's value and deadline under a second name."},

	{Name: "exists", Arity: -2, Flags: read | fast, Keys: command.AllKeys, Run: exists,
		Summary: "Counts how many of the keys are there."},
	{Name: "touch", Arity: -2, Flags: read | fast, Keys: command.AllKeys, Run: touch,
		Summary: "Marks keys as just used, and counts them."},
	{Name: "type", Arity: 2, Flags: read | fast, Keys: firstKey, Run: typeOf,
		Summary: "Names the type of a key's value."},
	{Name: "object|encoding", Arity: 3, Flags: read, Keys: command.SecondKey, Run: object(encoding),
		Summary: "Names the form in which a value is stored."},
	{Name: "object|freq", Arity: 3, Flags: read, Keys: command.SecondKey, Run: object(frequency),
		Summary: "Tells a key's LFU counter on this node."},
	{Name: "object|idletime", Arity: 3, Flags: read, Keys: command.SecondKey, Run: object(idleTime),
		Summary: "Tells the seconds since this node saw a key used."},
	{Name: "object|refcount", Arity: 3, Flags: read, Keys: command.SecondKey, Run: object(refCount),
		Summary: "Replies 1 for any key that is there."},
	{Name: "memory|usage", Arity: -3, Flags: read, Keys: command.SecondKey, Run: memoryUsage,
		Summary: "Tells the bytes that a key counts towards maxmemory."},

	{Name: "keys", Arity: 2, Flags: read | dangerous | allSlots, Run: keys,
		Summary: "Lists every key that matches a pattern."},
	{Name: "scan", Arity: -2, Flags: read | allSlots, Run: scan,
		Summary: "Lists keys a few at a time, with a cursor that works on any node."},
	{Name: "randomkey", Arity: 1, Flags: read | allSlots, Run: randomKey,
		Summary: "Picks a key at random."},
	{Name: "dbsize", Arity: 1, Flags: read | fast | allSlots, Run: dbSize,
		Summary: "Counts the database's keys, with dead ones not yet removed."},
	{Name: "swapdb", Arity: 3, Flags: write | fast | dangerous, Run: swapDB,
		Summary: "Exchanges the contents of two databases."},
	{Name: "flushdb", Arity: -1, Flags: write | dangerous | allSlots, Run: flushDB,
		Summary: "Empties the selected database."},
	{Name: "flushall", Arity: -1, Flags: write | dangerous | allSlots, Run: flushAll,
		Summary: "Empties every database."},
}}
