package hash

import (
	"slices"
	"sync"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/flat"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Limits say how large a hash may grow before it stops being packed.
type Limits struct {
	// Entries bounds the number of fields, and Value the length of each name and value.
	Entries, Value int
	// Seed orders the fields of a hash that outgrows them.
	Seed uint64
}

// Editor changes or builds one hash. It changes an Object in place, and packed bytes in a buffer of
// its own, which Release hands on to the next editor so that a write need not allocate.
type Editor struct {
	entry  keyspace.Entry
	limits Limits
	// buffer is what entry.Packed points to once owned is set.
	buffer, field []byte
	owned         bool
	// inPlace is set if the value was an Object to begin with, so that a change cannot be taken back.
	inPlace bool
}

var editors = sync.Pool{New: func() any { return new(Editor) }}

// Edit starts on an entry whose Object, if any, the caller may change. To build a hash, start on the
// zero entry.
func Edit(e keyspace.Entry, limits Limits) *Editor {
	h := editors.Get().(*Editor)
	h.entry, h.limits, h.owned = e, limits, false
	h.entry.Type, h.inPlace = keyspace.Hash, e.Object != nil
	return h
}

// Release ends the use of the editor and of the Packed bytes that Entry returned. It is optional.
func (h *Editor) Release() {
	h.entry = keyspace.Entry{}
	editors.Put(h)
}

// Entry returns the entry as it now is, with its FieldDeadline.
func (h *Editor) Entry() keyspace.Entry {
	e := h.entry
	e.FieldDeadline = 0
	if t, large := e.Object.(*table); large {
		first, _ := t.timers.Min()
		e.FieldDeadline = first.deadline
	} else if len(e.Packed) > 0 && e.Packed[0] == timed {
		for f := range All(e) {
			if f.Deadline != 0 && (e.FieldDeadline == 0 || f.Deadline < e.FieldDeadline) {
				e.FieldDeadline = f.Deadline
			}
		}
	}
	return e
}

// Empty reports whether the hash has no fields. Such a hash must not stay in a keyspace.
func (h *Editor) Empty() bool {
	if t, large := h.entry.Object.(*table); large {
		return t.fields.Len() == 0
	}
	return len(h.entry.Packed) <= 1
}

// Get returns the field with the name.
func (h *Editor) Get(name []byte) (Field, bool) { return Get(h.entry, name) }

// Set stores a copy of the field, in place of any with its name, and reports whether it is new.
// Its deadline must not be negative.
func (h *Editor) Set(f Field) (added bool) {
	if h.entry.Object == nil {
		from, to, before := locate(&h.entry, f.Name)
		if max(len(f.Name), len(f.Value)) <= h.limits.Value && (from < to || before < h.limits.Entries) &&
			len(h.entry.Packed)+len(f.Name)+len(f.Value) <= flat.MaxBytes {
			h.replace(from, to, f)
			return from == to
		}
		t := newTable(h.limits.Seed)
		for f := range All(h.entry) {
			h.entry.Meter.Charge(t.editPrice(f))
			t.set(f)
		}
		h.entry.Packed, h.entry.Object = nil, t
	}
	t := h.entry.Object.(*table)
	h.change(t.editPrice(f))
	return t.set(f)
}

// change comes before each change to a large hash.
func (h *Editor) change(price meter.Work) {
	h.entry.Meter.Charge(price)
	if h.inPlace {
		h.entry.Meter.Commit()
	}
}

// SetDeadline gives a field another deadline, or none for zero. The field must exist.
func (h *Editor) SetDeadline(name []byte, d keyspace.Deadline) {
	if t, large := h.entry.Object.(*table); large {
		h.change(t.editPrice(Field{Name: name, Deadline: d}))
		stored, c, _ := t.fields.Put(name)
		t.retime(stored, c, d)
		return
	}
	from, to, _ := locate(&h.entry, name)
	f, _ := fieldAt(h.entry.Packed, from)
	f.Deadline = d
	h.replace(from, to, f)
}

// Delete removes a field and reports whether it was there.
func (h *Editor) Delete(name []byte) bool {
	if t, large := h.entry.Object.(*table); large {
		h.change(t.editPrice(Field{Name: name}))
		return t.delete(name)
	}
	from, to, _ := locate(&h.entry, name)
	if from < to {
		h.splice(from, to, nil)
	}
	return from < to
}

// Expire removes up to limit fields that are dead at now, in order of deadline and then of name,
// and calls removed for each. The caller has committed, and charges for the removals.
func (h *Editor) Expire(now keyspace.Millis, limit int, removed func(keyspace.Deadline)) {
	if t, large := h.entry.Object.(*table); large {
		t.expire(now, limit, removed)
		return
	}
	dead := Due(h.entry, now, limit)
	if len(dead) == 0 {
		return
	}
	for _, f := range dead {
		removed(f.Deadline)
	}
	h.repackTimed(func(f Field) bool { return f.Deadline == 0 || byDeadline(f, dead[len(dead)-1]) > 0 })
}

// replace puts a field between two offsets that locate gave.
func (h *Editor) replace(from, to int, f Field) {
	if len(h.entry.Packed) == 0 {
		h.buffer = append(h.buffer[:0], plain)
		h.entry.Packed, h.owned, from, to = h.buffer, true, 1, 1
	}
	if f.Deadline != 0 && h.entry.Packed[0] == plain {
		h.repackTimed(func(Field) bool { return true })
		from, to, _ = locate(&h.entry, f.Name)
	}
	h.field = appendField(h.field[:0], h.entry.Packed[0], f)
	h.splice(from, to, h.field)
}

func (h *Editor) splice(from, to int, with []byte) {
	h.entry.Meter.Charge(flat.Price(0, len(h.entry.Packed)))
	if !h.owned {
		h.buffer, h.owned = append(h.buffer[:0], h.entry.Packed...), true
	}
	h.buffer = slices.Replace(h.buffer, from, to, with...)
	h.entry.Packed = h.buffer
}

// repackTimed writes the fields to keep into a new buffer, so that those read before stay valid.
func (h *Editor) repackTimed(keep func(Field) bool) {
	packed := append(make([]byte, 0, len(h.entry.Packed)), timed)
	for f := range All(h.entry) {
		if keep(f) {
			packed = appendField(packed, timed, f)
		}
	}
	h.entry.Packed, h.buffer, h.owned = packed, packed, true
}
