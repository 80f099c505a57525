package sizes

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/observe/prefix"
	"github.com/mayfly/mayfly/node/internal/observe/sketch"
)

const (
	// familiesCounted are told apart during a round, and the largest FamiliesKept are reported.
	familiesCounted = 4096
	FamiliesKept    = 200
	// LargestKept is how many single keys are reported.
	LargestKept = 100
)

// tally adds up one round. Each key that it is given is either among the largest or in the sample.
type tally struct {
	databases []database
	// sample is by family, whose name here starts with a byte for the database.
	sample  *sketch.Table[Usage]
	largest []largeKey // the largest first
	// named counts the largest by name. Where many keys have one size, it spares each a search among them.
	named   map[string]int
	scratch []byte
}

type database struct {
	keys, read int
	// sampled is set if only some keys are read.
	sampled bool
	sample  Usage
}

type largeKey struct {
	Key
	// read says that this round has met the key, and not only looked it up.
	read bool
}

func byBytes(u *Usage) float64 { return float64(u.Bytes) }

func newTally() *tally {
	return &tally{
		sample: sketch.New(familiesCounted, byBytes), named: map[string]int{}, scratch: make([]byte, 0, nameBytes),
	}
}

func (k Key) usage() Usage {
	if k.Deadline != 0 {
		return Usage{Keys: 1, Bytes: k.Bytes}
	}
	return Usage{Keys: 1, Bytes: k.Bytes, KeysNoTTL: 1, BytesNoTTL: k.Bytes}
}

// measureAgain starts the round with those of the last one's largest keys that still exist.
func (t *tally) measureAgain(largest []Key, keys *keyspace.Keyspace) {
	for _, key := range largest {
		if e, found := keys.DB(key.DB).Get(key.Name); found {
			t.rank(largeKey{Key: Key{key.DB, key.Name, e.Type.String(), e.Size(key.Name), e.Deadline}})
		}
	}
}

func (t *tally) add(key Key) {
	if len(t.largest) == LargestKept && key.Bytes < t.largest[LargestKept-1].Bytes {
		t.addToSample(key)
		return
	}
	if known := t.find(key); known >= 0 {
		t.largest[known].read = true
		return
	}
	if len(t.largest) == LargestKept {
		smallest := t.largest[LargestKept-1]
		if key.Bytes == smallest.Bytes {
			t.addToSample(key)
			return
		}
		if smallest.read {
			t.addToSample(smallest.Key)
		}
		t.largest = t.largest[:LargestKept-1]
		t.named[string(smallest.Name)]--
		if t.named[string(smallest.Name)] == 0 {
			delete(t.named, string(smallest.Name))
		}
	}
	key.Name = bytes.Clone(key.Name)
	t.rank(largeKey{key, true})
}

// find returns the key's place among the largest, or -1.
func (t *tally) find(key Key) int {
	if t.named[string(key.Name)] == 0 {
		return -1
	}
	return slices.IndexFunc(t.largest, func(k largeKey) bool { return k.DB == key.DB && bytes.Equal(k.Name, key.Name) })
}

func (t *tally) rank(key largeKey) {
	t.named[string(key.Name)]++
	place, _ := slices.BinarySearchFunc(t.largest, key, func(a, b largeKey) int {
		return cmp.Compare(b.Bytes, a.Bytes)
	})
	t.largest = slices.Insert(t.largest, place, key)
}

func (t *tally) addToSample(key Key) {
	t.databases[key.DB].sample.Add(key.usage())
	t.addToFamilies(t.sample, key)
}

func (t *tally) addToFamilies(families *sketch.Table[Usage], key Key) {
	prefix.Each(append(t.scratch, byte(key.DB)), key.Name, func(family []byte) { families.At(family).Add(key.usage()) })
}

// scaled estimates what a part of the database's sample stands for.
func (d *database) scaled(u Usage) Usage {
	if !d.sampled || d.sample.Keys == 0 {
		return u
	}
	scale := func(n int64) int64 { return int64(math.Round(float64(n) * float64(d.keys) / float64(d.sample.Keys))) }
	return Usage{scale(u.Keys), scale(u.Bytes), scale(u.KeysNoTTL), scale(u.BytesNoTTL)}
}

func (t *tally) report() *Report {
	r, families := &Report{}, sketch.New(2*familiesCounted, byBytes)
	for _, key := range t.largest {
		t.databases[key.DB].keys-- // the sample stands for the others
		t.addToFamilies(families, key.Key)
		r.Total.Add(key.usage())
		r.Largest = append(r.Largest, key.Key)
	}
	for _, d := range t.databases {
		r.Total.Add(d.scaled(d.sample))
		r.Read += int64(d.read)
		r.Estimated = r.Estimated || d.sampled
	}
	for _, row := range t.sample.Heaviest(familiesCounted) {
		families.At([]byte(row.Name)).Add(t.databases[row.Name[0]].scaled(*row.Value))
	}
	for _, row := range families.Heaviest(FamiliesKept) {
		r.Families = append(r.Families, Family{int(row.Name[0]), row.Name[1:], *row.Value})
	}
	return r
}
