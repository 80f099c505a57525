// Package sets holds the set commands.
package sets

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/set"
)

const (
	read   = command.Read
	write  = command.Write
	stores = command.Write | command.Grows
	fast   = command.Fast
)

var (
	firstKey  = command.FirstKey
	allKeys   = command.AllKeys
	valueType = &engine.ValueType{Type: keyspace.Set, Decode: set.Decode, Encoding: set.Encoding}
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Set, Value: valueType, Commands: []engine.Command{
	{Name: "scard", Arity: 2, Flags: read | fast, Keys: firstKey, Run: scard,
		Summary: "Counts a set's members."},
	{Name: "sismember", Arity: 3, Flags: read | fast, Keys: firstKey, Run: sismember,
		Summary: "Tells whether a set holds a member."},
	{Name: "smismember", Arity: -3, Flags: read | fast, Keys: firstKey, Run: smismember,
		Summary: "Tells which of several members a set holds."},
	{Name: "smembers", Arity: 2, Flags: read, Keys: firstKey, Run: smembers,
		Summary: "Lists a set's members."},
	{Name: "sscan", Arity: -3, Flags: read, Keys: firstKey, Run: sscan,
		Summary: "Walks through a set a few members at a time."},
	{Name: "srandmember", Arity: -2, Flags: read, Keys: firstKey, Run: srandmember,
		Summary: "Picks members at random."},

	{Name: "sadd", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: sadd,
		Summary: "Adds members and counts the new ones."},
	{Name: "srem", Arity: -3, Flags: write | fast, Keys: firstKey, Run: srem,
		Summary: "Removes members."},
	{Name: "spop", Arity: -2, Flags: write | fast, Keys: firstKey, Run: spop,
		Summary: "Removes members at random and replies with them."},
	{Name: "smove", Arity: 4, Flags: write | fast, Keys: command.TwoKeys, Run: smove,
		Summary: "Moves a member from one set to another."},

	{Name: "sinter", Arity: -2, Flags: read, Keys: allKeys, Run: replying(intersection),
		Summary: "Lists the members that all the sets hold."},
	{Name: "sunion", Arity: -2, Flags: read, Keys: allKeys, Run: replying(union),
		Summary: "Lists the members that any of the sets holds."},
	{Name: "sdiff", Arity: -2, Flags: read, Keys: allKeys, Run: replying(difference),
		Summary: "Lists the members that only the first set holds."},
	{Name: "sinterstore", Arity: -3, Flags: stores, Keys: allKeys, Run: storing(intersection),
		Summary: "Stores the members that all the sets hold."},
	{Name: "sunionstore", Arity: -3, Flags: stores, Keys: allKeys, Run: storing(union),
		Summary: "Stores the members that any of the sets holds."},
	{Name: "sdiffstore", Arity: -3, Flags: stores, Keys: allKeys, Run: storing(difference),
		Summary: "Stores the members that only the first set holds."},
	{Name: "sintercard", Arity: -3, Flags: read, Keys: command.Keys{Find: command.Counted(1)}, Run: sintercard,
		Summary: "Counts the members that all the sets hold."},
}}
