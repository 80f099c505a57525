package blooms

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/mayfly/mayfly/keyspace/bloom"
)

// Small layers with low rates are where bits at equal steps overlap. With the textbook number of bits
// the last of these cases would be several times over its rate.
func TestAFullLayerKeepsItsRate(t *testing.T) {
	for _, c := range []struct {
		capacity int64
		rate     float64
	}{{1, 0.01}, {10, 0.25}, {5000, 0.2}, {100, 0.01}, {20_000, 0.01}, {1000, 0.001}, {100, 1e-4}, {10, 1e-5}} {
		const filters, expected = 10, 20
		tries, wrong, next := int(max(expected/c.rate/filters, 50_000)), 0, uint64(0)
		item := func() bloom.Hash {
			next++
			return hash(nil, binary.LittleEndian.AppendUint64(nil, next))
		}
		layer := newLayer(c.capacity, c.rate, c.rate, 0)
		for range filters {
			f := bloom.New(bloom.Shape{Layers: []bloom.Layer{layer}})
			for f.Last().Items < c.capacity {
				if h := item(); !f.Has(nil, h) {
					f.Add(nil, h)
				}
			}
			for range tries {
				if f.Has(nil, item()) {
					wrong++
				}
			}
		}
		measured := float64(wrong) / float64(filters*tries)
		t.Logf("%v: %d bytes, and %.2f of the rate", c, layer.Bytes, measured/c.rate)
		if measured > c.rate {
			t.Errorf("%v gave the rate %g", c, measured)
		}
	}
}

// Nodes of any build and processor must agree on these.
func TestHashesAndSizesArePinned(t *testing.T) {
	got := fmt.Sprintf("%x %x %v %v", hash(nil, nil), hash(nil, []byte("more than one word")),
		newLayer(100, 0.005, 0.005, 0), newLayer(1_000_000, 1e-7, 8e-7, 3))
	const want = "{1ab11ea5a7b2c56e bbddcb5ab56dd547} {98163cbef6b979d2 55fdc69da2ac1ff8} " +
		"{100 0 0.005 11.0277534182564 8 168} {1000000 0 1e-07 33.54770432078604 24 4225912}"
	if got != want {
		t.Errorf("got %s", got)
	}
}
