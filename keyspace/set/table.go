package set

import (
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
)

// memberCharge is what Size charges beyond a member's bytes. It is replicated behaviour.
const memberCharge = 36

const tableVersion = 1

// table is a large set.
type table struct {
	members *dict.Dict[struct{}]
	// bytes is the length of all members.
	bytes int64
}

func newTable(seed uint64) *table { return &table{members: dict.New[struct{}](seed)} }

func (t *table) Size() int64 { return t.bytes + int64(t.members.Len())*memberCharge }

func (t *table) Clone() keyspace.Object { return &table{t.members.Clone(), t.bytes} }

// Encode writes a version, the seed, a count and the members.
func (t *table) Encode(e *keyspace.Encoder) {
	e.Uint(tableVersion)
	e.Uint(t.members.Seed())
	e.Uint(uint64(t.members.Len()))
	for member := range t.members.All {
		e.String(member)
	}
}

// Decode reads what the Object of a large set encoded.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	if version := d.Uint(); version != tableVersion {
		d.Fail(fmt.Errorf("set has the unknown format version %d", version))
	}
	t := newTable(d.Uint())
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		if !t.add(d.Bytes()) {
			d.Fail(errors.New("set has a member twice"))
		}
	}
	return t, d.Err()
}

func (t *table) add(member []byte) bool {
	_, _, added := t.members.Put(member)
	if added {
		t.bytes += int64(len(member))
	}
	return added
}

func (t *table) remove(member []byte) bool {
	_, found := t.members.Delete(member)
	if found {
		t.bytes -= int64(len(member))
	}
	return found
}
