package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/shard"
)

// Sharded is a cluster of several shards, each of which is a Cluster.
type Sharded struct {
	Main *Cluster
	// Shards has every shard by its name, main included.
	Shards map[string]*Cluster
}

// Sharded makes the cluster the main of a sharded one, which has no other shard yet.
func (c *Cluster) Sharded() *Sharded {
	return &Sharded{Main: c, Shards: map[string]*Cluster{shard.Main: c}}
}

// Shards prepares main and the named shards, each with size nodes and the given flags, without starting them.
func (l *Lab) Shards(size int, names []string, flags ...string) (*Sharded, error) {
	main, err := l.Cluster(size, flags...)
	if err != nil {
		return nil, err
	}
	s := main.Sharded()
	for _, name := range names {
		if _, err := s.Prepare(name, size, flags...); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// StartShards is Shards and then Start. Main has every slot until Order("REBALANCE").
func (l *Lab) StartShards(size int, names []string, flags ...string) (*Sharded, error) {
	s, err := l.Shards(size, names, flags...)
	if err != nil {
		return nil, err
	}
	return s, s.Start()
}

// Prepare adds a shard, for the next Start. The nodes of the shard b are b1, b2 and so on.
func (s *Sharded) Prepare(name string, size int, flags ...string) (*Cluster, error) {
	c, err := s.Main.lab.cluster(name, size, slices.Concat(flags, []string{"--shard", name, s.Main.joinFlag()}))
	if err == nil {
		s.Shards[name] = c
	}
	return c, err
}

// Nodes returns the nodes of main, and then those of the other shards in order of name.
func (s *Sharded) Nodes() []*Node {
	nodes := slices.Clone(s.Main.Nodes)
	for _, name := range slices.Sorted(maps.Keys(s.Shards)) {
		if name != shard.Main {
			nodes = append(nodes, s.Shards[name].Nodes...)
		}
	}
	return nodes
}

// OpenClusterPorts has each node speak Redis Cluster from its next start.
func (s *Sharded) OpenClusterPorts() error {
	for _, n := range s.Nodes() {
		if n.ClusterAddr != "" {
			continue
		}
		port, err := n.lab.Ports(1)
		if err != nil {
			return err
		}
		n.ClusterAddr = Loopback(port)
		n.Args = append(n.Args, "--cluster-listen", n.ClusterAddr)
	}
	return nil
}

// Start starts the nodes that are not running, and waits until each is a ready voter that reaches every shard.
func (s *Sharded) Start() error {
	for _, n := range s.Nodes() {
		if n.Running() {
			continue
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	for _, c := range s.Shards {
		if err := c.startVoters(); err != nil {
			return err
		}
	}
	return s.WaitLinked()
}

// WaitLinked waits until every running node finds every shard up.
func (s *Sharded) WaitLinked() error {
	return Poll(func() error {
		for _, n := range s.Nodes() {
			if !n.Running() {
				continue
			}
			overview, err := n.Overview()
			if err != nil {
				return err
			}
			up := slices.DeleteFunc(overview.Shards, func(s shard.Summary) bool { return !s.Up })
			if len(up) != len(s.Shards) {
				return fmt.Errorf("%s reaches %d of %d shards", n.Name, len(up), len(s.Shards))
			}
		}
		return nil
	})
}

// Overview returns the shards as the node sees them.
func (n *Node) Overview() (shard.Overview, error) {
	var overview shard.Overview
	text, err := n.ask("MAYFLY", "SHARDS")
	if err == nil {
		err = json.Unmarshal([]byte(text), &overview)
	}
	return overview, err
}

// Begin gives an order of MAYFLY SHARDS, such as "DRAIN", "b", and does not wait for its moves.
func (s *Sharded) Begin(order ...string) error {
	leader, err := s.Main.Leader()
	if err == nil {
		_, err = leader.ask(append([]string{"MAYFLY", "SHARDS"}, order...)...)
	}
	return err
}

// WaitMoved waits until no move is left. It fails if the plan was given up.
func (s *Sharded) WaitMoved() error {
	var overview shard.Overview
	err := Poll(func() error {
		leader, err := s.Main.Leader()
		if err == nil {
			overview, err = leader.Overview()
		}
		if err == nil && overview.Map.Moving() != nil {
			return fmt.Errorf("%d moves are left", len(overview.Map.Plan))
		}
		return err
	})
	if err == nil && overview.Map.Failure != "" {
		return errors.New("the moves were given up: " + overview.Map.Failure)
	}
	return err
}

// Order is Begin and then WaitMoved.
func (s *Sharded) Order(order ...string) error {
	if err := s.Begin(order...); err != nil {
		return err
	}
	return s.WaitMoved()
}
