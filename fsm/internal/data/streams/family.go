// Package streams holds the stream commands.
package streams

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
)

const (
	read   = command.Read
	write  = command.Write
	stores = command.Write | command.Grows
	fast   = command.Fast
	blocks = command.Blocking
)

var (
	firstKey  = command.FirstKey
	secondKey = command.SecondKey
	readKeys  = command.Keys{Find: findStreams, FindAtLevelOne: findStreamsAtLevelOne}
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Stream, Value: valueType, Commands: []engine.Command{
	{Name: "xadd", Arity: -5, Flags: stores | fast, Keys: firstKey, Run: xadd,
		Summary: "Appends an entry to a stream, and optionally trims it."},
	{Name: "xtrim", Arity: -4, Flags: write, Keys: firstKey, Run: xtrim,
		Summary: "Removes a stream's oldest entries."},
	{Name: "xdel", Arity: -3, Flags: write | fast, Keys: firstKey, Run: xdel,
		Summary: "Removes entries by ID."},
	{Name: "xdelex", Arity: -5, Flags: write | fast, Keys: firstKey, Run: xdelex, Level: level.Two,
		Summary: "Removes entries by ID, optionally with their pending records, or only if they have none."},
	{Name: "xcfgset", Arity: -2, Flags: write | fast, Keys: firstKey, Run: xcfgset, Level: level.Two,
		Summary: "Sets how long a stream recognises a repeated XADD."},
	{Name: "xsetid", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: xsetid,
		Summary: "Sets a stream's last ID and its counters."},

	{Name: "xlen", Arity: 2, Flags: read | fast, Keys: firstKey, Run: xlen,
		Summary: "Counts a stream's entries."},
	{Name: "xrange", Arity: -4, Flags: read, Keys: firstKey, Run: xrange,
		Summary: "Reads the entries between two IDs."},
	{Name: "xrevrange", Arity: -4, Flags: read, Keys: firstKey, Run: xrevrange,
		Summary: "Reads the entries between two IDs, last first."},
	{Name: "xread", Arity: -4, Flags: read | blocks, Keys: readKeys, Run: xread,
		Summary: "Reads what follows given IDs in streams, and can wait for it."},

	{Name: "xgroup|create", Arity: -5, Flags: stores, Keys: secondKey, Run: createGroup,
		Summary: "Adds a consumer group that reads from after an ID."},
	{Name: "xgroup|setid", Arity: -5, Flags: write, Keys: secondKey, Run: moveGroup,
		Summary: "Sets the ID after which a group reads."},
	{Name: "xgroup|destroy", Arity: 4, Flags: write, Keys: secondKey, Run: destroyGroup,
		Summary: "Removes a group with its consumers and pending entries."},
	{Name: "xgroup|createconsumer", Arity: 5, Flags: stores, Keys: secondKey, Run: createConsumer,
		Summary: "Adds a consumer to a group."},
	{Name: "xgroup|delconsumer", Arity: 5, Flags: write, Keys: secondKey, Run: deleteConsumer,
		Summary: "Removes a consumer with its pending entries."},
	{Name: "xreadgroup", Arity: -7, Flags: write | blocks, Keys: readKeys, Run: xreadgroup,
		Summary: "Hands a consumer its group's next entries, and can wait for them; or rereads its pending ones."},
	{Name: "xack", Arity: -4, Flags: write | fast, Keys: firstKey, Run: xack,
		Summary: "Marks pending entries as done."},
	{Name: "xackdel", Arity: -6, Flags: write | fast, Keys: firstKey, Run: xackdel, Level: level.Two,
		Summary: "Marks pending entries as done, and removes them from the stream."},
	{Name: "xnack", Arity: -7, Flags: write | fast, Keys: firstKey, Run: xnack, Level: level.Two,
		Summary: "Gives up pending entries, so that another consumer can claim them at once."},
	{Name: "xpending", Arity: -3, Flags: read, Keys: firstKey, Run: xpending,
		Summary: "Sums up or lists a group's pending entries."},
	{Name: "xclaim", Arity: -6, Flags: write | fast, Keys: firstKey, Run: xclaim,
		Summary: "Gives named pending entries to a consumer, if they have been idle long enough."},
	{Name: "xautoclaim", Arity: -6, Flags: write | fast, Keys: firstKey, Run: xautoclaim,
		Summary: "Finds pending entries that have been idle long enough and gives them to a consumer."},

	{Name: "xinfo|stream", Arity: -3, Flags: read, Keys: secondKey, Run: describeStream,
		Summary: "Describes a stream, optionally with its entries and groups."},
	{Name: "xinfo|groups", Arity: 3, Flags: read, Keys: secondKey, Run: describeGroups,
		Summary: "Describes a stream's groups."},
	{Name: "xinfo|consumers", Arity: 4, Flags: read, Keys: secondKey, Run: describeConsumers,
		Summary: "Describes a group's consumers."},
}}
