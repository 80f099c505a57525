//go:build integration

package importer_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// countOn adds to counters all over the slots until it is stopped. A write that is lost or repeated shows in them.
func countOn(t *testing.T, c redis.Cmdable) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 0; ; n++ {
			key := fmt.Sprint("count", n%40)
			if err := errors.Join(c.Incr(ctx, key).Err(), c.Expire(ctx, key, time.Hour).Err()); err != nil {
				t.Errorf("the load: %v", err)
			}
			select {
			case <-stopping:
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// startImport gives each run a name, and so an output, of its own.
func startImport(t *testing.T, lab *harness.Lab, from, to, awaited string, flags ...string) *harness.Process {
	t.Helper()
	args := append([]string{"import", "--from", "redis://" + from, "--addr", to, "--verify"}, flags...)
	p := lab.Mayfly("import-"+rand.Text()[:6], args...)
	check(t, p.Start())
	check(t, p.WaitOutput(awaited))
	return p
}

func cutOverVerified(t *testing.T, p *harness.Process, want string) {
	t.Helper()
	check(t, errors.Join(p.Signal(syscall.SIGINT), p.Wait()))
	if !strings.Contains(p.Output(), want) {
		t.Fatalf("want %q in:\n%s", want, p.Output())
	}
}

func TestFollowIntoShards(t *testing.T) {
	lab := newLab(t)
	source, s := lab.MustStartRedis(t, "redis-server", "source"), startShards(t, lab, []string{"b", "c"})
	b, from := s.Shards["b"].Nodes[0], source.Client()
	fill(t, source)
	stop := countOn(t, from)
	p := startImport(t, lab, source.Addr, b.Addr, "to cut over")
	for _, n := range s.Nodes() {
		check(t, n.WaitInfo("import_in_progress", "1"))
	}
	if err := s.Order("DRAIN", "c"); err == nil || !strings.Contains(err.Error(), "an import into the shard c") {
		t.Errorf("a drain gave %v", err)
	}

	// The importer dies with a step that one shard has missed.
	c := s.Shards["c"].Nodes[0]
	c.Kill()
	check(t, p.WaitOutput("trying again"))
	p.Kill()
	check(t, s.Start())
	p = startImport(t, lab, source.Addr, b.Addr, "resuming at offset")
	check(t, errors.Join(from.MSet(ctx, "a", 1, "b", 2, "c", 3, "d", 4).Err(), from.Del(ctx, "a", "b", "list1").Err()))
	stop()
	cutOverVerified(t, p, "verified")
	requireEqual(t, "imported", contents(t, lab, source), contents(t, lab, b.Server))

	p = startImport(t, lab, source.Addr, b.Addr, "to cut over", "--replace")
	check(t, from.FlushDB(ctx).Err())
	check(t, b.WaitInfo("db0", ""))
	check(t, errors.Join(from.Set(ctx, "a", 1, 0).Err(), from.Rename(ctx, "a", "b").Err()))
	check(t, p.WaitOutput("its keys are on several shards"))
}

// startRedisCluster starts three masters, and a replica of the first.
func startRedisCluster(t *testing.T, lab *harness.Lab) (nodes []*harness.Server) {
	for i := range 4 {
		bus, err := lab.Ports(1)
		check(t, err)
		n := lab.MustStartRedis(t, "redis-server", fmt.Sprint("redis", i), "--cluster-enabled", "yes",
			"--cluster-port", strconv.Itoa(bus), "--cluster-node-timeout", "3000")
		nodes = append(nodes, n)
		if i < 3 {
			check(t, n.Client().ClusterAddSlotsRange(ctx, i*16384/3, (i+1)*16384/3-1).Err())
		}
		check(t, nodes[0].Client().Do(ctx, "cluster", "meet", "127.0.0.1", n.Port(), bus).Err())
	}
	check(t, harness.Poll(func() error { return nodes[3].Client().ClusterReplicate(ctx, nodeID(nodes[0])).Err() }))
	check(t, nodes[3].WaitInfo("master_link_status", "up"))
	for _, n := range nodes {
		check(t, harness.Poll(func() error {
			c := n.Client()
			if !strings.Contains(c.ClusterInfo(ctx).Val(), "cluster_state:ok") ||
				!strings.Contains(c.ClusterNodes(ctx).Val(), "slave") {
				return errors.New("the cluster has not formed")
			}
			return nil
		}))
	}
	return nodes
}

func nodeID(s *harness.Server) string { return s.Client().ClusterMyID(ctx).Val() }

func TestFollowARedisCluster(t *testing.T) {
	lab := newLab(t)
	nodes, b := startRedisCluster(t, lab), startShards(t, lab, []string{"b"}).Shards["b"].Nodes[0]
	from := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{nodes[1].Addr}})
	defer func() { _ = from.Close() }()
	for i := range 200 {
		check(t, from.Set(ctx, fmt.Sprint("key", i), i, time.Hour).Err())
	}
	stop := countOn(t, from)
	p := startImport(t, lab, nodes[1].Addr, b.Addr, "master 1 of 3: following")
	check(t, errors.Join(p.WaitOutput("master 2 of 3: following"), p.WaitOutput("master 3 of 3: following")))
	for _, master := range nodes[:3] {
		const library = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
		check(t, master.Client().FunctionLoad(ctx, library).Err())
	}
	p.Kill()
	p = startImport(t, lab, nodes[1].Addr, b.Addr, "master 3 of 3: resuming")
	check(t, nodes[3].Client().ClusterFailover(ctx).Err())
	check(t, p.WaitOutput("the Redis Cluster has moved the source from "+nodes[0].Addr))
	stop()
	if strings.Contains(p.Output(), "copying every key again") {
		t.Errorf("the import did not go on from where it was:\n%s", p.Output())
	}
	cutOverVerified(t, p, "verified 240 keys and 1 function library")

	t.Log("a flush of one master, and a slot that is half moved")
	p = startImport(t, lab, nodes[1].Addr, b.Addr, "master 2 of 3: loaded", "--replace")
	check(t, nodes[1].Client().FlushAll(ctx).Err())
	check(t, p.WaitOutput("copying every key again: a master has been flushed"))
	check(t, nodes[1].Client().Do(ctx, "cluster", "setslot", 6000, "migrating", nodeID(nodes[2])).Err())
	check(t, p.WaitOutput("the Redis Cluster is moving slots"))
	check(t, nodes[1].Client().Do(ctx, "cluster", "setslot", 6000, "stable").Err())
	p = startImport(t, lab, nodes[1].Addr, b.Addr, "master 1 of 3: loaded")
	cutOverVerified(t, p, fmt.Sprintf("verified %d keys", from.DBSize(ctx).Val()))

	check(t, b.Client().Del(ctx, nodes[2].Client().RandomKey(ctx).Val()).Err())
	mayfly(t, 1, "differ in 1 of", "verify", "--addr", b.Addr, "--with", "redis://"+nodes[1].Addr)
}
