package timesync

import (
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// coldStartWait is how long a leader whose voters' clocks disagree waits for the voters that are missing.
	coldStartWait = 5 * time.Second
	// harmlessStep, in microseconds, is a step that any clock may take: it is within the error of a poll.
	harmlessStep = 5_000
	// slewStep, in microseconds, is how far each poll moves a clock that may not step. That is 500 parts in a
	// million, the rate at which NTP corrects any machine's clock.
	slewStep = 500
)

// Settle chooses the time at which a term starts. It fails if the term ends first.
func (s *Syncer) Settle(t *consensus.Term) bool {
	own := s.cfg.Clock
	own.AtLeast(s.cfg.Consensus.LastStamp() * 1000)
	began := time.Now()
	// A clock that has been running since an earlier term needs nobody's help.
	for !own.Read().Set {
		samples, voters := s.poll(t)
		if quorum := consensus.Quorum(voters); len(samples) >= quorum {
			offset, guessed := clock.Opening(samples, quorum, own.LogTime()-own.Now())
			if !guessed || len(samples) == voters || time.Since(began) > coldStartWait {
				own.Correct(offset)
				// Time that a voter has carried is as good as that voter said.
				if !guessed && !slices.ContainsFunc(samples, func(voter clock.Sample) bool { return voter.Set }) {
					s.confirmed.Store(true)
				}
				break
			}
		}
		if !wait.Sleep(t.Ctx, consensus.RetryPause) {
			return false
		}
	}
	return true
}

// Steer spreads cluster time and moves it to where the voters' clocks agree, until the term ends.
func (s *Syncer) Steer(t *consensus.Term) {
	agreeing, following := true, true
	for ok := true; ok; ok = wait.Sleep(t.Ctx, Interval) {
		samples, voters := s.poll(t)
		quorum := consensus.Quorum(voters)
		if len(samples) < quorum || t.Ctx.Err() != nil {
			continue
		}
		offset, agreed := clock.Agreed(samples, quorum)
		followed := !agreed || s.moveBy(t, offset)
		switch {
		case agreeing && !agreed:
			s.cfg.Log.Warn("no majority of the voters' clocks agree: cluster time runs on uncorrected")
		case following && !followed:
			s.cfg.Log.Warn("cluster time started from a slow clock: it catches up once no key has a deadline, "+
				"or when all nodes are stopped and started", "behind", time.Duration(offset)*time.Microsecond)
		}
		agreeing, following = agreed, followed
		s.reportSkew()
	}
}

// moveBy takes cluster time to where a majority's clocks agree, and reports whether it could.
//
// If cluster time has kept up with a majority before, then their clocks have moved, and it follows them. Otherwise it
// started from a guess that was too low. Every TTL set since then counts from that guess and would be cut short by a
// step, so the step waits for a moment when nothing has a deadline.
func (s *Syncer) moveBy(t *consensus.Term, offset int64) (moved bool) {
	move := func() {
		s.cfg.Clock.Correct(offset)
		s.confirmed.Store(true)
		moved = true
	}
	switch {
	case s.confirmed.Load() || offset <= harmlessStep || faults.Bug("cold-clock"):
		move()
	case !s.cfg.HasDeadlines():
		s.cfg.Quiesce(t, func() {
			if !s.cfg.HasDeadlines() {
				move()
			}
		})
	}
	if !moved {
		s.cfg.Clock.Correct(slewStep)
	}
	return moved
}
