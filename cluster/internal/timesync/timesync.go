// Package timesync keeps cluster time the same on every node, and close to the voters' wall clocks.
//
//	each second:  leader --its cluster time--> every member, which follows it
//	              leader <--wall clocks------- the voters; it steers to where a majority agree
//
// It promises that no minority of wrong wall clocks moves cluster time. It assumes that monotonic clocks run at about
// the same rate. Package clock has the arithmetic.
//
// The leader's goroutine for the term calls Settle, then Steer. A follower's clock is moved by the peer port's
// goroutines. They share only the clock.Clock, which has its own lock.
package timesync

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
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
}

// Config is what a Syncer is built from.
type Config struct {
	Consensus Consensus
	Net       *peer.Net
	Clock     *clock.Clock
	// Wall reads this node's wall clock.
	Wall func() time.Time
	Log  *slog.Logger
}

// Syncer moves one node's clock.Clock.
type Syncer struct {
	cfg    Config
	skewed atomic.Bool // whether the log last called this node's clock wrong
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

// Settle chooses the time at which a term starts. It fails if the term ends first.
func (s *Syncer) Settle(t *consensus.Term) bool {
	// A clock that has been running since an earlier term needs nobody's help.
	for !s.cfg.Clock.Read().Set {
		samples, quorum := s.poll(t)
		if len(samples) >= quorum {
			s.cfg.Clock.Correct(clock.Opening(samples, quorum))
		} else if !wait.Sleep(t.Ctx, consensus.RetryPause) {
			return false
		}
	}
	return true
}

// Steer spreads cluster time and moves it to where the voters' clocks agree, until the term ends.
func (s *Syncer) Steer(t *consensus.Term) {
	agreeing := true
	for ok := true; ok; ok = wait.Sleep(t.Ctx, Interval) {
		samples, quorum := s.poll(t)
		if len(samples) < quorum || t.Ctx.Err() != nil {
			continue
		}
		offset, agreed := clock.Agreed(samples, quorum)
		if agreed {
			s.cfg.Clock.Correct(offset)
		} else if agreeing {
			s.cfg.Log.Warn("no majority of the voters' clocks agree: cluster time runs on uncorrected")
		}
		agreeing = agreed
		s.reportSkew()
	}
}

// poll tells every member the time and returns the clocks of the voters that answer.
func (s *Syncer) poll(t *consensus.Term) (samples []clock.Sample, quorum int) {
	members := s.cfg.Consensus.Members()
	answers := make(chan *clock.Sample, len(members))
	voters := 0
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
	quorum = consensus.Quorum(voters)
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
			return samples, quorum
		}
	}
	return samples, quorum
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
	reply, err := conn.Call(t.Ctx, peer.CallTimeout, peer.OpClock, encodePoll(t.Number, before))
	after := own.Now()
	fields := format.NewReader(reply)
	wall, carried, set := int64(fields.Uint()), int64(fields.Uint()), fields.Uint() != 0
	if err != nil || fields.Err() != nil || after-before.Now > clock.Tolerance {
		return nil
	}
	sample := &clock.Sample{
		Wall: clock.Offset(wall, before.Now, after), Cluster: clock.Offset(carried, before.Now, after), Set: set,
	}
	// Only a round trip tells a clock that is ahead from a message that was slow.
	if set && sample.Cluster > 0 {
		before.Ahead += sample.Cluster
		go func() {
			// If this is lost, the next poll repeats it.
			_, _ = s.cfg.Net.Call(t.Ctx, id, peer.CallTimeout, peer.OpClock, encodePoll(t.Number, before))
		}()
	}
	return sample
}

func encodePoll(term uint64, leader clock.Reading) []byte {
	return format.AppendUints(nil, term, format.Flag(leader.Set), uint64(leader.Now), uint64(leader.Ahead))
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
		s.reportSkew()
	}
	own := s.cfg.Clock.Read()
	return format.AppendUints(nil, uint64(s.cfg.Wall().UnixMicro()), uint64(own.Now), format.Flag(own.Set)), nil
}
