package cluster

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// A session is the replicated record of one member's writes.
type session struct {
	// since is the index at which the member was added. A member that is
	// removed and added again has a new session, and the entries that it made
	// before are refused, since nothing says which of them were applied.
	since uint64
	boot  uint64
	last  uint64 // the last sequence number applied
	// partial holds the pieces so far of a large proposal. It is only appended
	// to, so a snapshot can share it.
	partial []byte
}

// admits is the rule that makes a write exactly-once: an origin's entries are
// applied in order, and only those that it has given up on may be passed over.
func (s *session) admits(e *format.Entry) bool {
	if s == nil || e.Seen < s.since || e.Boot < s.boot {
		return false
	}
	if faults.NoDedup() && e.Kind == format.Batch {
		return true
	}
	last, held := s.last, uint64(len(s.partial))
	if e.Boot > s.boot {
		last, held = 0, 0
	}
	// A piece must start a proposal or continue the one that is held.
	return e.Seq == max(last+1, e.Floor) && (e.Offset == 0 || e.Offset == held)
}

// applier is Raft's state machine. It keeps the replicated state that belongs
// to the cluster itself, log time and the sessions, and passes the rest on.
type applier struct {
	c  *Cluster
	sm StateMachine

	// busy guards the state machine and the fields below. Apart from audits and
	// reloads, only Raft's apply goroutine takes it.
	busy     sync.Mutex
	logTime  int64
	sessions map[string]*session
	envelope format.Entry
	entry    Entry
	digest   *digest // the latest begun, until it is asked for
	// ahead is set while a reloaded state covers entries that Raft has yet to deliver.
	ahead bool

	roster  atomic.Pointer[roster]
	members atomic.Pointer[[]string] // the keys of sessions, for other goroutines
	// applied is the index of the last entry finished. Raft's own counts those queued.
	applied atomic.Uint64
	// unsaved is the cost of the entries applied since the last snapshot.
	unsaved     atomic.Int64
	snapshotDue signal

	mu       sync.Mutex
	progress chan struct{} // closed when applied moves; nil if nobody waits
}

func newApplier(c *Cluster, sm StateMachine) *applier {
	a := &applier{c: c, sm: sm, snapshotDue: newSignal()}
	a.setSessions(map[string]*session{})
	a.roster.Store(new(roster))
	return a
}

func (a *applier) setSessions(sessions map[string]*session) {
	a.sessions = sessions
	a.members.Store(new(slices.Sorted(maps.Keys(sessions))))
}

func (a *applier) isMember(id string) bool { return slices.Contains(*a.members.Load(), id) }

