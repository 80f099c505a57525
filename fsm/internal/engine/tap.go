package engine

import "github.com/mayfly/mayfly/fsm/shard"

import "github.com/mayfly/mayfly/fsm/command"

// Tap hears of every change to the data, for a mirror. It belongs to one node: it only reads the
// state, and charges no meter, so a node that has one applies the log as the others do.
type Tap interface {
	// Touched follows each change to a key, even one that WATCH does not count.
	Touched(db int, key []byte)
	Flushed(db int)
	Swapped(a, b int)
	// Gained says that the shard has begun to serve slots, whose keys have come with no call of Touched.
	Gained(slots shard.Set)

	// Running comes before a replicated command, Appending before an entry is added to a stream,
	// which may then be trimmed, and Purging before up to limit dead fields leave a hash.
	// Each is followed by a Done with the mark that it returned. The pairs nest.
	Running(c *Call) (mark int)
	Appending(c *Call, key []byte) (mark int)
	Purging(c *Call, key []byte, limit int) (mark int)
	Done(c *Call, mark int, succeeded bool)
}

// Touched tells the Tap and the Export of a change to a key that is none for Changed.
func (c *Call) Touched(key []byte) {
	if c.Tap != nil {
		c.Tap.Touched(c.DB, key)
	}
	if c.Export != nil {
		c.Export.Touched(c.DB, key)
	}
}

// run runs a command's handler, within the Tap's hearing.
func (c *Call) run(row *command.Row[Handler]) error {
	if c.reading || c.Tap == nil || !row.Replicated() {
		return row.Run(c)
	}
	mark, succeeded := c.Tap.Running(c), false
	defer func() { c.Tap.Done(c, mark, succeeded) }() // the meter may unwind the handler
	err := row.Run(c)
	succeeded = err == nil
	return err
}
