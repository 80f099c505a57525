package node_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/node"
)

func leaderFirst(t *testing.T, nodes []*node.Node) []*node.Node {
	t.Helper()
	leader := -1
	eventually(t, "a leader at level 2", func() bool {
		leader = slices.IndexFunc(nodes, func(n *node.Node) bool {
			return n.Replica().Cluster.Status().State == "leader" && n.Replica().Level() >= 2
		})
		return leader >= 0
	})
	return slices.Concat(nodes[leader:], nodes[:leader])
}

// setsDuring counts the SETs that one node answers while another runs a pipeline.
func setsDuring(t *testing.T, pipeline []string, busy, other *node.Node) (sets int) {
	// The table of tracked keys shows, without the state's lock, that the pipeline has begun.
	table := &busy.Replica().Events().Tracking
	eventually(t, "no client track keys", func() bool { return table.Len() == 0 })
	greedy, writer := dial(t, busy.Addr()), dial(t, other.Addr())
	greedy.expect("CLIENT TRACKING ON", "OK")
	greedy.send(slices.Concat([]string{"GET begun"}, pipeline)...)
	var ended atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		defer ended.Store(true)
		for range 1 + len(pipeline) {
			if _, err := fsmtest.ReadReply(greedy.in); err != nil {
				t.Error("the pipeline was not answered:", err)
				return
			}
		}
	})
	defer func() {
		reading.Wait()
		must(t, greedy.Close())
	}()
	eventually(t, "the pipeline begin", func() bool {
		keys, _ := table.Size()
		return keys > 0
	})
	for ; !ended.Load(); sets++ {
		writer.expect("SET n 1", "OK")
	}
	return sets
}

// If the leader ran a pipeline as one step, the first SET would be answered only at its end.
func TestWritesGetInBetweenTheCommandsOfAPipeline(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(t, startThree(t))
	setup := dial(t, nodes[0].Addr())
	setup.expect(`EVAL "for i = 1, 200 do redis.call('set', ('a'):rep(1000) .. i, i) end" 0`, "(nil)")
	setup.expect("CONFIG SET script-work-limit 30000000", "OK")
	const spin = ` "while true do end" 0`
	keys := "KEYS *" + strings.Repeat("a", 30) + "nomatch*"
	for name, costly := range map[string][]string{
		"scripts":                             {"EVAL" + spin},
		"read-only scripts":                   {"EVAL_RO" + spin},
		"KEYS":                                {keys},
		"transactions":                        {"MULTI", "EVAL" + spin, "EXEC"},
		"read-only transactions":              {"MULTI", "EVAL_RO" + spin, "EXEC"},
		"scripts among writes":                {"SET k v", "EVAL_RO" + spin},
		"KEYS among writes":                   {"SET k v", keys},
		"read-only transactions among writes": {"SET k v", "MULTI", "EVAL_RO" + spin, "EXEC"},
	} {
		t.Run(name, func(t *testing.T) {
			const enough = 5
			// The short pipeline saves time, unless the machine is so busy that it ends too soon to tell.
			for _, length := range []int{6, 80} {
				if setsDuring(t, slices.Repeat(costly, length), nodes[0], nodes[1]) >= enough {
					return
				}
			}
			t.Errorf("fewer than %d SETs were answered during 80 of them", enough)
		})
	}
}

func TestDeferredWritesAreAppliedOnceAndInOrder(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(t, startThree(t))
	c := dial(t, nodes[1].Addr())
	c.expect("CONFIG SET script-work-limit 30000000", "OK")
	before := nodes[1].Replica().CommitLatency.Counts().Total
	const rounds = 4
	round := []string{`EVAL "redis.call('incr', 'n') while true do end" 0`, "PING", "MULTI", "INCR n", "GET n", "EXEC"}
	c.send(append(slices.Repeat(round, rounds), "RPUSH q last", "BLPOP q 0")...)
	for i := 1; i <= rounds; i++ {
		if got := c.read(); !strings.HasPrefix(got, "(error) ERR ") {
			t.Fatalf("the endless script got %s", got)
		}
		got := []string{c.read(), c.read(), c.read(), c.read(), c.read()}
		if want := fmt.Sprintf(`[PONG OK QUEUED QUEUED [%d, "%[1]d"]]`, 2*i); fmt.Sprint(got) != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
	if got := c.read() + " " + c.read(); got != `(integer) 1 ["q", "last"]` {
		t.Errorf("the pipeline ended with %s", got)
	}
	if proposals := nodes[1].Replica().CommitLatency.Counts().Total - before; proposals <= rounds {
		t.Errorf("%d scripts that each use up a share took %d proposals", rounds, proposals)
	}
	dial(t, nodes[2].Addr()).expect("GET n", fmt.Sprintf(`"%d"`, 2*rounds))
}
