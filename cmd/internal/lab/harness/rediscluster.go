package harness

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/shard"
)

// redisReplicas makes a shard of Redis as many processes as one of Mayfly.
const redisReplicas = 2

// StartRedisCluster starts a Redis Cluster in which each primary has two replicas, and returns the primaries once all
// nodes agree. The first few primaries, as many as owners says, have equal ranges of slots, and the rest none.
func (l *Lab) StartRedisCluster(primaries, owners int, flags ...string) ([]*Server, error) {
	all, err := l.startRedisClusterNodes(primaries*(1+redisReplicas), flags)
	if err != nil {
		return nil, err
	}
	for i, s := range all[:owners] {
		first, last := i*shard.Slots/owners, (i+1)*shard.Slots/owners-1
		if _, err := s.ask("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return nil, err
		}
	}
	replicas := all[primaries:]
	for i, s := range replicas {
		if err := s.replicate(all[i%primaries]); err != nil {
			return nil, err
		}
	}
	for _, s := range all {
		if err := s.waitRedisCluster(len(replicas)); err != nil {
			return nil, err
		}
	}
	for _, s := range replicas {
		if err := s.WaitInfo("master_link_status", "up"); err != nil {
			return nil, err
		}
	}
	return all[:primaries], nil
}

// startRedisClusterNodes introduces each node to all before it, which is quicker than gossip.
func (l *Lab) startRedisClusterNodes(n int, flags []string) (all []*Server, err error) {
	for i := range n {
		port, err := l.Ports(1)
		if err != nil {
			return nil, err
		}
		bus := strconv.Itoa(port)
		s, err := l.StartRedis("redis"+strconv.Itoa(i+1), append([]string{
			"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-allow-replica-migration", "no",
		}, flags...)...)
		if err != nil {
			return nil, err
		}
		// Nodes with equal epochs would take a while to settle on different ones.
		_, err = s.ask("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		for _, earlier := range all {
			_, failure := earlier.ask("CLUSTER", "MEET", "127.0.0.1", s.Port(), bus)
			err = errors.Join(err, failure)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (s *Server) replicate(primary *Server) error {
	id, err := primary.ask("CLUSTER", "MYID")
	if err != nil {
		return err
	}
	return s.poll(func() error {
		_, err := s.ask("CLUSTER", "REPLICATE", id) // it fails until the two have met
		return err
	})
}

func (s *Server) waitRedisCluster(replicas int) error {
	return s.poll(func() error {
		info, err := s.ask("CLUSTER", "INFO")
		if err != nil {
			return err
		}
		nodes, err := s.ask("CLUSTER", "NODES")
		if err == nil && (ParseInfo(info)["cluster_state"] != "ok" || strings.Count(nodes, "slave ") != replicas) {
			return fmt.Errorf("%s has not settled:\n%s", s.Name, nodes)
		}
		return err
	})
}
