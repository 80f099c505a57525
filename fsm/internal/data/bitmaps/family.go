// Package bitmaps holds the commands that treat a string as an array of bits.
// Bit 0 is the highest bit of the first byte, and bits past the end read as zero.
package bitmaps

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

const (
	read   = command.Read
	stores = command.Write | command.Grows
	fast   = command.Fast
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Bitmap, Commands: []engine.Command{
	{Name: "getbit", Arity: 3, Flags: read | fast, Keys: command.FirstKey, Run: getbit,
		Summary: "Reads one bit of a string."},
	{Name: "setbit", Arity: 4, Flags: stores, Keys: command.FirstKey, Run: setbit,
		Summary: "Writes one bit of a string and replies with its old value."},
	{Name: "bitcount", Arity: -2, Flags: read, Keys: command.FirstKey, Run: bitcount,
		Summary: "Counts the bits that are set, optionally in a range."},
	{Name: "bitpos", Arity: -3, Flags: read, Keys: command.FirstKey, Run: bitpos,
		Summary: "Finds the first bit that is set, or clear, optionally in a range."},
	{Name: "bitop", Arity: -4, Flags: stores, Keys: command.Keys{First: 2, Last: -1, Step: 1}, Run: bitop,
		Summary: "Stores a bitwise combination of strings, such as their AND or OR."},
	{Name: "bitfield", Arity: -2, Flags: stores, Keys: command.FirstKey, Run: bitfield,
		Summary: "Reads, writes and adds to integers of any width inside a string."},
	{Name: "bitfield_ro", Arity: -2, Flags: read | fast, Keys: command.FirstKey, Run: bitfield,
		Summary: "Reads integers of any width inside a string."},
}}
