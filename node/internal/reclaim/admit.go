package reclaim

import (
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// gate holds back this node's writers while eviction catches up.
//
// Eviction starts only above maxmemory and takes a commit, so writers are let
// in until the data is a margin past the limit. A node cannot see the others'
// writes in flight, so each keeps its own to an equal share of a second margin.
// The data therefore stays within two margins, unless one batch is larger.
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

func margin(limit int64) int64 { return limit / 64 }

func (g *gate) share(limit int64) int64 { return max(margin(limit)/max(g.members.Load(), 1), 1) }

// BatchBytes is the growth at which a batch should take no more commands, if the
// data is to stay near maxmemory. It is zero if there is no limit.
func (k *Reclaimer) BatchBytes() int {
	limit := k.settings().MaxMemory
	if limit == 0 {
		return 0
	}
	return int(max(k.gate.share(limit)/2, 1))
}

// Admit comes before proposing a batch that may add about n bytes. It waits
// while the data is too far over maxmemory and eviction can bring it back, and
// returns false if the deadline passes first. Release follows each true.
func (k *Reclaimer) Admit(n int, deadline time.Time) bool {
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
func (k *Reclaimer) Release(n int) {
	k.gate.inFlight.Add(-int64(n))
	if k.gate.waiting.Load() {
		k.gate.changed.raise()
	}
}

func (k *Reclaimer) hasRoom(s *setting.Values, n int64) (ok bool) {
	policy, evicts := policies[s.Policy]
	if s.MaxMemory == 0 || !evicts {
		return true
	}
	inFlight := k.gate.inFlight.Load()
	fits := inFlight+n <= k.gate.share(s.MaxMemory)
	k.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		over := keys.Used() - s.MaxMemory
		// A batch larger than the share goes alone, once there is nothing to wait for.
		ok = fits && over <= margin(s.MaxMemory) || over <= 0 && inFlight == 0
		if ok || over <= 0 {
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
