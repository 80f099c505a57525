package engine

import "github.com/mayfly/mayfly/keyspace/meter"

// Recorder is the section that writes changes to feeds.
//
// It hears of a change in the middle of a handler, which may hold values that point into storage,
// and may not have stored its own yet. So it only takes notes then, and sets Step.Noted. It appends
// them once the command has ended, which for a script is after each of its commands.
type Recorder interface {
	// KeyEvent is told of the keyspace event of a command's own change.
	KeyEvent(c *Call, event string, key []byte)
	// FieldsExpiring comes just before up to limit dead fields leave the hash under the key.
	FieldsExpiring(c *Call, key []byte, limit int)
	// Flushing comes just before a database is emptied, and Swapped after it has been exchanged.
	Flushing(c *Call, db int)
	Swapped(c *Call, db int)
	// Price estimates the work of recording a change to one key of the database.
	Price(db int) meter.Work
	// Append writes the notes to the feeds' streams.
	Append(c *Call)
}

// FieldsExpiring tells the Recorder.
func (c *Call) FieldsExpiring(key []byte, limit int) { c.recorder.FieldsExpiring(c, key, limit) }

// appendNoted ends a command. What it has changed must be recorded, even if it then ran out of work.
func (c *Call) appendNoted() {
	c.meter.Commit()
	c.recorder.Append(c)
	c.Noted = false
}
