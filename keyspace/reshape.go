package keyspace

import (
	"bytes"
	"cmp"
	"slices"
)

// builder makes a segment from keys that arrive in order, before the end of its range is known.
type builder struct {
	segment *segment
	refs    [maxKeys]ref
	timed   int
}

func (b *builder) start(k *Keyspace, lo uint64, firstKey []byte) {
	b.segment = &segment{lo: lo, firstKey: firstKey, hold: new(hold), queued: -1, slab: slab{ks: k}}
	b.timed = 0
}

// note lists a record that has been added to the segment's slab.
func (b *builder) note(r ref) {
	s := b.segment
	b.refs[s.keys] = r
	s.keys++
	if s.at(r).header().has(timed) {
		b.timed++
	}
}

// take moves in the records that some slots of another segment point to.
func (b *builder) take(from *segment, slots []slot) {
	s := b.segment
	s.origin = cmp.Or(s.origin, from.origin)
	s.spills = slices.Grow(s.spills, from.spillsInUse()*len(slots)/len(from.slots))
	for _, sl := range slots {
		if sl != 0 {
			b.note(s.adopt(&from.slab, from.at(sl.ref())))
		}
	}
}

// finish indexes the records and returns the segment.
func (b *builder) finish(hi uint64) *segment {
	s := b.segment
	s.setRange(s.lo, hi)
	s.newSlots()
	s.timers = slices.Grow(s.timers, b.timed)
	next := 0
	for _, at := range b.refs[:s.keys] {
		r := s.at(at)
		isTimed := r.header().has(timed)
		next = s.appendSlot(next, makeSlot(s.tag(s.ks.hash(s.key(r))), at, isTimed))
		if isTimed {
			s.addTimer(at)
		}
	}
	return s
}

// cut finishes the segment just short of a key, and starts the next one at that key.
func (b *builder) cut(hash uint64, key []byte) *segment {
	s := b.segment
	var firstKey []byte
	if s.ks.hash(s.key(s.at(b.refs[s.keys-1]))) == hash {
		firstKey = bytes.Clone(key)
	}
	b.finish(hash)
	b.start(s.ks, hash, firstKey)
	return s
}

// split halves the segment of span i, which no view holds.
func (t *table) split(i int) {
	s := t.spans[i].segment
	middle := 0
	for before := 0; before < s.keys/2 || s.slots[middle] == 0; middle++ {
		if s.slots[middle] != 0 {
			before++
		}
	}
	key := s.key(s.at(s.slots[middle].ref()))

	var b builder
	b.start(t.ks, s.lo, s.firstKey)
	b.take(s, s.slots[:middle])
	left := b.cut(t.ks.hash(key), key)
	b.take(s, s.slots[middle:])
	t.splice(i, i+1, left, b.finish(s.hi))
}

// merge joins the segment of span i to a neighbour, if it has become small and the two together
// would be well short of splitting again. It reports whether it did.
func (t *table) merge(i int) bool {
	s := t.spans[i].segment
	if s.keys > maxKeys/8 || s.live > maxLive/8 {
		return false
	}
	for _, j := range [...]int{i - 1, i + 1} {
		if j < 0 || j == len(t.spans) {
			continue
		}
		if n := t.spans[j].segment; s.keys+n.keys <= maxKeys/2 && s.live+n.live <= maxLive/2 {
			t.join(min(i, j))
			return true
		}
	}
	return false
}

// join makes one segment of spans i and i+1.
func (t *table) join(i int) {
	left, right := t.own(i), t.own(i+1)
	var b builder
	b.start(t.ks, left.lo, left.firstKey)
	b.take(left, left.slots)
	b.take(right, right.slots)
	t.splice(i, i+2, b.finish(right.hi))
}

// splice discards spans[from:to], which no view holds, and puts other segments in their place.
func (t *table) splice(from, to int, segments ...*segment) {
	for _, sp := range t.spans[from:to] {
		t.queue.remove(sp.segment)
		sp.segment.discard()
	}
	spans := make([]span, 0, 2)
	for _, s := range segments {
		spans = append(spans, span{s.lo, s})
		t.queue.update(s)
	}
	t.spans = slices.Replace(t.spans, from, to, spans...)
	t.rebuildGuide()
}
