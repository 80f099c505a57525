//go:build integration

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// patientClient leaves all timing out to the node, and never sends a command twice.
func patientClient(t *testing.T, n *harness.Node) *redis.Client {
	options := n.Options()
	options.ReadTimeout, options.WriteTimeout, options.MaxRetries = 3*time.Minute, 3*time.Minute, -1
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// undisturbed runs a heavy request while small reads and writes go through every node. None of them may fail, and
// the term may not change.
func undisturbed(t *testing.T, c trio, heavy func() error) {
	t.Helper()
	term := infoInt(t, c.leader, "raft_term")
	running, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	for _, n := range c.Nodes {
		client := patientClient(t, n)
		for _, command := range [][]any{{"INCR", "small"}, {"EXISTS", "small"}} {
			others.Go(func() {
				for tick := time.Tick(20 * time.Millisecond); running.Err() == nil; <-tick {
					if err := client.Do(t.Context(), command...).Err(); err != nil {
						t.Errorf("%s on %s, beside the heavy request: %v", command[0], n.Name, err)
						return
					}
				}
			})
		}
	}
	err := heavy()
	stop()
	others.Wait()
	must(t, err)
	for _, n := range c.Nodes {
		must(t, n.Client().Incr(t.Context(), "small").Err())
		if now := infoInt(t, n, "raft_term"); now != term {
			t.Fatalf("there was an election: %s went from term %d to %d", n.Name, term, now)
		}
	}
}

func TestLargeRequestsSucceedWithNoElection(t *testing.T) {
	// Not parallel: the three nodes are load enough for two cores.
	cluster, err := harness.ForTest(t, binary).StartCluster(3)
	must(t, err)
	leader, err := cluster.Leader()
	must(t, err)
	c := trio{Cluster: cluster, leader: leader, follower: cluster.Others(leader)[0]}
	ctx, client := t.Context(), patientClient(t, c.follower)

	t.Run("SET of 60 MB", func(t *testing.T) {
		value := strings.Repeat("x", 60<<20)
		for _, n := range []*harness.Node{c.follower, c.leader} {
			undisturbed(t, c, func() error { return patientClient(t, n).Set(ctx, "large", value, 0).Err() })
			must(t, is(client.StrLen(ctx, "large"), int64(len(value))))
		}
		must(t, is(client.Del(ctx, "large"), 1))
	})

	t.Run("MULTI of a million INCRs", func(t *testing.T) {
		const count = 1_000_000
		tx := client.TxPipeline()
		for range count {
			tx.Incr(ctx, "counter")
		}
		undisturbed(t, c, func() error {
			_, err := tx.Exec(ctx)
			return err
		})
		must(t, is(client.Get(ctx, "counter"), fmt.Sprint(count)))
	})

	t.Run("ZUNIONSTORE of 2M members", func(t *testing.T) {
		const each, step = 1_000_000, 10_000
		members := make([]redis.Z, step)
		for first := 0; first < 2*each; first += step {
			for i := range members {
				members[i] = redis.Z{Score: float64(first + i), Member: first + i}
			}
			must(t, is(client.ZAdd(ctx, fmt.Sprint("half", first/each), members...), step))
		}
		undisturbed(t, c, func() error {
			return is(client.ZUnionStore(ctx, "union", &redis.ZStore{Keys: []string{"half0", "half1"}}), 2*each)
		})
	})
}
