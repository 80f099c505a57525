// Package order sorts the elements of large collections by a number and then by bytes.
//
// A comparison sort of a million elements spends its time on cache misses, since each comparison
// follows two pointers. This one sorts small records by their leading bits (a radix sort), and looks
// at an element's bytes only when numbers are equal, seven bytes at a time.
package order

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	// Up to fewItems are sorted by comparing them.
	fewItems = 32
	// prefixBytes of a text fit in a key, beside one byte for how many there are.
	prefixBytes = 7
	// Texts that agree in maxDepth bytes are compared whole, which is faster on a long common prefix.
	maxDepth = 10 * prefixBytes
)

// Item stands for the element with the index.
type Item struct {
	Key   uint64
	Index int
}

// Text returns some bytes of the element with the index.
type Text func(index int) []byte

// OfFloat maps numbers to keys that sort as they do. Both zeros have one key. NaN has no place.
func OfFloat(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

// Sort orders the items by Key, then by each of the texts in turn, and keeps the order of those that
// are still equal. If there are texts it overwrites the keys.
func Sort(m *meter.Meter, items []Item, texts ...Text) {
	s := sorter{meter: m}
	if len(items) > fewItems {
		s.scratch = make([]Item, len(items))
	}
	s.sort(items, texts, 0)
}

type sorter struct {
	meter   *meter.Meter
	scratch []Item
}

// sort orders items by key. Among equal keys, the first text is still to be compared from depth on.
func (s *sorter) sort(items []Item, texts []Text, depth int) {
	s.meter.ChargeEach(len(items), meter.Step*meter.Work(bits.Len(uint(len(items)))))
	s.byKey(items)
	for len(items) > 1 && len(texts) > 0 {
		n := 1
		for n < len(items) && items[n].Key == items[0].Key {
			n++
		}
		switch {
		case n == 1:
		case depth > 0 && byte(items[0].Key) <= prefixBytes: // the first text has ended
			s.byText(items[:n], texts[1:], 0)
		default:
			s.byText(items[:n], texts, depth)
		}
		items = items[n:]
	}
}

// byText orders items whose first texts agree up to depth.
func (s *sorter) byText(items []Item, texts []Text, depth int) {
	switch {
	case len(texts) == 0:
	case len(items) <= 2 || depth >= maxDepth:
		s.byComparing(items, texts)
	default:
		s.meter.ChargeEach(len(items), meter.Visit)
		for i := range items {
			items[i].Key = prefixKey(texts[0](items[i].Index)[depth:])
		}
		s.sort(items, texts, depth+prefixBytes)
	}
}

// prefixKey packs the first bytes of a text above a count of them, which is one more if others follow.
func prefixKey(text []byte) uint64 {
	var key [prefixBytes + 1]byte
	copy(key[:], text)
	key[prefixBytes] = byte(min(len(text), prefixBytes+1))
	return binary.BigEndian.Uint64(key[:])
}

// byComparing is charged by a formula, since how often the library compares may change with Go.
func (s *sorter) byComparing(items []Item, texts []Text) {
	levels := bits.Len(uint(len(items)))
	for i := range items {
		items[i].Key = uint64(i)
		for _, text := range texts {
			s.meter.ChargeEach(levels, meter.Visit+meter.Read(len(text(items[i].Index)))/4)
		}
	}
	slices.SortFunc(items, func(a, b Item) int {
		for _, text := range texts {
			if order := bytes.Compare(text(a.Index), text(b.Index)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.Key, b.Key)
	})
}

// byKey deals the items into buckets by the highest eight bits in which their keys differ, and then
// sorts each bucket.
func (s *sorter) byKey(items []Item) {
	if len(items) <= fewItems {
		insertionSort(items)
		return
	}
	var differing uint64
	for _, it := range items {
		differing |= it.Key ^ items[0].Key
	}
	if differing == 0 {
		return
	}
	shift := max(bits.Len64(differing)-8, 0)
	var next [256]int
	for _, it := range items {
		next[byte(it.Key>>shift)]++
	}
	start := 0
	for bucket, n := range &next {
		next[bucket] = start
		start += n
	}
	for _, it := range items {
		bucket := byte(it.Key >> shift)
		s.scratch[next[bucket]] = it
		next[bucket]++
	}
	copy(items, s.scratch)
	start = 0
	for _, end := range &next {
		if end-start > 1 {
			s.byKey(items[start:end])
		}
		start = end
	}
}

func insertionSort(items []Item) {
	for i, it := range items {
		for ; i > 0 && items[i-1].Key > it.Key; i-- {
			items[i] = items[i-1]
		}
		items[i] = it
	}
}
