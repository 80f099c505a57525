package keyspace

import "sync/atomic"

const (
	pageSize = 4096
	// sparePages covers what a compaction frees and the next one needs. The rest go to the collector.
	sparePages = 64
)

// page holds records. It has no pointers, so the collector never looks inside.
type page [pageSize]byte

// memory is what the partitions of a keyspace and its views share. It is safe for concurrent use.
type memory struct {
	spare  chan *page
	values *recycler
	// views counts the open views and forks. It never rises beside a writer, so one that sees zero
	// shares nothing.
	views atomic.Int32
	// copied is the sum of the bytes charged to active holds and open cursors.
	copied atomic.Int64
}

func (m *memory) viewed() bool { return m.views.Load() != 0 }

// newPage returns a page with arbitrary contents.
func (m *memory) newPage() *page {
	select {
	case p := <-m.spare:
		return p
	default:
		return new(page)
	}
}

func (m *memory) recycle(p *page) {
	select {
	case m.spare <- p:
	default:
	}
}

// hold counts the views and forks that are reading a segment, and the bytes that only they keep alive.
// The two share a word so that a charge cannot slip in after the last release.
type hold struct{ state atomic.Int64 }

const (
	holderBits = 20
	holderMask = 1<<holderBits - 1
)

func (h *hold) acquire()     { h.state.Add(1) }
func (h *hold) active() bool { return h.state.Load()&holderMask != 0 }

// release gives back the bytes with the last holder. A view may hold a flushed segment again later.
func (m *memory) release(h *hold) {
	for {
		state := h.state.Load()
		if state&holderMask > 1 && h.state.CompareAndSwap(state, state-1) {
			return
		}
		if state&holderMask == 1 && h.state.CompareAndSwap(state, 0) {
			m.copied.Add(-(state >> holderBits))
			return
		}
	}
}

func (s *segment) release() { s.ks.memory.release(s.hold) }

// charge notes that the keyspace has let go of n bytes which the views of h, if any, still need.
// The segment of h must have left the keyspace for good.
func (m *memory) charge(h *hold, n int64) {
	if h == nil {
		return
	}
	m.copied.Add(n)
	for {
		state := h.state.Load()
		if state&holderMask == 0 {
			m.copied.Add(-n)
			return
		}
		if h.state.CompareAndSwap(state, state+n<<holderBits) {
			return
		}
	}
}
