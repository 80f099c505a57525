package importer_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// startShards starts main and the named shards, of one node each, with the slots spread evenly.
func startShards(t *testing.T, lab *harness.Lab, names []string, flags ...string) *harness.Sharded {
	t.Helper()
	s, err := lab.StartShards(1, names, append(flags, "--request-timeout", "30000")...)
	check(t, err)
	check(t, s.Order("REBALANCE"))
	return s
}

// fill writes keys of several types and sizes, in a sharded database and a whole one.
func fill(t *testing.T, s *harness.Server) {
	t.Helper()
	p := s.Client().Pipeline()
	for _, db := range []int{3, 0} {
		p.Do(ctx, "select", db)
		for i := range 60 {
			p.Set(ctx, fmt.Sprint("string", i), strings.Repeat("x", i*i*10), time.Duration(i)*time.Hour)
			p.RPush(ctx, fmt.Sprint("list", i), "a", i)
			p.XAdd(ctx, &redis.XAddArgs{Stream: fmt.Sprint("stream", i), Values: []any{"n", i}})
		}
		p.Do(ctx, "hsetex", "timed", "ex", 9000, "fields", 1, "f", "v")
	}
	p.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('f', function() return 1 end)")
	_, err := p.Exec(ctx)
	check(t, err)
}

func TestOneBackupHasAllShardsAndFitsAnyNumber(t *testing.T) {
	lab := newLab(t)
	three, one := startShards(t, lab, []string{"b", "c"}), lab.MustStartNode(t, "one").Server
	b, file := three.Shards["b"].Nodes[0], filepath.Join(lab.Dir(), "dump.rdb")
	fill(t, b.Server)
	c := b.Client()
	check(t, errors.Join(c.Do(ctx, "acl", "setuser", "app", "on", ">pw", "+get").Err(),
		c.ConfigSet(ctx, "hz", "20").Err(),
		c.Do(ctx, "feed", "add", "changes", "events", "all").Err(), c.Do(ctx, "expire.feed", "add", "gone").Err()))
	want := contents(t, lab, b.Server)
	const all = "version 12: 364 keys (120 string, 120 list, 2 hash, 122 stream), " +
		"1 function library, 1 expiry feed, 1 change feed, 2 users, 1 setting"
	mayfly(t, 0, all, "backup", "--addr", b.Addr, file)
	mayfly(t, 0, "364 keys", "import", "--addr", one.Addr, file)
	requireEqual(t, "in one shard", want, contents(t, lab, one))

	// The change feed must not record the loading of any shard's keys.
	two := startShards(t, harness.ForTest(t, binary), []string{"b"})
	for _, n := range two.Nodes() {
		check(t, n.Client().MSet(ctx, "a", 1, "b", 2, "c", 3).Err())
		mayfly(t, 0, "2 users, 1 setting", "import", "--addr", n.Addr, "--replace", "--users", "--settings", file)
		requireEqual(t, "in two shards", want, contents(t, lab, n.Server))
		check(t, n.Client().FCall(ctx, "f", []string{"a"}).Err())
	}

	if err := c.Do(ctx, "sync").Err(); err == nil || !strings.Contains(err.Error(), "'mayfly backup' saves them all") {
		t.Errorf("SYNC gave %v", err)
	}
	check(t, c.Do(ctx, "acl", "setuser", "saver", "on", ">pw", "+sync", "+ping", "+info").Err())
	mayfly(t, 1, "'mayfly|shards'", "backup", "--addr", b.Addr, "--user", "saver", "--password", "pw", file)
	three.Shards["c"].Kill()
	mayfly(t, 1, "the shard c is down", "backup", "--addr", b.Addr, file)
	mayfly(t, 1, "the shard c is down", "import", "--addr", b.Addr, file)
}

func TestBackupsDuringMovesHaveEachKeyOnce(t *testing.T) {
	lab := newLab(t)
	s, err := lab.StartShards(1, []string{"b", "c"}, "--request-timeout", "30000")
	check(t, err)
	main, file := s.Main.Nodes[0], filepath.Join(lab.Dir(), "dump.rdb")
	fill(t, main.Server)
	mayfly(t, 0, ": 362 keys", "backup", "--addr", s.Shards["b"].Nodes[0].Addr, file)
	for _, order := range [][]string{{"REBALANCE"}, {"DRAIN", "main"}} {
		check(t, s.Begin(order...))
		for moving := true; moving; {
			mayfly(t, 0, ": 362 keys", "backup", "--addr", main.Addr, file)
			overview, err := main.Overview()
			check(t, err)
			moving = overview.Map.Moving() != nil
		}
	}
}

