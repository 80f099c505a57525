package replica

import (
	"context"
	"encoding/binary"
	"time"
)

// reportEvery is how often a node that is not ready says how far it has come.
const reportEvery = 5 * time.Second

// reportProgress logs the node's way from its start until it serves.
func (r *Replica) reportProgress(ctx context.Context) {
	began := time.Now()
	for pause := time.Second; ctx.Err() == nil; pause = reportEvery {
		waiting, cancel := context.WithTimeout(ctx, pause)
		ready := r.AwaitCatchUp(waiting)
		cancel()
		switch s := r.Cluster.Status(); {
		case ready:
			r.log.Info("ready", "applied_index", s.AppliedIndex, "took", time.Since(began).Round(time.Millisecond))
			return
		case ctx.Err() != nil, s.ClusterID == "": // the cluster says what it waits for to form
		case s.LeaderID == "":
			r.log.Info("not ready: waiting for a leader", "applied_index", s.AppliedIndex)
		default:
			r.log.Info("not ready: catching up", "applied_index", s.AppliedIndex, "leader_index", r.leaderIndex(ctx))
		}
	}
}

// leaderIndex is how far there is to go. A node that is being sent a snapshot does not know that itself.
func (r *Replica) leaderIndex(ctx context.Context) uint64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s := r.Cluster.Status()
	if answer, err := r.Ask(ctx, s.LeaderID, topicProgress, nil); err == nil && len(answer) >= 8 {
		return max(binary.BigEndian.Uint64(answer), s.CommitIndex)
	}
	return s.CommitIndex
}
