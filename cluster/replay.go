package cluster

import (
	"context"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// Replay brings an empty state machine, of a build with the given level, to the state that the node would have
// after Run. It changes none of the node's data. It does not refuse a node that has diverged: see the Salvage.
func (r Recovery) Replay(ctx context.Context, level uint32, sm StateMachine) (Salvage, error) {
	var failure error
	applier := apply.New(ctx, apply.Config{
		Level: level, Dir: r.Dir, Machine: sm, Writer: bystander{}, Replay: bystander{}, Progress: apply.NewProgress(),
		Clock: clock.New(0, func() time.Duration { return 0 }), Log: slog.New(slog.DiscardHandler),
		Healthy: func() bool { return false }, Upgraded: func() {},
		Fatal: func(err error) { failure = err }, Failed: func() bool { return failure != nil },
	})
	return describe(store.Read(store.Recovery(r), applier.Restore, func(entry *raft.Log) error {
		committed := consensus.Committed{Index: entry.Index, Term: entry.Term, Data: entry.Data}
		if entry.Type == raft.LogConfiguration {
			committed.Members = consensus.MembersOf(raft.DecodeConfiguration(entry.Data))
		} else if entry.Type != raft.LogCommand {
			return nil
		}
		_ = applier.Apply(committed) // that is for the entry's proposer; what stops a node goes to Fatal
		if failure != nil {
			return failure
		}
		return ctx.Err()
	}))
}

// bystander stands in for the parts of a running node. It has proposed nothing, and records nothing.
type bystander struct{}

func (bystander) Claim(uint64) *write.Batch            { return nil }
func (bystander) Finish(*write.Batch, error)           {}
func (bystander) Overtake(func(seq, seen uint64) bool) {}
func (bystander) Begin(uint64) bool                    { return false }
func (bystander) End(uint64)                           {}
