package keyspace

import (
	"bytes"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// Millis is a Unix time, or a span of time, in milliseconds.
type Millis int64

// Deadline is a Unix time in milliseconds. Zero means never.
type Deadline Millis

// Passed reports whether something with this deadline is dead at now.
func (d Deadline) Passed(now Millis) bool { return d != 0 && now > Millis(d) }

// earlier returns the first of two deadlines to come.
func earlier(a, b Deadline) Deadline {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Type is the kind of value that a key holds. Its numbers are stored in snapshots.
type Type uint8

// The types of value.
const (
	None Type = iota
	String
	List
	Set
	ZSet
	Hash
	Stream
	JSON
	Bloom
)

// Types is the number of types, None included.
const Types = int(Bloom) + 1

var typeNames = [Types]string{"none", "string", "list", "set", "zset", "hash", "stream", "ReJSON-RL", "MBbloom--"}

// String returns the name that Redis's TYPE command gives.
func (t Type) String() string {
	if int(t) >= len(typeNames) {
		return "unknown"
	}
	return typeNames[t]
}

// Object is the scalable form of a large value.
type Object interface {
	// Size returns the logical bytes held. It takes constant time and depends only on content.
	Size() int64
	// Clone returns a copy that shares its chunks, so it is cheap. Afterwards either may change
	// without the other seeing it. It is safe while another goroutine reads or encodes the
	// receiver, provided the receiver is not changed again.
	Clone() Object
	// Encode writes the logical content, and nothing that depends on layout or history.
	Encode(e *Encoder)
}

// Entry is everything stored under a key.
type Entry struct {
	Type Type
	// Packed is the value when Object is nil. In an entry that the keyspace returned it aliases
	// storage: it is read-only, and valid until the next write to the keyspace.
	Packed []byte
	Object Object
	// Deadline is when the key dies.
	Deadline Deadline
	// FieldDeadline is the earliest deadline of a field inside the value.
	FieldDeadline Deadline
	// Channel is where to announce the key's expiry. Nil means nowhere; empty is a valid name.
	// It aliases storage as Packed does.
	Channel []byte
	// Meter, if set, is charged by the code that reads or edits the value. It is not stored.
	Meter *meter.Meter
}

// Detached returns the entry with a value that later writes leave alone. It copies only a small
// value. It is a write, since an Object is cloned.
func (e Entry) Detached() Entry {
	if e.Object != nil {
		e.Object = e.Object.Clone()
	}
	if len(e.Packed) < immutableBytes {
		e.Packed = bytes.Clone(e.Packed)
	}
	e.Channel = bytes.Clone(e.Channel)
	return e
}

// Due returns the earlier of the entry's deadlines, or zero if it has neither.
func (e Entry) Due() Deadline { return earlier(e.Deadline, e.FieldDeadline) }

// What Size charges beyond the user's own bytes. Replicas evict by these, so they are part of the
// replicated behaviour and must not follow the layout of one build.
const (
	keyCharge      = 20
	deadlineCharge = 12
	objectCharge   = 64
)

// Size returns the logical bytes charged for the entry under key, which is close to real use.
func (e Entry) Size(key []byte) int64 { return e.sizeWithoutValue(key) + e.valueSize() }

func (e *Entry) valueSize() int64 {
	if e.Object != nil {
		return objectCharge + e.Object.Size()
	}
	return int64(len(e.Packed))
}

func (e *Entry) sizeWithoutValue(key []byte) int64 {
	n := int64(keyCharge + len(key) + len(e.Channel))
	if e.Deadline != 0 {
		n += deadlineCharge
	}
	if e.FieldDeadline != 0 {
		n += deadlineCharge
	}
	return n
}
