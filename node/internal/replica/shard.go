package replica

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

// Sharding is how a replica reaches the parts of the node that deal with other shards. Each field is set before Start,
// or left nil.
type Sharding struct {
	// Placed is called under the state's lock when the shard's standing changes.
	Placed func(*shard.Standing)
	// Posted is called after an entry that has put records of a feed in an outbox. It must not block.
	Posted func()
	// Witness takes the replies to routed writes that another member has proposed.
	Witness fsm.Relay
	// Serve answers the nodes of other shards, once the replica has started.
	Serve func(msg []byte) ([]byte, error)
	// Lead runs beside the leader's other duties, until ctx ends with the term.
	Lead func(ctx context.Context, term *cluster.Term)
}

// Shard is the name of the node's shard.
func (r *Replica) Shard() string { return cmp.Or(r.config.Shard, shard.Main) }

func (r *Replica) placed(standing *shard.Standing) {
	r.events.Backlog.Keep(!standing.IsMain() || len(standing.Map.Shards) > 1)
	if r.Sharding.Placed != nil {
		r.Sharding.Placed(standing)
	}
	if standing.Name == r.Shard() && standing.Admitted() {
		r.admit()
	}
}

func (r *Replica) isAdmitted() bool {
	if r.config.Shard == "" {
		return true
	}
	select {
	case <-r.admitted:
		return true
	default:
		return false
	}
}

// leadOp is the part of a leader's opening that tells the state which shard and group it is.
func (r *Replica) leadOp() fsm.Op {
	self := shard.Introduction{Name: r.Shard(), Group: r.Cluster.Status().ClusterID}
	return fsm.ShardOp(&shard.Order{Kind: shard.Lead, Shard: self}, nil)
}

// notePosted follows each entry.
func (r *Replica) notePosted() {
	if posted := r.Machine.Stats().Posted.Load(); posted != r.posted && r.Sharding.Posted != nil {
		r.posted = posted
		r.Sharding.Posted()
	}
}

// ProposeRouted is a runner's Run for a payload from fsm.AppendRouted. The relay gets the replies, unless another
// member has proposed the batch first.
func (r *Replica) ProposeRouted(p *cluster.Proposal, relay fsm.Relay, growth int, deadline time.Time) error {
	r.yieldToSnapshots()
	if growth > 0 {
		if !r.Reclaimer.Admit(growth, deadline) {
			return session.ErrOutOfMemory
		}
		defer r.Reclaimer.Release(growth)
	}
	r.proposals.setRelay(p, relay)
	defer r.proposals.setRelay(p, nil)
	return r.propose(p, deadline, true)
}

func (ps *proposals) setRelay(p *cluster.Proposal, relay fsm.Relay) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if relay == nil {
		delete(ps.waiting, p)
	} else {
		ps.waiting[p] = receiver{relay: relay}
	}
}

func (r *Replica) serveShard(msg []byte) ([]byte, error) {
	select {
	case <-r.started:
		if r.Cluster != nil && r.Sharding.Serve != nil {
			return r.Sharding.Serve(msg)
		}
	default:
	}
	return nil, errors.New("the node is starting")
}
