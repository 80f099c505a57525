package shards

import (
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
	"github.com/mayfly/mayfly/fsm/shard"
)

// seal stops serving the slots. Its leader learns from the standing whether it has.
func (s *step) seal() error {
	move, claim := s.order.Move, &s.next.Claim
	if s.next.Outgoing != nil || s.next.Verdict.Move >= move.ID || !claim.Served.Contains(move.Slots) || s.Lock.Held {
		return nil
	}
	if feeds.Owes(s.State, &move.Slots) {
		return nil // the target's records would overtake them, since it would have both the keys and the stream
	}
	s.next.Outgoing = &move
	*claim = shard.Claim{
		Version: shard.SettledVersion(move.ID) - 1, Served: claim.Served.Without(move.Slots), Sealed: move.Slots,
	}
	s.stand()
	s.dismissClients()
	return nil
}

// dismissClients ends what clients have built on keys that are no longer served: their watches fail, their caches
// are flushed, and their blocked commands are sent again.
func (s *step) dismissClients() {
	tx.EndWatches(s.State, func(db int, key []byte) bool { return !s.Serves(db, key) })
	for db := range s.next.Databases.All() {
		s.Observer.Replaced(db)
	}
}

// settle follows the target's verdict: the slots are given up, or served again.
func (s *step) settle() error {
	move, verdict, claim := s.order.Move, s.order.Verdict, &s.next.Claim
	sealed := s.next.Outgoing != nil && s.next.Outgoing.ID == move.ID
	switch {
	case sealed && verdict.Owned:
		s.leave(move.Slots)
		for db, n := range verdict.Keys {
			s.Parked[uint8(db)] += n
		}
	case sealed:
		s.resume(&move.Slots)
		claim.Served = claim.Served.With(move.Slots)
	case s.next.Verdict.Move >= move.ID:
		return nil
	}
	if sealed {
		s.next.Outgoing, claim.Sealed, claim.Version = nil, shard.Set{}, shard.SettledVersion(move.ID)
	}
	s.next.Verdict = verdict
	s.stand()
	return nil
}
