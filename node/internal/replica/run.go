package replica

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/session"
)

// runner is one connection's way into the replica.
type runner struct {
	*Replica
	// proposal is used for all its writes. The cluster learns from it whether this
	// client comes straight back, and so is worth waiting for when it fills an entry.
	proposal cluster.Proposal
}

// NewRunner returns the way in for one connection's batches.
func (r *Replica) NewRunner() session.Runner { return &runner{Replica: r} }

// Run answers commands from the front of a request, as session.Runner describes.
// A batch that only reads is answered from this node's copy. Any other goes through the log.
func (r *runner) Run(request *session.Request) (session.Result, error) {
	if !request.Writes && !request.ThroughLog {
		return r.read(request)
	}
	if request.Writes {
		r.yieldToSnapshots()
	}
	if request.Growth > 0 {
		if !r.Reclaimer.Admit(request.Growth, request.Deadline) {
			return session.Result{}, noRoom(request)
		}
		defer r.Reclaimer.Release(request.Growth)
	}
	r.proposals.open(&r.proposal, request)
	defer r.proposals.close(&r.proposal)
	if err := r.propose(&r.proposal, request.Deadline, request.Writes); err != nil {
		return session.Result{}, err
	}
	return session.Result{Answered: len(request.Ops), Logged: true}, nil
}

// propose returns once machine.Apply has run the commands here, and written their replies.
func (r *Replica) propose(p *cluster.Proposal, deadline time.Time, writes bool) error {
	start := time.Now()
	err := r.Cluster.Propose(p, deadline)
	switch {
	case err == nil:
		r.CommitLatency.Observe(time.Since(start), 1)
		return nil
	case errors.Is(err, cluster.ErrNotApplied) || !writes:
		return session.ErrDown
	default:
		return session.ErrUnknown
	}
}

// noRoom is the reply to a batch for which no room was made in time. OOM tells the sender of a
// token that no copy of its command has run, which only the log can know.
func noRoom(request *session.Request) error {
	if slices.ContainsFunc(request.Ops, func(op fsm.Op) bool { return op.Token != nil }) {
		return resp.Error("TRYAGAIN eviction has not made room in time")
	}
	return session.ErrOutOfMemory
}

func (r *Replica) readFailed(err error) {
	r.log.Error("a read ended with an internal error", "error", err)
}

// read answers from the node's own copy, and may leave commands for the log.
func (r *Replica) read(request *session.Request) (session.Result, error) {
	if request.ReadTime == 0 {
		now, err := r.ReadTime(request.Local, request.Deadline)
		if err != nil {
			return session.Result{}, err
		}
		request.ReadTime = now
	}
	query := fsm.Query{
		Ops: request.Ops, Now: request.ReadTime, Linearizable: !request.Local,
		Seed: rand.Uint64(), Client: request.Client, Out: request.Client.Replies(),
	}
	answered, stop, err := r.Machine.Read(&query)
	if query.Removal != nil {
		// Once the removal is applied, log time has passed ReadTime and the read is certain, unless a new leader's
		// clock is behind. Only then does the read itself have to go through the log.
		removal := cluster.Proposal{Payload: fsm.AppendPayload(nil, query.Removal...)}
		if r.Cluster.Propose(&removal, request.Deadline) != nil {
			return session.Result{Answered: answered}, session.ErrDown
		}
		if answered > 0 {
			return session.Result{Answered: answered}, nil
		}
		answered, stop, err = r.Machine.Read(&query)
	}
	result := session.Result{Answered: answered}
	switch {
	case err != nil:
		r.readFailed(err)
		return result, session.ErrPanicked
	case stop == fsm.Loading && request.Local:
		return result, session.ErrLoading
	case stop != fsm.Answered && stop != fsm.Elsewhere:
		request.ThroughLog = true
	}
	return result, nil
}

// ReadTime returns the cluster time at which to read. Unless the read is local, it first
// waits until this node has applied all that was acknowledged, or fails with session.ErrDown.
func (r *Replica) ReadTime(local bool, deadline time.Time) (keyspace.Millis, error) {
	if local {
		return keyspace.Millis(r.Cluster.Now()), nil
	}
	now, err := r.Cluster.Barrier(deadline)
	if err != nil {
		return 0, session.ErrDown
	}
	return keyspace.Millis(now), nil
}

const (
	// keptPayloadBytes is the largest buffer that a connection keeps for its next proposal.
	keptPayloadBytes = 64 << 10
	// pooledPayloadBytes holds a full batch of ordinary commands.
	pooledPayloadBytes = 512 << 10
)

// largePayloads has the buffers between those sizes. Bulk writers would otherwise make garbage of one for each batch.
var largePayloads sync.Pool

// proposals knows the client behind each of this node's proposals in flight, so
// that the goroutine that applies one can hand the replies back.
type proposals struct {
	mu      sync.Mutex
	waiting map[*cluster.Proposal]receiver
}

// receiver has at most one of its fields.
type receiver struct {
	client session.Client
	relay  fsm.Relay
}

// open encodes a request into the proposal, which the caller closes once Propose has returned.
func (ps *proposals) open(p *cluster.Proposal, request *session.Request) {
	if request.Growth > max(cap(p.Payload), keptPayloadBytes/2) {
		if buffer, ok := largePayloads.Get().(*[]byte); ok {
			p.Payload = *buffer
		}
	}
	p.Payload, p.Work = fsm.AppendPayload(p.Payload[:0], request.Ops...), len(request.Ops)
	p.Queued = request.Queued
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.waiting[p] = receiver{client: request.Client}
}

// receiver returns who waits for the proposal's replies, if anyone does.
func (ps *proposals) receiver(p *cluster.Proposal) receiver {
	if p == nil {
		return receiver{}
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.waiting[p]
}

func (ps *proposals) close(p *cluster.Proposal) {
	ps.mu.Lock()
	delete(ps.waiting, p)
	ps.mu.Unlock()
	if cap(p.Payload) <= keptPayloadBytes {
		return
	}
	if cap(p.Payload) <= pooledPayloadBytes {
		largePayloads.Put(new(p.Payload))
	}
	p.Payload = nil
}

// available is the machine's Available, which judges by log time. A Timed wait needs the clock.
func (r *Replica) available(db int, w *fsm.Wait, key []byte) int {
	if w.Timed && r.Machine.ReadyAt(keyspace.Millis(r.Cluster.Now()), db, w, key) {
		return 1
	}
	return r.Machine.Available(db, w, key)
}
