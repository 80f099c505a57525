// Package bloom is the value of a Bloom filter's key.
//
// A filter is a series of layers, each a plain Bloom filter. An item is present if any layer has all of its
// bits set, and a new item goes in the last layer. The bits are placed as Redis places them, so that a
// filter can move between the two servers. How large a layer should be is the caller's to say.
package bloom

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/blob"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The limits of a filter.
const (
	// MaxBytes bounds the bits of all layers together.
	MaxBytes     = blob.MaxLen
	MaxLayers    = 256
	MaxExpansion = 32768
	// MaxFirstCapacity is the most items that a new filter can be asked to hold.
	MaxFirstCapacity = 1 << 30

	// maxProbes is enough for the smallest rate that a double can hold.
	maxProbes = 1100
	// maxItems keeps sums and products of counts from overflowing.
	maxItems = 1 << 40
)

// The errors for a filter that would pass a limit.
var (
	ErrTooLarge      = fmt.Errorf("a Bloom filter may take at most %d MiB", MaxBytes>>20)
	ErrTooManyLayers = fmt.Errorf("a Bloom filter may have at most %d layers", MaxLayers)
)

// Layer describes one layer.
type Layer struct {
	Capacity, Items int64
	// Rate is the share of false positives that the layer may give when it is full.
	Rate float64
	// BitsPerItem is the least that allows that rate. Only Redis's formats need it.
	BitsPerItem float64
	// Probes is the number of bits for each item, among 8 times Bytes.
	Probes, Bytes int64
}

// Shape is all of a filter but its bits.
type Shape struct {
	// Expansion is the ratio of a new layer's capacity to the last one's, or zero if none may be added.
	Expansion int64
	Layers    []Layer
}

// Check returns an error unless a filter can have the shape.
func (s Shape) Check() error {
	if len(s.Layers) > MaxLayers {
		return ErrTooManyLayers
	}
	within := func(n, least, most int64) bool { return n >= least && n <= most }
	sound, bytes := len(s.Layers) > 0 && within(s.Expansion, 0, MaxExpansion), int64(0)
	for _, l := range s.Layers {
		if l.Bytes > MaxBytes-bytes {
			return ErrTooLarge
		}
		bytes += max(l.Bytes, 0)
		sound = sound && l.Bytes > 0 && within(l.Capacity, 1, maxItems) && within(l.Items, 0, maxItems) &&
			within(l.Probes, 1, maxProbes) && l.Rate > 0 && l.Rate < 1 &&
			l.BitsPerItem > 0 && !math.IsInf(l.BitsPerItem, 0)
	}
	if !sound {
		return errors.New("a Bloom filter has impossible dimensions")
	}
	return nil
}

// Total returns the sums of the layers' Capacity, Items, Probes and Bytes.
func (s Shape) Total() (total Layer) {
	for i := range s.Layers {
		l := &s.Layers[i]
		total.Capacity += l.Capacity
		total.Items += l.Items
		total.Probes += l.Probes
		total.Bytes += l.Bytes
	}
	return total
}

// What Size counts beyond the bits. Replicas evict by these, so they are part of the log's meaning.
const (
	filterCharge = 128
	layerCharge  = 64
)

// Size returns the bytes that a filter of the shape is counted as.
func (s Shape) Size() int64 { return filterCharge + layerCharge*int64(len(s.Layers)) + s.Total().Bytes }

// Filter is a keyspace.Object.
type Filter struct {
	Shape
	// Bits has the layers one after another. Those that were never set take no memory.
	Bits *blob.Blob
}

// New returns a filter with no bit set, of a shape that has passed Check.
func New(s Shape) *Filter {
	f := &Filter{Shape{Expansion: s.Expansion}, blob.From(nil)}
	for _, l := range s.Layers {
		f.Grow(l)
	}
	return f
}

// Grow adds a layer, with which the shape must pass Check.
func (f *Filter) Grow(l Layer) {
	f.Layers = append(f.Layers, l)
	f.Bits.WriteAt([]byte{0}, f.Bits.Len()+int(l.Bytes)-1)
}

// Last returns the layer that takes new items.
func (f *Filter) Last() *Layer { return &f.Layers[len(f.Layers)-1] }

// Hash is an item's two hashes. Its bit i in a layer is First + i*Step, modulo 2^64 and then the layer's bits.
type Hash struct{ First, Step uint64 }

// ProbePrice is the price of looking at one bit.
func (f *Filter) ProbePrice() meter.Work { return meter.Search(f.Bits.Len()/64) / 4 }

// Has reports whether the item may have been added.
func (f *Filter) Has(m *meter.Meter, h Hash) bool {
	end, probes, found := f.Bits.Len(), 0, false
	for i := len(f.Layers) - 1; i >= 0 && !found; i-- {
		l := &f.Layers[i]
		start, position := end-int(l.Bytes), h.First
		found = true
		for n := l.Probes; n > 0 && found; n-- {
			bit := position % uint64(8*l.Bytes)
			found = f.Bits.Byte(start+int(bit/8))>>(bit%8)&1 != 0
			position += h.Step
			probes++
		}
		end = start
	}
	m.ChargeEach(probes, f.ProbePrice())
	return found
}

// Add puts a new item in the last layer.
func (f *Filter) Add(m *meter.Meter, h Hash) {
	l := f.Last()
	m.ChargeEach(int(l.Probes), 2*f.ProbePrice())
	m.Commit()
	start, position := f.Bits.Len()-int(l.Bytes), h.First
	for range l.Probes {
		bit := position % uint64(8*l.Bytes)
		f.Bits.Or(start+int(bit/8), 1<<(bit%8))
		position += h.Step
	}
	l.Items++
}

// Clone returns a *Filter that shares its bits with f until one of the two changes them.
func (f *Filter) Clone() keyspace.Object {
	return &Filter{Shape{f.Expansion, slices.Clone(f.Layers)}, f.Bits.Clone().(*blob.Blob)}
}

// Encode writes the expansion, the number of layers, the fields of each, and the bits as a blob.
func (f *Filter) Encode(e *keyspace.Encoder) {
	e.Int(f.Expansion)
	e.Uint(uint64(len(f.Layers)))
	for _, l := range f.Layers {
		e.Int(l.Capacity)
		e.Int(l.Items)
		e.Float(l.Rate)
		e.Float(l.BitsPerItem)
		e.Int(l.Probes)
		e.Int(l.Bytes)
	}
	f.Bits.Encode(e)
}

// Decode reads what Encode wrote.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	s := Shape{Expansion: d.Int()}
	for n := d.Uint(); n > 0 && d.Err() == nil && len(s.Layers) <= MaxLayers; n-- {
		s.Layers = append(s.Layers, Layer{d.Int(), d.Int(), d.Float(), d.Float(), d.Int(), d.Int()})
	}
	d.Fail(s.Check())
	bits, err := blob.Decode(d)
	if err != nil {
		return nil, err
	}
	if int64(bits.Len()) != s.Total().Bytes {
		return nil, fmt.Errorf("a Bloom filter of %d bytes comes with %d", s.Total().Bytes, bits.Len())
	}
	return &Filter{s, bits}, nil
}
