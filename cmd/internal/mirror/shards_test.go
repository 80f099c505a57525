package mirror_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// spreadLoad writes all over the slots until it is stopped: counters, deletions, and lists that travel as edits.
func spreadLoad(t *testing.T, s *harness.Server) (stop func()) {
	c, stopping, stopped := s.Client(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 0; ; n++ {
			_, err := c.Pipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, fmt.Sprint("count", n%97))
				p.RPush(ctx, fmt.Sprint("log", n%13), fmt.Sprintf("%01000d", n))
				p.Set(ctx, fmt.Sprint("passing", n), n, time.Hour)
				p.Del(ctx, fmt.Sprint("passing", n-30))
				return nil
			})
			if err != nil {
				t.Errorf("the load: %v", err)
			}
			select {
			case <-stopping:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func awaitSize(t *testing.T, s *harness.Server, want int64) {
	t.Helper()
	c := s.Client()
	check(t, harness.Poll(func() error {
		if got, err := c.DBSize(ctx).Result(); got != want {
			return fmt.Errorf("%s has %d keys (%v), want %d", s.Name, got, err, want)
		}
		return nil
	}))
}

func TestMirrorFollowsAClusterAsItGrowsAndShrinks(t *testing.T) {
	lab := harness.ForTest(t, binary)
	one, err := lab.StartCluster(1, "--request-timeout", "30000")
	check(t, err)
	s, main, target := one.Sharded(), one.Nodes[0].Server, lab.MustStartNode(t, "target").Server
	seed(t, main)
	p := startMirror(t, lab, "--addr "+main.Addr+" --to redis://"+target.Addr)
	stop := spreadLoad(t, main)
	for _, name := range []string{"b", "c"} {
		_, err := s.Prepare(name, 1)
		check(t, err)
	}
	check(t, s.Start())
	check(t, s.Order("REBALANCE"))
	awaitOutput(t, p, "following the shard c too", 1)
	check(t, s.Order("DRAIN", "b"))
	awaitOutput(t, p, "the shard b has no slots left", 1)
	check(t, s.Order("DRAIN", "main"))
	stop()
	cutOver(t, p)
	mayfly(t, 0, "verify --addr "+s.Shards["b"].Nodes[0].Addr+" --with redis://"+target.Addr, "verified 3,1")
}

func TestMirrorOfShardsOutlastsFlushesRestartsAndAShardThatIsDown(t *testing.T) {
	lab := harness.ForTest(t, binary)
	s, err := lab.StartShards(1, []string{"b"})
	check(t, err)
	check(t, s.Order("REBALANCE"))
	main, b, target := s.Main.Nodes[0].Server, s.Shards["b"].Nodes[0], lab.MustStartNode(t, "target").Server
	mayfly(t, 1, "mirror --addr "+target.Addr+" --to redis://"+main.Addr, "a Mayfly that has several shards")
	// Main has the slots of b and c, and the other shard those of a and d.
	do(t, main, "mset a 1 b 2 c 3 d 4\nselect 3\nset whole 1")
	args := "--addr " + b.Addr + " --to redis://" + target.Addr
	p := startMirror(t, lab, args)
	awaitSize(t, target, 4)
	do(t, main, "flushdb\nmset a 5 b 6\nswapdb 3 4")
	awaitSize(t, target, 2)

	t.Log("main's changes go on while the other shard is down, and that is swept when it is back")
	b.Kill()
	do(t, main, "set c 7")
	awaitSize(t, target, 3)
	check(t, s.Start())
	do(t, main, "set d 8")
	awaitSize(t, target, 4)
	check(t, harness.Poll(func() error {
		for _, n := range s.Nodes() {
			note, err := n.Client().Do(ctx, "mirror", "keep", target.Addr).Text()
			if note == "" || strings.HasSuffix(note, " 0") {
				return errors.Join(err, fmt.Errorf("%s has the note %q", n.Name, note))
			}
		}
		return nil
	}))

	t.Log("slots move while the mirror is stopped")
	p.Kill()
	earlier := p.Output()
	do(t, main, "del a")
	check(t, s.Order("DRAIN", "b"))
	check(t, p.Start())
	awaitOutput(t, p, "the keys of 8,192 slots", 1+strings.Count(earlier, "the keys of 8,192 slots"))
	awaitSize(t, target, 3)
	cutOver(t, p)
	if out := strings.TrimPrefix(p.Output(), earlier); strings.Contains(out, "copying every key") {
		t.Errorf("want only the slots that moved copied again:\n%s", out)
	}
}
