package verify

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// fingerprint stands for what clients can see of a key, whichever way it is stored. The zero value
// is that of a key that does not exist.
//
// It leaves out what equal servers need not agree on: a HyperLogLog's cached count, and of a stream
// its statistics, its delivery times and counts, and consumers that hold nothing.
type fingerprint struct {
	valueType keyspace.Type
	deadline  keyspace.Deadline
	// length counts a string's bytes, and the elements of a collection.
	length int
	// ordered hashes the parts whose order counts. unordered is the sum of the others' hashes.
	ordered, unordered uint64
	// unreadable is why the payload could not be read.
	unreadable error
}

// printer makes a fingerprint from the pieces of a value.
type printer struct {
	fingerprint
	until keyspace.Millis
	// text hashes a string, whose pieces may end anywhere.
	text   *xxh3.Hasher
	lastID rdb.ID
	groups map[string]bool
	part   []byte
}

func fingerprintOf(payload []byte, deadline keyspace.Deadline, until keyspace.Millis) fingerprint {
	if deadline.Passed(until) {
		return fingerprint{}
	}
	p := printer{until: until}
	p.unreadable, p.deadline = rdb.ReadPayload(payload, p.piece), deadline
	switch {
	case p.unreadable != nil:
	case p.valueType == keyspace.Hash && p.length == 0:
		return fingerprint{}
	case p.valueType == keyspace.String:
		p.ordered = p.text.Sum64()
	case p.valueType == keyspace.Stream:
		p.unordered += p.hash(2, []uint64{p.lastID.Ms, p.lastID.Seq})
	}
	return p.fingerprint
}

func (p *printer) hash(seed uint64, numbers []uint64, texts ...[]byte) uint64 {
	p.part = p.part[:0]
	for _, n := range numbers {
		p.part = binary.LittleEndian.AppendUint64(p.part, n)
	}
	for _, text := range texts {
		p.part = binary.LittleEndian.AppendUint64(p.part, xxh3.Hash(text))
	}
	return xxh3.HashSeed(p.part, seed)
}

func (p *printer) piece(v *rdb.Value, first bool) error {
	p.valueType = v.Type
	if first && v.Type == keyspace.String {
		p.text = xxh3.New()
	}
	for e := range v.Elements {
		switch {
		case v.Type == keyspace.String:
			p.run(e.Data)
			continue
		case v.Type == keyspace.JSON || v.Type == keyspace.Bloom:
			// A filter's pieces end at fixed offsets, and those with no bit set are left out.
			total := v.Bloom.Total()
			numbers := []uint64{uint64(v.Bloom.Offset), uint64(total.Capacity), uint64(total.Items)}
			p.ordered = p.hash(p.ordered, numbers, e.Data)
			continue
		case v.Type == keyspace.List:
			p.ordered = p.hash(p.ordered, nil, e.Data)
		case v.Type == keyspace.Stream:
			p.ordered = p.hash(p.ordered, []uint64{e.ID.Ms, e.ID.Seq}, e.Pairs...)
		case e.Deadline.Passed(p.until):
			continue
		default:
			// Adding zero turns -0 into 0, as a packed sorted set does.
			p.unordered += p.hash(0, []uint64{math.Float64bits(e.Score + 0), uint64(e.Deadline)}, e.Data, e.Value)
		}
		p.length++
	}
	p.lastID = v.Stream.LastID
	for _, g := range v.Stream.Groups {
		p.group(g)
	}
	return nil
}

func (p *printer) run(data []byte) {
	const cacheStart, cacheEnd = 8, 16
	if p.length == 0 && len(data) >= cacheEnd && bytes.HasPrefix(data, []byte("HYLL")) {
		data = bytes.Clone(data)
		clear(data[cacheStart:cacheEnd])
	}
	p.length += len(data)
	_, _ = p.text.Write(data) // a hasher takes everything
}

// group takes a group, or one more part of it.
func (p *printer) group(g rdb.Group) {
	if !p.groups[string(g.Name)] {
		if p.groups == nil {
			p.groups = map[string]bool{}
		}
		p.groups[string(g.Name)] = true
		p.unordered += p.hash(0, []uint64{g.LastID.Ms, g.LastID.Seq}, g.Name)
	}
	for _, pending := range g.Pending {
		p.unordered += p.hash(1, []uint64{pending.ID.Ms, pending.ID.Seq}, g.Name, g.Consumers[pending.Consumer].Name)
	}
}

// describe says how two keys differ, or nothing if they do not. Unless exact is set, one deadline
// is as good as another.
func describe(prints [2]fingerprint, sides [2]Side, exact bool) string {
	for i, p := range prints {
		if p.unreadable != nil {
			return fmt.Sprintf("its value on %s cannot be read: %v", sides[i].Name, p.unreadable)
		}
	}
	both := func(what string, a, b string) string {
		return fmt.Sprintf("its %s is %s on %s, and %s on %s", what, a, sides[0].Name, b, sides[1].Name)
	}
	switch a, b := prints[0], prints[1]; {
	case a == b:
		return ""
	case a.valueType == keyspace.None:
		return "only " + sides[1].Name + " has it"
	case b.valueType == keyspace.None:
		return "only " + sides[0].Name + " has it"
	case a.valueType != b.valueType:
		return both("type", a.valueType.String(), b.valueType.String())
	case a.length != b.length:
		return both("length", fmt.Sprint(a.length), fmt.Sprint(b.length))
	case a.ordered != b.ordered || a.unordered != b.unordered:
		return "its content is not the same"
	case exact || a.deadline == 0 || b.deadline == 0:
		return both("deadline", showDeadline(a.deadline), showDeadline(b.deadline))
	}
	return ""
}

func showDeadline(d keyspace.Deadline) string {
	if d == 0 {
		return "none"
	}
	return time.UnixMilli(int64(d)).UTC().Format("2006-01-02T15:04:05.000Z")
}
