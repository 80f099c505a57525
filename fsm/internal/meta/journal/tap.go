package journal

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

// LargeBytes is the size from which a value's changes are recorded as edits. Tests lower it.
var LargeBytes int64 = 4 << 10

const (
	// maxEditBytes keeps one change from filling the journal.
	maxEditBytes = 1 << 20
	// maxWatches bounds the search that each change makes.
	maxWatches = 16
)

// running is a piece of work that the journal has been told of, and that has not ended.
type running struct {
	// byCommand is false for a part of a command.
	byCommand bool
	// changes and watches are the journal's counts at the start.
	changes uint64
	watches int
}

// watch is a large value that the running work may change in a way that can be described. Such a
// change is recorded when the work ends.
type watch struct {
	db       int
	key      []byte
	before   extent
	describe describer
	touched  bool
}

// Touched implements engine.Tap, as do the other exported methods of this file.
func (j *Journal) Touched(db int, key []byte) {
	j.changes++
	for i := len(j.watches) - 1; i >= 0; i-- {
		if w := &j.watches[i]; w.db == db && bytes.Equal(w.key, key) {
			w.touched = true
			return
		}
	}
	j.record(kindKey, db, key)
}

// Flushed records a flush.
func (j *Journal) Flushed(db int) {
	j.changes++
	j.record(kindFlush, db, nil)
}

// Swapped records a swap.
func (j *Journal) Swapped(a, b int) {
	j.changes++
	j.record(kindSwap, a, []byte{byte(b)})
}

// Gained records the slots.
func (j *Journal) Gained(slots shard.Set) { j.record(kindGained, 0, []byte(slots.String())) }

// Running watches the command's large values, if it is one whose changes can be described.
func (j *Journal) Running(c *engine.Call) int {
	mark, name := j.start(true), c.Spec.Name
	if describe := describers[name]; describe != nil {
		c.Spec.Keys.Each(c.Args, func(key []byte) { j.watch(c, key, describe) })
	} else if strings.HasPrefix(name, "function|") || strings.Contains(name, "feed|") {
		j.changes++
		j.record(kindDefinitions, 0, nil)
	}
	return mark
}

// Appending watches the stream.
func (j *Journal) Appending(c *engine.Call, key []byte) int {
	mark := j.start(false)
	j.watch(c, key, appended)
	return mark
}

// Purging watches the hash, and notes which fields are about to go.
func (j *Journal) Purging(c *engine.Call, key []byte, limit int) int {
	mark := j.start(false)
	if e, large := findLarge(c, c.DB, key); large {
		var names [][]byte
		for _, f := range hash.Due(e, c.Now, limit) {
			names = append(names, bytes.Clone(f.Name))
		}
		j.watch(c, key, func(d *change) bool {
			return d.before.length-hash.Len(d.after) == len(names) && d.fields(names, 1)
		})
	}
	return mark
}

// Done records the changes to the values that have been watched since the mark.
func (j *Journal) Done(c *engine.Call, mark int, succeeded bool) {
	r := j.running[mark]
	for _, w := range j.watches[r.watches:] {
		if w.touched && (!succeeded || !j.recordEdit(c, &w)) {
			j.record(kindKey, w.db, w.key)
		}
	}
	clear(j.watches[r.watches:])
	j.running, j.watches = j.running[:mark], j.watches[:r.watches]
	if r.byCommand && j.changes != r.changes && j.written != j.index && !c.Spec.Is(command.Internal) {
		j.written = j.index
		j.record(kindWrite, 0, nil)
	}
}

func (j *Journal) start(byCommand bool) (mark int) {
	j.running = append(j.running, running{byCommand, j.changes, len(j.watches)})
	return len(j.running) - 1
}

func findLarge(c *engine.Call, db int, key []byte) (keyspace.Entry, bool) {
	e, found := c.Keys.DB(db).Get(key)
	return e, found && !e.Deadline.Passed(c.Now) && e.Size(nil) >= LargeBytes
}

func (j *Journal) watch(c *engine.Call, key []byte, describe describer) {
	own := j.watches[j.running[len(j.running)-1].watches:]
	if i := slices.IndexFunc(own, func(w watch) bool { return bytes.Equal(w.key, key) }); i >= 0 {
		own[i].describe = func(*change) bool { return false } // a key that is named twice plays two parts
	} else if e, large := findLarge(c, c.DB, key); large && len(own) < maxWatches {
		j.watches = append(j.watches, watch{db: c.DB, key: key, before: measure(e), describe: describe})
	}
}

// recordEdit reports whether it could.
func (j *Journal) recordEdit(c *engine.Call, w *watch) bool {
	after, large := findLarge(c, w.db, w.key)
	if !large || after.Type != w.before.valueType {
		return false
	}
	d := change{Call: c, key: w.key, before: w.before, after: after, frames: appendCounted(j.scratch[:0], w.key)}
	if !w.describe(&d) || d.tooLong {
		return false
	}
	j.record(kindEdit, w.db, d.frames)
	j.scratch = d.frames
	return true
}
