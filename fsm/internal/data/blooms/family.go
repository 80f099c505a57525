// Package blooms holds the commands of Bloom filters.
package blooms

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
)

const (
	reads = command.Read | command.Fast
	grows = command.Write | command.Grows
)

func row(name string, arity int, flags command.Flags, run engine.Handler, summary string) engine.Command {
	return engine.Command{
		Name: name, Arity: arity, Flags: flags, Keys: command.FirstKey, Level: level.Two, Run: run, Summary: summary,
	}
}

// Family declares the commands.
var Family = &engine.Family{
	Group: command.Bloom,
	Value: &engine.ValueType{
		Type: keyspace.Bloom, Decode: bloom.Decode, Encoding: func(keyspace.Entry) string { return "raw" },
	},
	Commands: []engine.Command{
		row("bf.reserve", -4, grows|command.Fast, reserve, "Makes an empty filter for a capacity and an error rate."),
		row("bf.add", 3, grows|command.Fast, add, "Adds an item to a filter, and tells whether it was new."),
		row("bf.madd", -3, grows|command.Fast, madd, "Adds items to a filter, and tells whether each was new."),
		row("bf.insert", -4, grows|command.Fast, insert, "Adds items to a filter, with options for making it."),
		row("bf.exists", 3, reads, exists, "Tells whether an item may have been added."),
		row("bf.mexists", -3, reads, mexists, "Tells whether each of some items may have been added."),
		row("bf.card", 2, reads, card, "Counts the items that were new when they were added."),
		row("bf.info", -2, reads, info, "Describes a filter."),
		row("bf.debug", 2, reads, debug, "Describes each layer of a filter."),
		row("bf.scandump", 3, command.Read, scanDump, "Returns the next chunk of a filter."),
		row("bf.loadchunk", 4, grows, loadChunk, "Stores a chunk from BF.SCANDUMP."),
	},
}
