// Package strs holds the string commands, and the few operations on a string's
// stored form that other families build on.
package strs

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
)

const (
	read   = command.Read
	write  = command.Write
	stores = command.Write | command.Grows
	fast   = command.Fast
)

var (
	firstKey = command.FirstKey
	pairKeys = command.Keys{First: 1, Last: -1, Step: 2}
)

// Family declares the commands.
var Family = &engine.Family{Group: command.String, Value: valueType, Commands: []engine.Command{
	{Name: "get", Arity: 2, Flags: read | fast, Keys: firstKey, Run: get,
		Summary: "Reads a string."},
	{Name: "mget", Arity: -2, Flags: read | fast, Keys: command.AllKeys, Run: mget,
		Summary: "Reads several strings at one moment."},
	{Name: "digest", Arity: 2, Flags: read | fast, Keys: firstKey, Run: digest, Level: level.Two,
		Summary: "Gives a string's hash, for the conditions IFDEQ and IFDNE."},
	{Name: "getex", Arity: -2, Flags: write | fast, Keys: firstKey, Run: getex,
		Summary: "Reads a string and sets or removes its deadline."},
	{Name: "getdel", Arity: 2, Flags: write | fast, Keys: firstKey, Run: getdel,
		Summary: "Reads a string and deletes it."},
	{Name: "delex", Arity: -2, Flags: write | fast, Keys: firstKey, Run: delex,
		Summary: "Deletes a key, optionally only if it holds, or does not hold, a given string."},
	{Name: "delifeq", Arity: 3, Flags: write | fast, Keys: firstKey, Run: delifeq,
		Summary: "Deletes a key if it holds a given string."},

	{Name: "set", Arity: -3, Flags: stores, Keys: firstKey, Run: set,
		Summary: "Stores a string, optionally with a condition and a deadline."},
	{Name: "setnx", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: msetnx,
		Summary: "Stores a string if the key is free."},
	{Name: "setex", Arity: 4, Flags: stores, Keys: firstKey, Run: setExpiring(arg.EX),
		Summary: "Stores a string that lasts so many seconds."},
	{Name: "psetex", Arity: 4, Flags: stores, Keys: firstKey, Run: setExpiring(arg.PX),
		Summary: "Stores a string that lasts so many milliseconds."},
	{Name: "getset", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: getset,
		Summary: "Stores a string and replies with the one it replaces."},
	{Name: "mset", Arity: -3, Flags: stores, Keys: pairKeys, Run: mset,
		Summary: "Stores several strings in one step."},
	{Name: "msetnx", Arity: -3, Flags: stores, Keys: pairKeys, Run: msetnx,
		Summary: "Stores several strings if all their keys are free."},
	{Name: "msetex", Arity: -4, Flags: stores, Keys: command.Keys{Find: findCountedPairs}, Run: msetex,
		Level: level.Two, Summary: "Stores several strings in one step, optionally with a condition and a deadline."},

	{Name: "incr", Arity: 2, Flags: stores | fast, Keys: firstKey, Run: incr,
		Summary: "Adds one to a counter."},
	{Name: "decr", Arity: 2, Flags: stores | fast, Keys: firstKey, Run: decr,
		Summary: "Takes one from a counter."},
	{Name: "incrby", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: incrby,
		Summary: "Adds an integer to a counter."},
	{Name: "decrby", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: decrby,
		Summary: "Takes an integer from a counter."},
	{Name: "incrbyfloat", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: incrbyfloat,
		Summary: "Adds a decimal number to the one that a string holds."},
	{Name: "increx", Arity: -2, Flags: stores | fast, Keys: firstKey, Run: increx, Level: level.Two,
		Summary: "Adds to a counter within bounds, and optionally sets its deadline."},
	{Name: "cl.throttle", Arity: -5, Flags: stores | fast, Keys: firstKey, Run: throttle, Level: level.Two,
		Summary: "Takes tokens from a rate limiter, or says when to try again."},

	{Name: "strlen", Arity: 2, Flags: read | fast, Keys: firstKey, Run: strlen,
		Summary: "Counts a string's bytes."},
	{Name: "getrange", Arity: 4, Flags: read, Keys: firstKey, Run: getrange,
		Summary: "Reads the bytes between two offsets."},
	{Name: "substr", Arity: 4, Flags: read, Keys: firstKey, Run: getrange,
		Summary: "The old name of GETRANGE."},
	{Name: "append", Arity: 3, Flags: stores | fast, Keys: firstKey, Run: appendTo,
		Summary: "Adds bytes at the end of a string."},
	{Name: "setrange", Arity: 4, Flags: stores, Keys: firstKey, Run: setrange,
		Summary: "Writes bytes at an offset, filling any gap with zeros."},
	{Name: "lcs", Arity: -3, Flags: read, Keys: command.TwoKeys, Run: lcs,
		Summary: "Finds the longest subsequence that two strings share."},
}}
