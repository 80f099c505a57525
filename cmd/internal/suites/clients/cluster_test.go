//go:build integration

package clients

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// tags are in the four quarters of the slots. With two shards, main has the first two and b the others.
// The third shard takes the second and the last.
var tags = []string{"b", "c", "d", "a"}

// stepKeys returns the counters that one step of a client raises. So a step needs every shard.
func stepKeys(client, step string) (keys []string) {
	for _, tag := range tags {
		keys = append(keys, fmt.Sprintf("{%s}%s:%s", tag, client, step))
	}
	return keys
}

// clusterSite is a site whose own node and witness are in main.
type clusterSite struct {
	*site
	shards *harness.Sharded
	// counters raise stepKeys. tools check the cluster in their own ways, and may object to one that is changing.
	counters, tools map[string]work
	pauses          int
}

// All the cluster clients share one cluster, through a move and then a failover.
func TestClusterClients(t *testing.T) {
	cli, benchmark := harness.Require(t, "redis-cli"), harness.Require(t, "redis-benchmark")
	requireClient(t, python, "-c", "import redis.cluster")
	s := newClusterSite(t)
	var seeds []string
	for _, n := range s.shards.Main.Nodes {
		seeds = append(seeds, n.ClusterAddr)
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: seeds, ReadTimeout: 30 * time.Second})
	t.Cleanup(func() { _ = client.Close() })
	s.counters = map[string]work{
		"go-redis":  s.paced(goRedisStep(client)),
		"rueidis":   s.paced(s.rueidisStep(seeds)),
		"redis-py":  s.start("redis-py", python, append([]string{"cluster.py"}, tags...)...),
		"redis-cli": s.paced(s.redisCLIStep(cli)),
	}
	s.tools = map[string]work{
		"--cluster check": s.tool(cli, []string{"--cluster", "check", s.own.ClusterAddr},
			"All nodes agree about slots configuration", "All 16384 slots covered"),
		"redis-benchmark": s.tool(benchmark,
			[]string{"--cluster", "-h", "127.0.0.1", "-p", s.clusterPort, "-q", "-c", "6", "-n", "60", "-t", "set,get"},
			"SET: ", "GET: "),
	}
	s.advanceAll()
	for _, w := range s.tools {
		s.wantNoFailure(w)
	}

	_, err := s.shards.Prepare("c", 1)
	must(t, errors.Join(err, s.shards.OpenClusterPorts()))
	must(t, s.shards.Start())
	must(t, s.shards.Order("REBALANCE"))
	s.advanceAll()
	s.pauseAll()
	for name, w := range s.counters {
		s.wantNoFailure(w)
		s.wantCounts(name, func(count int) bool { return count == 1 })
	}
	s.checkEveryPrimary(client)
	s.resume()

	leader, err := s.shards.Shards["b"].Leader()
	must(t, err)
	s.advanceAll()
	leader.Kill()
	s.advanceAll()
	s.pauseAll()
	for name, w := range s.counters {
		// A client may send a write again, when the leader dies before it has answered.
		s.wantCounts(name, func(count int) bool { return count >= 1 })
		t.Logf("%s: %d steps succeeded, and %d failed", name, len(w.lines("ok ")), len(w.lines("failed ")))
	}
}

func newClusterSite(t *testing.T) *clusterSite {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	shards, err := lab.Shards(3, []string{"b"}, "--request-timeout", "25000")
	must(t, err)
	must(t, shards.OpenClusterPorts())
	must(t, shards.Start())
	must(t, shards.Order("REBALANCE"))
	must(t, shards.WaitLinked())
	s := &site{T: t, lab: lab, own: shards.Main.Nodes[0], witness: shards.Main.Nodes[1]}
	_, s.clusterPort, err = net.SplitHostPort(s.own.ClusterAddr)
	must(t, err)
	must(t, os.CopyFS(lab.Dir(), os.DirFS("testdata")))
	must(t, os.WriteFile(s.path("example.py"), []byte(s.example("redis-py in cluster mode")), 0o600))
	return &clusterSite{site: s, shards: shards}
}

// advanceAll waits for steps that begin after the call.
func (s *clusterSite) advanceAll() {
	s.Helper()
	for _, w := range s.counters {
		s.advance(w, stepsPerPhase)
	}
	for _, w := range s.tools {
		s.advance(w, 2)
	}
}

