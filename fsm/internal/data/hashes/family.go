// Package hashes holds the hash commands.
//
// A write finds no dead fields, because the gate has removed them. A read may, and leaves them out.
package hashes

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

const (
	read    = command.Read
	write   = command.Write
	stores  = command.Write | command.Grows
	expires = command.Write | command.GrowsAtLevelOne
	fast    = command.Fast
)

var (
	firstKey  = command.FirstKey
	valueType = &engine.ValueType{Type: keyspace.Hash, Decode: hash.Decode, Encoding: hash.Encoding,
		Fields: fieldExpiry{}}
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Hash, Value: valueType, Commands: []engine.Command{
	{Name: "hget", Arity: 3, Flags: read | fast, Keys: firstKey, Run: hget,
		Summary: "Reads a field."},
	{Name: "hmget", Arity: -3, Flags: read | fast, Keys: firstKey, Run: hmget,
		Summary: "Reads several fields."},
	{Name: "hexists", Arity: 3, Flags: read | fast, Keys: firstKey, Run: hexists,
		Summary: "Tells whether a field exists."},
	{Name: "hstrlen", Arity: 3, Flags: read | fast, Keys: firstKey, Run: hstrlen,
		Summary: "Counts the bytes of a field's value."},
	{Name: "hlen", Arity: 2, Flags: read | fast, Keys: firstKey, Run: hlen,
		Summary: "Counts a hash's fields."},
	{Name: "hgetall", Arity: 2, Flags: read, Keys: firstKey, Run: hgetall,
		Summary: "Reads every field with its value."},
	{Name: "hkeys", Arity: 2, Flags: read, Keys: firstKey, Run: hkeys,
		Summary: "Lists the names of a hash's fields."},
	{Name: "hvals", Arity: 2, Flags: read, Keys: firstKey, Run: hvals,
		Summary: "Lists the values of a hash's fields."},
	{Name: "hscan", Arity: -3, Flags: read, Keys: firstKey, Run: hscan,
		Summary: "Walks through a hash a few fields at a time."},
	{Name: "hrandfield", Arity: -2, Flags: read, Keys: firstKey, Run: hrandfield,
		Summary: "Picks fields at random."},

	{Name: "hset", Arity: -4, Flags: stores | fast, Keys: firstKey, Run: hset,
		Summary: "Stores fields and counts the new ones."},
	{Name: "hmset", Arity: -4, Flags: stores | fast, Keys: firstKey, Run: hmset,
		Summary: "Stores fields."},
	{Name: "hsetnx", Arity: 4, Flags: stores | fast, Keys: firstKey, Run: hsetnx,
		Summary: "Stores a field if its name is free."},
	{Name: "hincrby", Arity: 4, Flags: stores | fast, Keys: firstKey, Run: hincrby,
		Summary: "Adds an integer to a field."},
	{Name: "hincrbyfloat", Arity: 4, Flags: stores | fast, Keys: firstKey, Run: hincrbyfloat,
		Summary: "Adds a decimal number to a field."},
	{Name: "hdel", Arity: -3, Flags: write | fast, Keys: firstKey, Run: hdel,
		Summary: "Deletes fields."},
	{Name: "hgetdel", Arity: -5, Flags: write | fast, Keys: firstKey, Run: hgetdel,
		Summary: "Reads fields and deletes them."},

	{Name: "hsetex", Arity: -6, Flags: stores | fast, Keys: firstKey, Run: hsetex,
		Summary: "Stores fields, optionally with a condition and a deadline."},
	{Name: "hgetex", Arity: -5, Flags: write | fast, Keys: firstKey, Run: hgetex,
		Summary: "Reads fields and sets or removes their deadlines."},
	{Name: "hexpire", Arity: -6, Flags: expires | fast, Keys: firstKey, Run: hexpire(arg.EX),
		Summary: "Makes fields last so many seconds."},
	{Name: "hpexpire", Arity: -6, Flags: expires | fast, Keys: firstKey, Run: hexpire(arg.PX),
		Summary: "Makes fields last so many milliseconds."},
	{Name: "hexpireat", Arity: -6, Flags: expires | fast, Keys: firstKey, Run: hexpire(arg.EXAT),
		Summary: "Makes fields last until a Unix time in seconds."},
	{Name: "hpexpireat", Arity: -6, Flags: expires | fast, Keys: firstKey, Run: hexpire(arg.PXAT),
		Summary: "Makes fields last until a Unix time in milliseconds."},
	{Name: "hpersist", Arity: -5, Flags: write | fast, Keys: firstKey, Run: hpersist,
		Summary: "Removes the deadlines of fields."},
	{Name: "httl", Arity: -5, Flags: read | fast, Keys: firstKey, Run: httl(arg.EX),
		Summary: "Tells how many seconds fields have left."},
	{Name: "hpttl", Arity: -5, Flags: read | fast, Keys: firstKey, Run: httl(arg.PX),
		Summary: "Tells how many milliseconds fields have left."},
	{Name: "hexpiretime", Arity: -5, Flags: read | fast, Keys: firstKey, Run: httl(arg.EXAT),
		Summary: "Tells the deadlines of fields in Unix seconds."},
	{Name: "hpexpiretime", Arity: -5, Flags: read | fast, Keys: firstKey, Run: httl(arg.PXAT),
		Summary: "Tells the deadlines of fields in Unix milliseconds."},
}}
