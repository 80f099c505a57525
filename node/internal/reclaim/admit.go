package reclaim

import (
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// throttle holds back this node's writers while eviction catches up.
//
// Eviction starts only above maxmemory and takes a commit, so writers are let
// in until the data is a margin past the limit. A node cannot see the others'
// writes in flight, so each keeps its own to an equal share of a second margin.
// The data therefore stays within two margins, unless one batch is larger.
type throttle struct {
	// inFlight is the bytes admitted and not yet released.
	inFlight atomic.Int64
	members  atomic.Int64
	// turn is held by the writer at the head of the queue, so that small batches
	// cannot starve a large one. Only that writer waits for changed.
	turn    chan struct{}
	waiting atomic.Bool
	changed wait.Signal
}

func margin(limit int64) int64 { return limit / 64 }

func (t *throttle) share(limit int64) int64 { return max(margin(limit)/max(t.members.Load(), 1), 1) }

// BatchBytes is the growth at which a batch should take no more commands, if the
// data is to stay near maxmemory. It is zero if there is no limit.
func (r *Reclaimer) BatchBytes() int {
	limit := r.settings().MaxMemory
	if limit == 0 {
		return 0
	}
	return int(max(r.throttle.share(limit)/2, 1))
}

// Admit comes before proposing a batch that may add about n bytes. It waits
// while the data is too far over maxmemory and eviction can bring it back, and
// returns false if the deadline passes first. Release follows each true.
func (r *Reclaimer) Admit(n int, deadline time.Time) bool {
	t := &r.throttle
	if r.settings().MaxMemory == 0 {
		t.inFlight.Add(int64(n))
		return true
	}
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	select {
	case t.turn <- struct{}{}:
	case <-timeout.C:
		return false
	}
	t.waiting.Store(true)
	defer func() {
		t.waiting.Store(false)
		<-t.turn
	}()
	for slowed := false; !r.hasRoom(r.settings(), int64(n)); slowed = true {
		if !slowed {
			r.stats.slowed()
		}
		select {
		case <-t.changed:
		case <-timeout.C:
			return false
		}
	}
	t.inFlight.Add(int64(n))
	return true
}

// Release follows the end of an admitted batch.
func (r *Reclaimer) Release(n int) {
	r.throttle.inFlight.Add(-int64(n))
	if r.throttle.waiting.Load() {
		r.throttle.changed.Raise()
	}
}

func (r *Reclaimer) hasRoom(s *setting.Values, n int64) (ok bool) {
	policy, evicts := policies[s.Policy]
	if s.MaxMemory == 0 || !evicts {
		return true
	}
	inFlight := r.throttle.inFlight.Load()
	fits := inFlight+n <= r.throttle.share(s.MaxMemory)
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		over := keys.Used() - s.MaxMemory
		// A batch larger than the share goes alone, once there is nothing to wait for.
		ok = fits && over <= margin(s.MaxMemory) || over <= 0 && inFlight == 0
		if ok || over <= 0 {
			return
		}
		// With nothing to evict, the state machine refuses the write itself.
		ok = true
		for db := range keys.Extent() {
			ok = ok && policy.Candidates(keys.DB(db)) == 0
		}
	})
	return ok
}
