package bench

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// The figures of a distance are its label and one of these.
const (
	onLeader, onFollower = " on the leader", " through a follower"

	loneLatency = ": a lone SET"
	busyRate    = ": SET, pipeline 16,"
	// loneCeiling is the rate if each pipeline took as long as a lone SET. More entries in flight could not pass it.
	loneCeiling = ": 50 pipelines in the time of a lone SET"
)

func init() {
	s := suite{
		name:  "distance",
		about: "Messages between nodes pass through a relay that holds them up. Clients are beside their node.",
	}
	for _, oneWay := range []time.Duration{time.Millisecond, 10 * time.Millisecond} {
		label := fmt.Sprintf("%v each way", oneWay)
		s.trials = append(s.trials, trial{label, func(r *run) error { return r.atDistance(label, oneWay) }})
		for _, where := range []string{onLeader, onFollower} {
			lone, rate := label+loneLatency+where, label+busyRate+where
			s.rows = append(s.rows,
				row{lone, "ms", lone, "", target{}},
				row{rate, "ops/s", rate, label + loneCeiling + where, target{}})
		}
	}
	register(s)
}

func (r *run) atDistance(label string, oneWay time.Duration) error {
	c, unplug, err := faults.Distant(r.lab, oneWay)
	if err != nil {
		return err
	}
	defer unplug()
	if err := c.Start(); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		if err := n.WaitInfo("raft_voters", strconv.Itoa(len(c.Nodes))); err != nil {
			return err
		}
	}
	nodes, err := leaderFirst(c)
	if err != nil {
		return err
	}
	return errors.Join(r.loneAndBusy(label, onLeader, nodes[0]), r.loneAndBusy(label, onFollower, nodes[1]))
}

func (r *run) loneAndBusy(label, where string, s *harness.Server) error {
	const depth = 16
	lone, busy := sets(1), sets(depth)
	lone.clients = 1
	alone, err := r.drive(lone, s)
	if err != nil {
		return err
	}
	r.record(label+loneLatency+where, 1000/alone.perSecond)
	r.record(label+loneCeiling+where, alone.perSecond*float64(busy.clients*depth))
	return r.throughput(label+busyRate+where, busy, s)
}
