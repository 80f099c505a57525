// Package timesync keeps cluster time the same on every node, and close to the voters' wall clocks.
//
//	each second:  leader --its cluster time--> every member, which follows it
//	              leader <--wall clocks------- the voters; it steers to where a majority agree
//
// It promises that no minority of wrong wall clocks makes a deadline pass early, even at a cold start. It assumes that
// monotonic clocks run at about the same rate. Package clock has the arithmetic.
//
// The leader's goroutine for the term calls Settle, then Steer. A follower's clock is moved by the peer port's
// goroutines. They share two atomic flags and the clock.Clock, which has its own lock.
package timesync

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// Interval separates the leader's polls.
	Interval = time.Second
	// A node says so when its wall clock is further than this from cluster time.
	skewWarning = time.Second
	// stragglerWait is how long a poll that has a quorum waits for the other voters.
	stragglerWait = 50 * time.Millisecond
)

// Consensus is what keeping time needs of Raft.
type Consensus interface {
	ID() string
	CurrentTerm() uint64
	Members() []consensus.Member
	LastStamp() int64
}

// Config is what a Syncer is built from.
type Config struct {
	Consensus Consensus
	Net       *peer.Net
	Clock     *clock.Clock
	// Wall reads this node's wall clock.
	Wall func() time.Time
	Log  *slog.Logger
	// HasDeadlines reports whether the applied state holds anything that a step of the clock would cut short.
	HasDeadlines func() bool
	// Quiesce calls do while no entry is between being stamped and being applied.
	Quiesce func(t *consensus.Term, do func())
}

// Syncer moves one node's clock.Clock.
type Syncer struct {
	cfg    Config
	skewed atomic.Bool // whether the log last called this node's clock wrong
	// confirmed is set once cluster time is known to have kept up with a majority of the wall clocks. Until then it
	// may rest on a guess.
	confirmed atomic.Bool
}

// New registers the handler for the leader's polls.
func New(cfg Config) *Syncer {
	s := &Syncer{cfg: cfg}
	cfg.Net.Handle(peer.OpClock, s.serveClock)
	return s
}

// Skew is how far this node's wall clock is ahead of cluster time.
func (s *Syncer) Skew() time.Duration {
	before, wall := s.cfg.Clock.Now(), s.cfg.Wall().UnixMicro()
	return time.Duration(clock.Offset(wall, before, s.cfg.Clock.Now())) * time.Microsecond
}

// reportSkew logs when this node's wall clock goes wrong, and when it is right again.
func (s *Syncer) reportSkew() {
	skew := s.Skew().Round(time.Millisecond)
	wrong := skew.Abs() > skewWarning
	was := s.skewed.Swap(wrong)
	switch {
	case wrong && !was:
		s.cfg.Log.Warn("this node's clock is off cluster time, by which keys expire", "skew", skew)
	case was && !wrong:
		s.cfg.Log.Info("this node's clock agrees with cluster time again")
	}
}

// poll tells every member the time and returns the clocks of those of the voters that answer.
func (s *Syncer) poll(t *consensus.Term) (samples []clock.Sample, voters int) {
	members := s.cfg.Consensus.Members()
	answers := make(chan *clock.Sample, len(members))
	for _, m := range members {
		if m.Voter {
			voters++
		}
		go func() {
			sample := s.sample(t, m.ID)
			if m.Voter {
				answers <- sample
			}
		}()
	}
	quorum := consensus.Quorum(voters)
	var enough <-chan time.Time
	for range voters {
		select {
		case sample := <-answers:
			if sample == nil {
				continue
			}
			samples = append(samples, *sample)
			if len(samples) == quorum {
				enough = time.After(stragglerWait)
			}
		case <-enough:
			return samples, voters
		}
	}
	return samples, voters
}

// sample returns nil if the member does not answer promptly.
func (s *Syncer) sample(t *consensus.Term, id string) *clock.Sample {
	own := s.cfg.Clock
	if id == s.cfg.Consensus.ID() {
		before, wall := own.Read(), s.cfg.Wall().UnixMicro()
		return &clock.Sample{Wall: clock.Offset(wall, before.Now, own.Now()), Set: before.Set}
	}
	conn, err := s.cfg.Net.Acquire(t.Ctx, id)
	if err != nil {
		return nil
	}
	defer conn.Release()
	before := own.Read()
	reply, err := conn.Call(t.Ctx, peer.CallTimeout, peer.OpClock, s.encodePoll(t.Number, before))
	after := own.Now()
	fields := format.NewReader(reply)
	wall, carried, set := int64(fields.Uint()), int64(fields.Uint()), fields.Uint() != 0
	if err != nil || fields.Err() != nil || after-before.Now > clock.Tolerance {
		return nil
	}
	// A build of level 1 leaves this field out.
	if fields.More() && fields.Uint() != 0 {
		s.confirmed.Store(true)
	}
	sample := &clock.Sample{
		Wall: clock.Offset(wall, before.Now, after), Cluster: clock.Offset(carried, before.Now, after), Set: set,
	}
	// Only a round trip tells a clock that is ahead from a message that was slow.
	if set && sample.Cluster > 0 {
		before.Ahead += sample.Cluster
		go func() {
			// If this is lost, the next poll repeats it.
			_, _ = s.cfg.Net.Call(t.Ctx, id, peer.CallTimeout, peer.OpClock, s.encodePoll(t.Number, before))
		}()
	}
	return sample
}

func (s *Syncer) encodePoll(term uint64, leader clock.Reading) []byte {
	set, confirmed := format.Flag(leader.Set), format.Flag(s.confirmed.Load())
	return format.AppendUints(nil, term, set, uint64(leader.Now), uint64(leader.Ahead), confirmed)
}

func (s *Syncer) serveClock(call peer.Request) ([]byte, error) {
	fields := format.NewReader(call.Body)
	term := fields.Uint()
	leader := clock.Reading{Set: fields.Uint() != 0, Now: int64(fields.Uint()), Ahead: int64(fields.Uint())}
	if err := fields.Err(); err != nil {
		return nil, err
	}
	if leader.Set && term >= s.cfg.Consensus.CurrentTerm() {
		s.cfg.Clock.Follow(leader)
		// A leader of level 1 leaves this field out, and always goes by the majority.
		if !fields.More() || fields.Uint() != 0 {
			s.confirmed.Store(true)
		}
		s.reportSkew()
	}
	own := s.cfg.Clock.Read()
	set, confirmed := format.Flag(own.Set), format.Flag(s.confirmed.Load())
	return format.AppendUints(nil, uint64(s.cfg.Wall().UnixMicro()), uint64(own.Now), set, confirmed), nil
}
