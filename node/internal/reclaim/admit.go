package reclaim

import (
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// gate holds back this node's writers while eviction catches up.
//
// Eviction starts only above maxmemory and takes a commit, so writers may run a
// margin past the limit. A node sees only its own writes in flight, and so takes
// an equal share of the room that is left.
type gate struct {
	// inFlight is the bytes admitted and not yet released.
	inFlight atomic.Int64
	members  atomic.Int64
	// turn is held by the writer at the head of the queue, so that small batches
	// cannot starve a large one. Only that writer waits for changed.
	turn    chan struct{}
	waiting atomic.Bool
	changed signal
}

func margin(limit int64) int64 { return limit / 32 }

// BatchBytes is the most that one batch of several commands should add, if the
// data is to stay near maxmemory. It is zero if there is no limit.
func (k *Keeper) BatchBytes() int {
	limit := k.settings().MaxMemory
	if limit == 0 {
		return 0
	}
	return int(max(margin(limit)/max(k.gate.members.Load(), 1), 1))
}

// Admit comes before proposing a batch that may add about n bytes. It waits
// while the data is too far over maxmemory and eviction can bring it back, and
// returns false if the deadline passes first. Release follows each true.
func (k *Keeper) Admit(n int, deadline time.Time) bool {
	g := &k.gate
	if k.settings().MaxMemory == 0 {
		g.inFlight.Add(int64(n))
		return true
	}
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	select {
	case g.turn <- struct{}{}:
	case <-timeout.C:
		return false
	}
	g.waiting.Store(true)
	defer func() {
		g.waiting.Store(false)
		<-g.turn
	}()
	for slowed := false; !k.hasRoom(k.settings(), int64(n)); slowed = true {
		if !slowed {
			k.stats.slowed()
		}
		select {
		case <-g.changed:
		case <-timeout.C:
			return false
		}
	}
	g.inFlight.Add(int64(n))
	return true
}

// Release follows the end of an admitted batch.
func (k *Keeper) Release(n int) {
	k.gate.inFlight.Add(-int64(n))
	if k.gate.waiting.Load() {
		k.gate.changed.raise()
	}
}

func (k *Keeper) hasRoom(s *setting.Values, n int64) (ok bool) {
	policy, evicts := policies[s.Policy]
	if s.MaxMemory == 0 || !evicts {
		return true
	}
	inFlight, members := k.gate.inFlight.Load(), max(k.gate.members.Load(), 1)
	k.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		over := keys.Used() - s.MaxMemory
		// A batch larger than the margin goes alone, once there is nothing to wait for.
		if ok = over+members*(inFlight+n) <= margin(s.MaxMemory) || over <= 0 && inFlight == 0; ok || over <= 0 {
			return
		}
		// With nothing to evict, the state machine refuses the write itself.
		ok = true
		for db := range keyspace.Databases {
			ok = ok && policy.Candidates(keys.DB(db)) == 0
		}
	})
	return ok
}
