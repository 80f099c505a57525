package hash

import (
	"errors"
	"fmt"

	"github.com/tidwall/btree"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// What Size charges beyond the bytes of names and values. They are replicated behaviour.
const (
	fieldCharge = 64
	timerCharge = 32
)

const tableVersion = 1

// table is a large hash: a dictionary of its fields, and a tree of those with deadlines, earliest
// first. Both are copied on write, and share the strings, which never change.
type table struct {
	fields *dict.Dict[content]
	timers *btree.BTreeG[timer]
	// bytes is the length of all names and values.
	bytes int64
}

type content struct {
	value    string
	deadline keyspace.Deadline
}

func (c content) field(name []byte) Field { return Field{name, dict.Bytes(c.value), c.deadline} }

type timer struct {
	deadline keyspace.Deadline
	name     string
}

func (a timer) before(b timer) bool {
	return a.deadline < b.deadline || a.deadline == b.deadline && a.name < b.name
}

func newTable(seed uint64) *table {
	return &table{fields: dict.New[content](seed),
		timers: btree.NewBTreeGOptions(timer.before, btree.Options{NoLocks: true})}
}

func (t *table) Size() int64 {
	return t.bytes + int64(t.fields.Len())*fieldCharge + int64(t.timers.Len())*timerCharge
}

// Clone marks the receiver's timers as shared, in a word that only writers look at.
func (t *table) Clone() keyspace.Object {
	return &table{fields: t.fields.Clone(), timers: t.timers.Copy(), bytes: t.bytes}
}

// Encode writes a version, the seed, a count, and each field's name, value and deadline.
func (t *table) Encode(e *keyspace.Encoder) {
	e.Uint(tableVersion)
	e.Uint(t.fields.Seed())
	e.Uint(uint64(t.fields.Len()))
	for name, c := range t.fields.All {
		e.String(name)
		e.String(c.value)
		e.Int(int64(c.deadline))
	}
}

// Decode reads what the Object of a large hash encoded.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	if version := d.Uint(); version != tableVersion {
		d.Fail(fmt.Errorf("hash has the unknown format version %d", version))
	}
	t := newTable(d.Uint())
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		if !t.set(Field{d.Bytes(), d.Bytes(), keyspace.Deadline(d.Int())}) {
			d.Fail(errors.New("hash has a field twice"))
		}
	}
	return t, d.Err()
}

// editPrice is the price of storing or removing a field, and its timer if any may be involved.
func (t *table) editPrice(f Field) meter.Work {
	price := t.fields.PutPrice(f.Name) + meter.Copy(len(f.Value))
	if f.Deadline != 0 || t.timers.Len() > 0 {
		price += 2 * meter.Search(t.timers.Len())
	}
	return price
}

func (t *table) set(f Field) (added bool) {
	name, c, added := t.fields.Put(f.Name)
	if added {
		t.bytes += int64(len(name))
	}
	if c.value != string(f.Value) {
		t.bytes += int64(len(f.Value) - len(c.value))
		c.value = string(f.Value)
	}
	t.retime(name, c, f.Deadline)
	return added
}

func (t *table) retime(name string, c *content, d keyspace.Deadline) {
	if c.deadline == d {
		return
	}
	if c.deadline != 0 {
		t.timers.Delete(timer{c.deadline, name})
	}
	c.deadline = d
	if d != 0 {
		t.timers.Set(timer{d, name})
	}
}

func (t *table) delete(name []byte) bool {
	c, found := t.fields.Delete(name)
	if found {
		t.bytes -= int64(len(name) + len(c.value))
	}
	if c.deadline != 0 {
		t.timers.Delete(timer{c.deadline, string(name)})
	}
	return found
}

func (t *table) each(m *meter.Meter, yield func(Field) bool) {
	t.fields.All(func(name string, c content) bool {
		m.Charge(t.fields.VisitPrice(len(name)))
		return yield(c.field(dict.Bytes(name)))
	})
}

func (t *table) at(rank int) Field {
	name, c := t.fields.At(rank)
	return c.field(dict.Bytes(name))
}

func (t *table) scan(m *meter.Meter, cursor uint64, count int, fn func(Field)) uint64 {
	return t.fields.Scan(cursor, count, func(name string, c content) {
		m.Charge(t.fields.VisitPrice(len(name)))
		fn(c.field(dict.Bytes(name)))
	})
}

func (t *table) expire(now keyspace.Millis, limit int, removed func(keyspace.Deadline)) {
	if t.mostlyDead(now, limit) {
		t.keepLiving(now, removed)
		return
	}
	for ; limit > 0; limit-- {
		first, _ := t.timers.Min()
		if !first.deadline.Passed(now) {
			return
		}
		t.delete(dict.Bytes(first.name))
		removed(first.deadline)
	}
}

// mostlyDead reports whether over half of the fields are dead, and no more than limit.
func (t *table) mostlyDead(now keyspace.Millis, limit int) bool {
	half := t.fields.Len() / 2
	if half >= min(limit, t.timers.Len()) {
		return false
	}
	middle, _ := t.timers.GetAt(half)
	pastLimit, _ := t.timers.GetAt(limit)
	return middle.deadline.Passed(now) && !pastLimit.deadline.Passed(now)
}

// keepLiving builds the table anew from its live fields, which is far quicker than taking its trees apart.
func (t *table) keepLiving(now keyspace.Millis, removed func(keyspace.Deadline)) {
	living, dead := newTable(t.fields.Seed()), 0
	t.timers.Scan(func(at timer) bool {
		if !at.deadline.Passed(now) {
			return false
		}
		removed(at.deadline)
		dead++
		return true
	})
	left := t.fields.Len() - dead
	t.fields.All(func(name string, c content) bool {
		if !c.deadline.Passed(now) {
			living.set(c.field(dict.Bytes(name)))
		}
		return living.fields.Len() < left
	})
	*t = *living
}
