package engine

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// ImportLock is the section by which one import keeps all other writes out. Such an import promises
// an exact copy, which a write from anyone else would spoil without a trace. Only a command of level 2
// takes the lock. Expiry, eviction, messages, users and settings are not held back by it.
type ImportLock struct {
	Held bool
	// Holder is the import's name.
	Holder string
	// Since is when it took the lock, and LastStep when it was last heard of.
	Since, LastStep keyspace.Millis
}

// Refusal is the reply to a write while the lock is held.
func (l *ImportLock) Refusal() resp.Error {
	return resp.Error(fmt.Sprintf("READONLY the import %.80q is in progress, and no other write is taken "+
		"until it ends; 'mayfly import --abort' ends it", l.Holder))
}

// Fork implements Section.
func (l *ImportLock) Fork() Section { return nil }

// Freeze implements Section.
func (l *ImportLock) Freeze() func(*keyspace.Encoder) {
	frozen := *l
	return func(e *keyspace.Encoder) {
		EncodeBool(e, frozen.Held)
		e.String(frozen.Holder)
		e.Int(int64(frozen.Since))
		e.Int(int64(frozen.LastStep))
	}
}

// Load implements Section.
func (l *ImportLock) Load(d *keyspace.Decoder) {
	*l = ImportLock{d.Uint() != 0, d.String(), keyspace.Millis(d.Int()), keyspace.Millis(d.Int())}
}

// LockedOut reports whether the command's writes are refused.
func (c *Call) LockedOut() bool { return c.Lock != nil && c.Lock.Held && !c.Importing }