// Apply implements raft.FSM.
func (a *applier) Apply(log *raft.Log) any { return a.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch implements raft.BatchingFSM, which unlike raft.FSM also sees changes
// of membership. An entry's result is nil, or the error for Term.append.
func (a *applier) ApplyBatch(logs []*raft.Log) []any {
	a.busy.Lock()
	defer a.busy.Unlock()
	// Followers are told first, so that they apply while this node does.
	last := logs[len(logs)-1]
	if t := a.c.view.Load().own; t != nil && t.number == last.Term {
		t.announce(last.Index, a.sessions)
	}
	results := make([]any, len(logs))
	for i, log := range logs {
		if err := a.applyOne(log); err != nil {
			results[i] = err
		}
		a.unsaved.Add(store.Cost(log))
	}
	if a.unsaved.Load() >= a.c.snapshotThreshold() {
		a.snapshotDue.raise()
	}
	return results
}

func (a *applier) applyOne(log *raft.Log) error {
	if a.c.failure.Load() != nil {
		return ErrUnknownOutcome
	}
	if a.ahead {
		a.ahead = log.Index < a.applied.Load()
		return nil
	}
	if log.Type == raft.LogConfiguration {
		if err := a.reconfigure(log.Index, seatsOf(raft.DecodeConfiguration(log.Data))); err != nil {
			return a.halt(log.Index, err)
		}
		a.advance(log.Index)
		return nil
	}
	e := &a.envelope
	if err := e.Decode(log.Data); err != nil {
		return a.halt(log.Index, err)
	}
	// The node lost and regained its seat between sealing and appending.
	if e.Term != log.Term {
		a.advance(log.Index)
		return ErrNotApplied
	}
	if e.Kind == format.Mark {
		a.advance(log.Index)
		a.beginDigest()
		return nil
	}
	var f *flight
	if (Origin{e.Origin, e.Boot}) == a.c.origin {
		f = a.c.writer.claim(func(f *flight) bool { return f.seq == e.Seq })
	}
	var outcome, result error
	if e.Kind.HasOrigin() && !a.sessions[e.Origin].admits(e) {
		// Had an earlier copy been applied, its flight would have landed then.
		outcome = ErrNotApplied
	} else if err := a.execute(log.Index, e, f); err != nil {
		result = a.halt(log.Index, err)
		outcome = result
	}
	if result == nil {
		a.advance(log.Index)
	}
	if f != nil {
		a.c.writer.land(f, outcome)
	}
	return result
}

func (a *applier) halt(index uint64, cause error) error {
	a.c.fail(fmt.Errorf("apply log entry %d: %w", index, cause))
	return ErrUnknownOutcome
}

// execute applies an admitted entry. f is its flight, if that is waiting here.
func (a *applier) execute(index uint64, e *format.Entry, f *flight) error {
	if e.Stamp > a.logTime {
		a.logTime = e.Stamp
		a.c.clock.AtLeast(e.Stamp * 1000)
	}
	payloads := e.Parts
	if e.Kind.HasOrigin() {
		payloads = a.record(e)
		if len(payloads) == 0 {
			return nil
		}
	}
	parts := a.entry.Parts[:0]
	for i, payload := range payloads {
		part := Part{Payload: payload}
		if f != nil {
			part.Local = f.riders[i]
		}
		parts = append(parts, part)
	}
	a.entry = Entry{
		Index: index, Time: a.logTime, Seed: e.Seed, Level: a.roster.Load().level,
		Origin: Origin{e.Origin, e.Boot}, Parts: parts,
	}
	err := a.sm.Apply(&a.entry)
	clear(parts)
	return err
}

// record notes an entry in its origin's session and returns the payloads that it completes.
func (a *applier) record(e *format.Entry) [][]byte {
	s := a.sessions[e.Origin]
	if e.Boot > s.boot {
		a.forget(e.Origin, s)
	}
	earlier := s.partial
	s.boot, s.last, s.partial = e.Boot, e.Seq, nil
	if e.Kind != format.Piece {
		return e.Parts
	}
	if e.Offset == 0 {
		earlier = nil
	}
	// Room for the whole is made once, to avoid copying it as it grows.
	whole := append(slices.Grow(earlier, int(e.Total-min(e.Total, e.Offset))), e.Parts[0]...)
	if uint64(len(whole)) < e.Total {
		s.partial = whole
		return nil
	}
	return [][]byte{whole}
}

func (a *applier) forget(id string, s *session) {
	if s.boot != 0 {
		a.sm.Forget(Origin{ID: id, Boot: s.boot})
	}
}

func (a *applier) reconfigure(index uint64, seats []seat) error {
	roster := a.roster.Load().after(seats)
	if err := roster.suits(a.c.cfg.Meta.Level); err != nil {
		return err
	}
	a.roster.Store(roster)
	sessions := make(map[string]*session, len(seats))
	for _, s := range seats {
		sessions[s.ID] = a.sessions[s.ID]
		if sessions[s.ID] == nil {
			sessions[s.ID] = &session{since: index}
		}
	}
	for _, id := range *a.members.Load() {
		if sessions[id] == nil {
			a.forget(id, a.sessions[id])
		}
	}
	a.setSessions(sessions)
	return nil
}

func (a *applier) advance(index uint64) {
	a.applied.Store(index)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.progress != nil {
		close(a.progress)
		a.progress = nil
	}
}

// behind returns nil if index is applied, and otherwise a channel that is
// closed when it is worth asking again.
func (a *applier) behind(index uint64) <-chan struct{} {
	if a.applied.Load() >= index {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.applied.Load() >= index {
		return nil
	}
	if a.progress == nil {
		a.progress = make(chan struct{})
	}
	return a.progress
}