func TestTimersOfAllShardsFireOnceAfterARestore(t *testing.T) {
	lab := newLab(t)
	source, file := lab.MustStartNode(t, "source").Server, filepath.Join(lab.Dir(), "dump.rdb")
	load := placeOrders(t, source)
	least := load.placed.Load()
	mayfly(t, 0, "1 expiry feed", "backup", "--addr", source.Addr, file)
	most := load.stop()
	b := startShards(t, lab, []string{"b", "c"}).Shards["b"].Nodes[0]
	mayfly(t, 0, "1 expiry feed", "import", "--addr", b.Addr, file)
	check(t, harness.Poll(func() error {
		c := b.Client()
		if fired, count := c.XLen(ctx, "unpaid").Val(), c.LLen(ctx, "log").Val(); fired < count {
			return fmt.Errorf("%d of %d timers are in the feed", fired, count)
		}
		return nil
	}))
	requireOrders(t, b.Server, least, most)
}

func TestScheduledPartsAreRestoredTogether(t *testing.T) {
	lab := newLab(t)
	dir := t.TempDir()
	s := startShards(t, lab, []string{"b"}, "--backup-dir", dir, "--backup-every", "1s", "--backup-gzip")
	main, target := s.Main.Nodes[0], lab.MustStartNode(t, "target").Server
	fill(t, main.Server)
	want := contents(t, lab, main.Server)
	newest := func(n *harness.Node) (file string) {
		taken := func() []string {
			files, _ := filepath.Glob(filepath.Join(dir, "*-"+n.Name+"-*.gz"))
			return files
		}
		before := len(taken())
		check(t, harness.Poll(func() error {
			if len(taken()) < before+2 {
				return errors.New("no backup has been begun since the writes")
			}
			return nil
		}))
		return slices.Max(taken())
	}
	ofMain, ofB := newest(main), newest(s.Shards["b"].Nodes[0])
	check(t, s.Order("DRAIN", "main"))
	later := newest(s.Shards["b"].Nodes[0])

	mayfly(t, 1, `only the keys of the shard "b", with 8192 of 16384 slots`, "import", "--addr", target.Addr, ofB)
	mayfly(t, 1, "which moved between them", "import", "--addr", target.Addr, ofMain, later)
	mayfly(t, 1, "none has the slots", "import", "--addr", target.Addr, newest(main), ofB)
	mayfly(t, 1, `two are of the shard "b"`, "import", "--addr", target.Addr, ofB, ofB)
	if n := target.Client().DBSize(ctx).Val(); n != 0 {
		t.Fatalf("the refused imports wrote %d keys", n)
	}
	mayfly(t, 0, "imported", "import", "--addr", target.Addr, "--partial", ofB)
	mayfly(t, 0, "362 keys", "import", "--addr", target.Addr, "--replace", ofB, ofMain)
	requireEqual(t, "restored", want, contents(t, lab, target))
}

func TestAbortFreesEveryShard(t *testing.T) {
	lab := newLab(t)
	s := startShards(t, lab, []string{"b"})
	main, b := s.Main.Nodes[0], s.Shards["b"].Nodes[0]
	// This is what is left if a live import is killed, and then an abort that has freed only main.
	const name, deadline, putOff, keyOnB = "from old:6379", int64(4102444800000), 1 << 45, "foo"
	c := b.Client()
	check(t, errors.Join(c.Do(ctx, "import", "begin", name, "run").Err(),
		c.Do(ctx, "import", "lock", name, "run").Err(),
		c.Do(ctx, "import", "apply", name, "run", 1, "following-1 id 7 0",
			0, 5, "set", keyOnB, "v", "pxat", deadline+putOff).Err()))
	check(t, c.Do(ctx, "import", "begin", name+" #0", "branch").Err())
	mayfly(t, 1, "is in progress", "backup", "--addr", main.Addr, filepath.Join(lab.Dir(), "dump.rdb"))
	mayfly(t, 0, "ended the import", "import", "--addr", main.Addr, "--abort")
	if got, err := c.Do(ctx, "pexpiretime", keyOnB).Int64(); got != deadline {
		t.Errorf("the deadline is %d (%v), want %d", got, err, deadline)
	}
	check(t, c.Del(ctx, keyOnB).Err())
	err := c.Do(ctx, "import", "apply", name+" #0", "branch", 1, "").Err()
	if !redis.HasErrorPrefix(err, "this import has") {
		t.Errorf("a step of the ended import's branch gave %v", err)
	}
}
