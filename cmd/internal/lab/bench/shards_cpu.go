package bench

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	mostShards                = 3
	clusterPort, ordinaryPort = "cluster port", "ordinary port"
	leaderRole, followerRole  = "leader", "follower"
	idleShards                = "Idle, each node"
)

// costedCommands are without their keys. The SETs come first so that the GETs find theirs.
var costedCommands = [][]string{{"SET", smallValue}, {"GET"}}

func costOf(command []string, port, role string) string {
	return fmt.Sprintf("%s, %s, %s", command[0], port, role)
}

func withShards(work string, n int) string { return fmt.Sprintf("%s, shards: %d", work, n) }

func init() {
	s := suite{
		name: "scaling",
		about: "A node's CPU time, divided by the operations on its shard's keys, " +
			"with one to three shards of three nodes. " +
			"Each leader gets pipelines of 16 from 16 connections: on the cluster port with that shard's keys, " +
			"and on the ordinary port with any.",
	}
	addRows := func(work, unit string) {
		s.rows = append(s.rows, row{work: withShards(work, 1), unit: unit, figure: withShards(work, 1)})
		for n := 2; n <= mostShards; n++ {
			s.rows = append(s.rows, row{withShards(work, n), unit, withShards(work, n), withShards(work, 1), target{}})
		}
	}
	for _, command := range costedCommands {
		for _, port := range []string{clusterPort, ordinaryPort} {
			addRows(costOf(command, port, leaderRole), "µs")
			addRows(costOf(command, port, followerRole), "µs")
		}
	}
	addRows(idleShards, "% of a core")
	for n := 1; n <= mostShards; n++ {
		s.trials = append(s.trials, trial{withShards("Mayfly", n), func(r *run) error { return r.costWithShards(n) }})
	}
	register(s)
}

// roles are the nodes of all shards.
type roles struct{ leaders, followers []*harness.Server }

func rolesOf(s *harness.Sharded) (all roles, err error) {
	for _, c := range s.Shards {
		nodes, err := leaderFirst(c)
		if err != nil {
			return all, err
		}
		all.leaders, all.followers = append(all.leaders, nodes[0]), append(all.followers, nodes[1:]...)
	}
	return all, nil
}

// cpuDuring returns the seconds that the leaders have used between them, and the followers.
func (all roles) cpuDuring(work func() error) (leaders, followers float64, err error) {
	read := func(servers []*harness.Server) float64 {
		seconds, failure := cpuSeconds(servers)
		err = errors.Join(err, failure)
		return seconds
	}
	leaders, followers = read(all.leaders), read(all.followers)
	err = errors.Join(err, work())
	leaders, followers = read(all.leaders)-leaders, read(all.followers)-followers
	return leaders, followers, err
}

func (r *run) costWithShards(n int) error {
	s, err := r.startEvenShards(n)
	if err != nil {
		return err
	}
	all, err := rolesOf(s)
	if err != nil {
		return err
	}
	direct, err := r.primariesOf(s.Main.Nodes[0].ClusterAddr)
	if err != nil {
		return err
	}
	var keys []uint64
	for _, o := range direct {
		keys = slices.Concat(keys, o.keys)
	}
	var routed []outlet
	for _, leader := range all.leaders {
		routed = append(routed, outlet{leader.Addr, keys})
	}
	err = r.idleCost(all)
	for _, command := range costedCommands {
		err = errors.Join(err, r.cost(all, command, clusterPort, direct), r.cost(all, command, ordinaryPort, routed))
	}
	return err
}

func (r *run) cost(all roles, command []string, port string, outlets []outlet) error {
	var ops float64
	leaders, followers, err := all.cpuDuring(func() (err error) {
		ops, err = r.driveEach(outlets, 1500*time.Millisecond, command)
		return err
	})
	n := len(all.leaders)
	r.record(withShards(costOf(command, port, leaderRole), n), 1e6*leaders/ops)
	r.record(withShards(costOf(command, port, followerRole), n), 1e6*followers/ops/float64(len(all.followers)/n))
	return err
}

// idleCost is that of heartbeats, gossip and the links between shards.
func (r *run) idleCost(all roles) error {
	start := time.Now()
	leaders, followers, err := all.cpuDuring(func() error {
		return sleepUntil(r.ctx, start.Add(time.Duration(min(r.scale, 1)*float64(2*time.Second))))
	})
	nodes := float64(len(all.leaders) + len(all.followers))
	r.record(withShards(idleShards, len(all.leaders)), 100*(leaders+followers)/nodes/time.Since(start).Seconds())
	return err
}
