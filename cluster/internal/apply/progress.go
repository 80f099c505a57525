package apply

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Progress is how far this node has applied the log, and what that says of the members. The Applier writes it, and
// any goroutine may read it.
type Progress struct {
	// index is that of the last entry finished. Raft's own count includes those that are only queued.
	index      atomic.Uint64
	membership atomic.Pointer[membership]
	work       work

	mu    sync.Mutex    // guards moved
	moved chan struct{} // closed when index moves; nil if nobody waits
}

// membership is replaced, never changed.
type membership struct {
	epoch     uint64
	ids       []string // sorted
	admission Admission
	// levelRisen is shared by all the memberships of one level, and closed after the last.
	levelRisen chan struct{}
}

// NewProgress returns the progress of a node that has applied nothing.
func NewProgress() *Progress {
	p := &Progress{work: work{origin: time.Now()}}
	p.membership.Store(&membership{levelRisen: make(chan struct{})})
	return p
}

// Index is that of the last entry applied.
func (p *Progress) Index() uint64 { return p.index.Load() }

// IsMember goes by the last configuration applied.
func (p *Progress) IsMember(id string) bool { return slices.Contains(p.membership.Load().ids, id) }

// Admission returns the rules for new members.
func (p *Progress) Admission() Admission { return p.membership.Load().admission }

// LevelRisen returns a channel that is closed once the level is higher than it is now.
func (p *Progress) LevelRisen() <-chan struct{} { return p.membership.Load().levelRisen }

// Epoch changes whenever a configuration or a snapshot is applied. It is local to this run of this node.
func (p *Progress) Epoch() uint64 { return p.membership.Load().epoch }

func (p *Progress) setMembers(ids []string, admission Admission) {
	last := p.membership.Load()
	next := &membership{epoch: last.epoch + 1, ids: ids, admission: admission, levelRisen: last.levelRisen}
	if admission.Level > last.admission.Level {
		next.levelRisen = make(chan struct{})
		defer close(last.levelRisen) // after the store, so that whoever wakes sees the new level
	}
	p.membership.Store(next)
}

func (p *Progress) advance(index uint64) {
	p.index.Store(index)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}

// Behind returns nil if index is applied, and otherwise a channel that is closed when it is worth asking again.
func (p *Progress) Behind(index uint64) <-chan struct{} {
	if p.Index() >= index {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Index() >= index {
		return nil
	}
	if p.moved == nil {
		p.moved = make(chan struct{})
	}
	return p.moved
}
