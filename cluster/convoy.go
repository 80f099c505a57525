package cluster

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// convoys does for busy members what the writer does for busy clients: their
// entries go to Raft together, and so share a sync on every node.
type convoys struct {
	mu        sync.Mutex
	gathering gathering
	origins   map[string]*habit
	forming   *convoy
}

// A convoy is entries that Raft takes at once.
type convoy struct {
	entries [][]byte
	origins []*habit
	// futures and left are set before gone is closed.
	futures []raft.ApplyFuture
	left    time.Time
	gone    chan struct{}
	landing sync.Once
}

// submit seals an entry and hands it to Raft.
func (t *Term) submit(data []byte) raft.ApplyFuture {
	format.Seal(data, t.number, t.c.Now(), rand.Uint64())
	return t.c.raft.Apply(data, 0)
}

// joinConvoy submits a member's entry with those of the members who are expected.
// The caller calls landed once the future has resolved.
func (t *Term) joinConvoy(origin string, data []byte) (future raft.ApplyFuture, landed func()) {
	s, now := &t.convoys, time.Now()
	s.mu.Lock()
	if s.origins[origin] == nil {
		s.origins[origin] = new(habit)
	}
	if s.forming == nil {
		s.forming = &convoy{gone: make(chan struct{})}
	}
	v, place := s.forming, len(s.forming.entries)
	v.entries, v.origins = append(v.entries, data), append(v.origins, s.origins[origin])
	s.gathering.arrive(s.origins[origin], now)
	wait := s.gathering.left(now)
	s.mu.Unlock()
	if wait > 0 {
		select {
		case <-v.gone:
		case <-time.After(wait):
		}
	}
	t.depart(v)
	<-v.gone
	return v.futures[place], func() {
		v.landing.Do(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			now := time.Now()
			s.gathering.land(now, now.Sub(v.left))
			for _, h := range v.origins {
				s.gathering.expect(h)
			}
		})
	}
}

// depart submits a convoy, unless another goroutine has begun to.
func (t *Term) depart(v *convoy) {
	s := &t.convoys
	s.mu.Lock()
	first := s.forming == v
	if first {
		s.forming = nil
	}
	s.mu.Unlock()
	if !first {
		return
	}
	v.left = time.Now()
	for _, data := range v.entries {
		v.futures = append(v.futures, t.submit(data))
	}
	close(v.gone)
}
