// Package shards looks after a shard's place in the cluster. On a leader it runs four duties, which end with the term
// and keep nothing that the next leader needs:
//
//	checkIn   tells main who the shard is, and logs main's map and shared state
//	move      copies slots to another shard, when the map says so
//	sweep     drops the keys that a move has left behind
//	forward   sends the records of feeds to the shards that have their streams
//
// On every node it serves the operator's MAYFLY SHARDS, and on main the other shards' check-ins. While main is the
// only shard, the duties sleep. docs/design/sharding.md explains the whole.
package shards

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
	"github.com/mayfly/mayfly/node/internal/session"
)

// Service is one node's part.
type Service struct {
	router   *route.Router
	sessions *session.Server
	log      *slog.Logger
	// posted is raised when an outbox has new records.
	posted chan struct{}
	// started is closed once the router has.
	started <-chan struct{}
	// afterStep, if set, is called after each step of a move.
	afterStep func(Step)
}

// Options describe the node.
type Options struct {
	Logger *slog.Logger
	// Started is closed once the router has started.
	Started <-chan struct{}
	// AfterStep, if set, is called by the source's leader after each step of a move, so that a test can strike there.
	AfterStep func(Step)
}

// Register joins the service to a router and a server that have not started.
func Register(router *route.Router, sessions *session.Server, o Options) *Service {
	s := &Service{
		router: router, sessions: sessions, log: o.Logger, posted: make(chan struct{}, 1),
		started: o.Started, afterStep: o.AfterStep,
	}
	router.Sharding.Lead = s.lead
	router.Sharding.Posted = func() {
		select {
		case s.posted <- struct{}{}:
		default:
		}
	}
	router.Handle(replica.TopicCheckIn, s.serveCheckIn)
	router.Handle(replica.TopicCrossSlot, s.serveCrossSlot)
	sessions.Add(command.Server, s.commands())
	return s
}

// leader is what the duties of one term share.
type leader struct {
	*Service
	ctx  context.Context
	term *cluster.Term
}

func (s *Service) lead(ctx context.Context, term *cluster.Term) {
	select {
	case <-s.started:
	case <-ctx.Done():
		return
	}
	l := &leader{s, ctx, term}
	var duties sync.WaitGroup
	duties.Go(func() { l.repeat(nil, (&checker{leader: l}).checkIn) })
	duties.Go(func() { l.repeat(nil, (&mover{leader: l}).move) })
	duties.Go(func() { l.repeat(nil, l.sweep) })
	duties.Go(func() { l.repeat(s.posted, l.forward) })
	duties.Wait()
}

// lookEvery is how often a duty looks for work that nothing has announced, or tries again after a failure.
const lookEvery = 250 * time.Millisecond

// repeat runs a duty whenever there is news, and at once if it says that it has more to do.
func (l *leader) repeat(wake <-chan struct{}, duty func() (more bool)) {
	tick := time.NewTimer(lookEvery)
	defer tick.Stop()
	for l.ctx.Err() == nil {
		changed := l.router.Changed()
		if l.standing().Map.Epoch == 0 && l.standing().IsMain() {
			tick.Stop()
		} else if duty() {
			continue
		} else {
			tick.Reset(lookEvery)
		}
		select {
		case <-changed:
		case <-wake:
		case <-tick.C:
		case <-l.ctx.Done():
		}
	}
}

func (s *Service) standing() *shard.Standing { return s.router.Machine.Standing() }

// commit logs an order in this term, and waits until it is applied.
func (l *leader) commit(order *shard.Order, data []byte) error {
	return l.term.Propose(fsm.AppendPayload(nil, fsm.ShardOp(order, data)))
}

// tellMain logs an order that changes the map.
func (s *Service) tellMain(order *shard.Order) error {
	_, err := s.router.Send(shard.Main, fsm.ShardOp(order, nil), 0)
	return err
}

// rest waits, and reports whether the term goes on.
func (l *leader) rest(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-l.ctx.Done():
	}
	return l.ctx.Err() == nil
}

// sweep also turns away a move that the map has passed, whose source could not reach this shard to say so.
func (l *leader) sweep() (more bool) {
	own := l.standing()
	in, now := own.Incoming, own.Map.Moving()
	if in != nil && own.Map.Epoch > in.ID && (now == nil || now.ID != in.ID) {
		return l.commit(&shard.Order{Kind: shard.Refuse, Move: *in}, nil) == nil
	}
	return !own.Leftover.Empty() && l.commit(&shard.Order{Kind: shard.Sweep}, nil) == nil
}