func (s *clusterSite) pauseAll() {
	s.Helper()
	must(s.T, os.WriteFile(s.path("pause"), nil, 0o600))
	s.pauses++
	for _, works := range []map[string]work{s.counters, s.tools} {
		for _, w := range works {
			s.await(w, "paused", s.pauses)
		}
	}
}

// wantCounts reads, through an ordinary port, the counters of each step that a client says has succeeded.
func (s *clusterSite) wantCounts(client string, right func(count int) bool) {
	s.Helper()
	var keys []string
	for _, step := range s.counters[client].lines("ok ") {
		keys = append(keys, stepKeys(client, step)...)
	}
	values, err := s.witness.Client().MGet(s.Context(), keys...).Result()
	must(s.T, err)
	for i, value := range values {
		if count, _ := strconv.Atoi(fmt.Sprint(value)); !right(count) {
			s.Fatalf("%s is %v", keys[i], value)
		}
	}
}

// checkEveryPrimary runs commands that a cluster client sends to all shards.
func (s *clusterSite) checkEveryPrimary(client *redis.ClusterClient) {
	s.Helper()
	ctx := s.Context()
	want, err := s.witness.Client().DBSize(ctx).Result()
	must(s.T, err)
	if got, err := client.DBSize(ctx).Result(); got != want {
		s.Errorf("the primaries have %d keys (error: %v), want %d", got, err, want)
	}
	const library = "#!lua name=shop\nredis.register_function('one', function() return 1 end)"
	must(s.T, client.FunctionLoad(ctx, library).Err())
	for _, key := range stepKeys("function", "") {
		must(s.T, client.FCall(ctx, "one", []string{key}).Err())
	}
	must(s.T, client.FunctionDelete(ctx, "shop").Err())
}

func (s *clusterSite) paced(step func(ctx context.Context, n int) error) work {
	return s.repeat(func(ctx context.Context, n int) error {
		time.Sleep(4 * stepPause)
		return step(ctx, n)
	})
}

func (s *clusterSite) tool(program string, args []string, want ...string) work {
	return s.repeat(func(ctx context.Context, _ int) error {
		time.Sleep(40 * stepPause)
		_, err := runTool(ctx, program, args, "", want...)
		return err
	})
}

// goRedisStep takes turns with single commands, a pipeline and transactions. Each follows MOVED in its own way.
func goRedisStep(client *redis.ClusterClient) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		pipeline := client.Pipeline()
		var err error
		for _, key := range stepKeys("go-redis", strconv.Itoa(n)) {
			switch n % 3 {
			case 0:
				err = client.Incr(ctx, key).Err()
			case 1:
				pipeline.Incr(ctx, key)
			default:
				_, err = client.TxPipelined(ctx, func(tx redis.Pipeliner) error { return tx.Incr(ctx, key).Err() })
			}
			if err != nil {
				return err
			}
		}
		_, err = pipeline.Exec(ctx)
		return err
	}
}

func (s *clusterSite) rueidisStep(seeds []string) func(context.Context, int) error {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: seeds})
	must(s.T, err)
	s.Cleanup(client.Close)
	if client.Mode() != rueidis.ClientModeCluster {
		s.Fatalf("rueidis is in the mode %s", client.Mode())
	}
	return func(ctx context.Context, n int) (err error) {
		var commands rueidis.Commands
		for _, key := range stepKeys("rueidis", strconv.Itoa(n)) {
			commands = append(commands, client.B().Incr().Key(key).Build())
		}
		for _, reply := range client.DoMulti(ctx, commands...) {
			err = errors.Join(err, reply.Error())
		}
		return err
	}
}

var countLine = regexp.MustCompile(`(?m)^\d+$`)

func (s *clusterSite) redisCLIStep(cli string) func(context.Context, int) error {
	args := []string{"-c", "-h", "127.0.0.1", "-p", s.clusterPort}
	return func(ctx context.Context, n int) error {
		input := "INCR " + strings.Join(stepKeys("redis-cli", strconv.Itoa(n)), "\nINCR ") + "\n"
		out, err := runTool(ctx, cli, args, input, "Redirected to slot")
		if err == nil && len(countLine.FindAllString(out, -1)) != len(tags) {
			return fmt.Errorf("want %d counts in:\n%s", len(tags), out)
		}
		return err
	}
}
