// Package lists holds the list commands.
package lists

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
)

const (
	read   = command.Read
	write  = command.Write
	stores = command.Write | command.Grows
	fast   = command.Fast
	blocks = command.Blocking
)

var (
	firstKey = command.FirstKey
	// KeysThenTimeout is the shape of BLPOP and BZPOPMIN.
	KeysThenTimeout = command.Keys{First: 1, Last: -2, Step: 1}
)

var valueType = &engine.ValueType{
	Type:   keyspace.List,
	Decode: list.Decode,
	Encoding: func(e keyspace.Entry) string {
		if e.Object != nil {
			return "quicklist"
		}
		return "listpack"
	},
}

// Family declares the commands.
var Family = &engine.Family{Group: command.List, Value: valueType, Commands: []engine.Command{
	{Name: "lpush", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: head.push,
		Summary: "Adds elements at the head of a list."},
	{Name: "rpush", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: tail.push,
		Summary: "Adds elements at the tail of a list."},
	{Name: "lpushx", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: head.pushExisting,
		Summary: "Adds elements at the head of a list, if it exists."},
	{Name: "rpushx", Arity: -3, Flags: stores | fast, Keys: firstKey, Run: tail.pushExisting,
		Summary: "Adds elements at the tail of a list, if it exists."},
	{Name: "linsert", Arity: 5, Flags: stores, Keys: firstKey, Run: linsert,
		Summary: "Adds an element next to another."},
	{Name: "lset", Arity: 4, Flags: stores, Keys: firstKey, Run: lset,
		Summary: "Replaces the element at an index."},
	{Name: "lrem", Arity: 4, Flags: write, Keys: firstKey, Run: lrem,
		Summary: "Removes elements that equal a given one."},
	{Name: "ltrim", Arity: 4, Flags: write, Keys: firstKey, Run: ltrim,
		Summary: "Keeps only the elements between two indexes."},

	{Name: "llen", Arity: 2, Flags: read | fast, Keys: firstKey, Run: llen,
		Summary: "Counts a list's elements."},
	{Name: "lindex", Arity: 3, Flags: read, Keys: firstKey, Run: lindex,
		Summary: "Reads the element at an index."},
	{Name: "lrange", Arity: 4, Flags: read, Keys: firstKey, Run: lrange,
		Summary: "Reads the elements between two indexes."},
	{Name: "lpos", Arity: -3, Flags: read, Keys: firstKey, Run: lpos,
		Summary: "Finds the indexes at which an element occurs."},

	{Name: "lpop", Arity: -2, Flags: write | fast, Keys: firstKey, Run: head.pop,
		Summary: "Takes elements from the head of a list."},
	{Name: "rpop", Arity: -2, Flags: write | fast, Keys: firstKey, Run: tail.pop,
		Summary: "Takes elements from the tail of a list."},
	{Name: "lmpop", Arity: -4, Flags: write, Keys: command.Keys{Find: command.Counted(1)}, Run: lmpop,
		Summary: "Takes elements from the first of several lists that has any."},
	{Name: "lmove", Arity: 5, Flags: stores, Keys: command.TwoKeys, Run: lmove,
		Summary: "Moves an element from an end of one list to an end of another."},
	{Name: "rpoplpush", Arity: 3, Flags: stores, Keys: command.TwoKeys, Run: rpoplpush,
		Summary: "Moves the tail of one list to the head of another."},

	{Name: "blpop", Arity: -3, Flags: write | blocks, Keys: KeysThenTimeout, Run: head.blockingPop,
		Summary: "Takes the head of one of several lists, waiting until there is one."},
	{Name: "brpop", Arity: -3, Flags: write | blocks, Keys: KeysThenTimeout, Run: tail.blockingPop,
		Summary: "Takes the tail of one of several lists, waiting until there is one."},
	{Name: "blmpop", Arity: -5, Flags: write | blocks, Keys: command.Keys{Find: command.Counted(2)}, Run: lmpop,
		Summary: "LMPOP that waits for an element."},
	{Name: "blmove", Arity: 6, Flags: stores | blocks, Keys: command.TwoKeys, Run: lmove,
		Summary: "LMOVE that waits for an element."},
	{Name: "brpoplpush", Arity: 4, Flags: stores | blocks, Keys: command.TwoKeys, Run: rpoplpush,
		Summary: "RPOPLPUSH that waits for an element."},
}}
