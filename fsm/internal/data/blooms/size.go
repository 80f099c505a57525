package blooms

import (
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file decides how large a layer is, which is part of the log's meaning. Package number gives the
// same logarithms on every processor.
//
// As in Redis, a scaling filter gives its first layer half of its rate, and each further layer half of
// what the last had. So the sum stays below the whole. But the textbook number of bits only comes near a
// layer's rate, and can miss it in two ways. A layer gets enough bits for both:
//
//   - An item's bits may all have been set by chance. That may take nine tenths of the layer's rate, given
//     a whole number of probes and a layer that has filled faster than most.
//   - An item's bits lie at equal steps, so they can fall on each other or on those of one other item. With
//     n items in m bits that happens about overlap*n/m² of the time, which matters for small layers with
//     low rates. Over all layers it may take a tenth of the filter's rate.
const (
	chanceShare = 0.9
	overlap     = 3
	// Guarding a rate below leastGuardedRate against overlap would take megabytes for a hundred items.
	leastGuardedRate = 1e-9

	sizingPrice = 30 * meter.Float
)

// newLayer returns the layer that is to follow so many others, in a filter whose first layer has firstRate.
func newLayer(capacity int64, rate, firstRate float64, others int) bloom.Layer {
	logRate := number.Log(rate)
	perItem := -logRate / (math.Ln2 * math.Ln2)
	probes := math.Ceil(float64(perItem * math.Ln2))

	// An item that seems to be there already is not counted, so a full layer has met more than its capacity.
	n := float64(capacity)
	n += float64(n*rate) + math.Sqrt(n)
	fill := number.Exp((logRate + logChanceShare) / probes)
	forChance := probes * n / -number.Log(1-fill)

	// The sum of 1/((i+1)(i+2)) is 1.
	allowed := (1 - chanceShare) * max(firstRate, leastGuardedRate) / float64((others+1)*(others+2))
	forOverlap := math.Sqrt(overlap * n / allowed)

	// An odd number of words keeps the bits from being a power of two, for which steps repeat soonest.
	words := int64(min(math.Ceil(max(forChance, forOverlap)/64), bloom.MaxBytes)) | 1
	return bloom.Layer{Capacity: capacity, Rate: rate, BitsPerItem: perItem, Probes: int64(probes), Bytes: 8 * words}
}

var logChanceShare = number.Log(chanceShare)

// Admit returns the reply for a shape that a filter may not have, or that memory has no room for. stored
// is the Size with which the filter is counted now.
func Admit(c *engine.Call, s bloom.Shape, stored int64) error {
	if err := s.Check(); err != nil {
		return resp.Error("ERR " + err.Error())
	}
	if !c.HasRoom(s.Size(), s.Size()-stored) {
		return engine.ErrOutOfMemory
	}
	// Its bits take memory only as they are set, and this pays for that.
	c.Meter().Charge(4*meter.Allocation + meter.Copy(int(s.Size()-stored)))
	return nil
}

func create(c *engine.Call, o options) (*bloom.Filter, error) {
	c.Meter().Charge(sizingPrice)
	rate := min(o.rate, highestRate)
	if o.expansion > 0 {
		rate = max(rate/2, math.SmallestNonzeroFloat64)
	}
	s := bloom.Shape{Expansion: o.expansion, Layers: []bloom.Layer{newLayer(o.capacity, rate, rate, 0)}}
	if err := Admit(c, s, 0); err != nil {
		return nil, err
	}
	return bloom.New(s), nil
}

// grow adds a layer to a filter whose last one is full.
func grow(c *engine.Call, f *bloom.Filter, stored int64) error {
	if f.Expansion == 0 {
		return resp.Error("ERR non scaling filter is full")
	}
	c.Meter().Charge(sizingPrice + meter.Visit*meter.Work(len(f.Layers)))
	last := f.Last()
	rate := max(last.Rate/2, math.SmallestNonzeroFloat64)
	next := newLayer(last.Capacity*f.Expansion, rate, f.Layers[0].Rate, len(f.Layers))
	grown := bloom.Shape{Expansion: f.Expansion, Layers: append(slices.Clip(f.Layers), next)}
	if err := Admit(c, grown, stored); err != nil {
		return err
	}
	c.Meter().Commit()
	f.Grow(next)
	return nil
}
