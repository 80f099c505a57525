//go:build integration

package importer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const farAhead = 4102444800000

// seed writes values of every type, on both sides of each limit of an encoding
// and large enough to be imported in pieces.
func seed(t *testing.T, s *harness.Server, fieldTTLs bool) {
	r := rand.New(rand.NewPCG(8, 8))
	word := func(kind int) string {
		switch r.IntN(kind + 1) {
		case 0:
			return strconv.FormatInt(int64(r.Uint64())>>r.IntN(64), 10)
		case 1:
			return fmt.Sprintf("\x00\r\n%x", r.Uint32())
		}
		return strings.Repeat(strconv.Itoa(r.IntN(1000)), r.IntN(2000))
	}
	p := s.Client().Pipeline()
	p.Do(ctx, "function", "load", "#!lua name=lib\nredis.register_function('f', function() return 1 end)")
	p.Do(ctx, "debug", "quicklist-packed-threshold", 5000)
	p.Do(ctx, "setrange", "sparse", 3<<20, "x")
	p.Do(ctx, "set", "empty", "")
	p.Do(ctx, "xgroup", "create", "no-entries", "g", "$", "mkstream")
	for i, shape := range [][2]int{{1, 0}, {20, 0}, {20, 1}, {20, 2}, {300, 2}, {12000, 1}} {
		key := func(name string) string { return fmt.Sprint(name, i) }
		p.Do(ctx, "select", 3*(i%2))
		p.Do(ctx, "set", key("string"), word(shape[1]), "pxat", farAhead+i)
		for n := range shape[0] {
			w := word(shape[1])
			p.Do(ctx, "rpush", key("list"), w)
			p.Do(ctx, "sadd", key("set"), w)
			p.Do(ctx, "zadd", key("zset"), []any{r.NormFloat64(), r.IntN(9), "-inf"}[n%3], w)
			p.Do(ctx, "hset", key("hash"), w, word(shape[1]))
			p.Do(ctx, "xadd", key("stream"), fmt.Sprintf("%d-%d", n+1, n%3), "f", w, fmt.Sprint("g", n%7/6), n)
			if fieldTTLs {
				p.Do(ctx, "hsetex", key("timed"), "pxat", farAhead+r.IntN(1e6), "fields", 1, w, n)
				p.Do(ctx, "hset", key("timed"), "lasting", n)
			}
		}
		p.Do(ctx, "pexpireat", key("list"), farAhead+r.IntN(1e6))
		p.Do(ctx, "xgroup", "create", key("stream"), "g", 0)
		p.Do(ctx, "xreadgroup", "group", "g", "a", "count", 2, "streams", key("stream"), ">")
		p.Do(ctx, "xgroup", "createconsumer", key("stream"), "g", "idle")
		if shape[0] > 2 {
			p.Do(ctx, "xreadgroup", "group", "g", "b", "count", shape[0]*9/10, "streams", key("stream"), ">")
		}
		p.Do(ctx, "xdel", key("stream"), "2-1")
	}
	_, err := p.Exec(ctx)
	check(t, err)
}

func TestRoundTrips(t *testing.T) {
	for _, program := range []string{"redis-server-7.0", "redis-server", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			lab := harness.ForTest(t, binary)
			source := lab.MustStartRedis(t, program, "source")
			seed(t, source, program == "redis-server")
			want := contents(t, lab, source)
			check(t, source.Client().Save(ctx).Err())
			node := lab.MustStartNode(t, "node").Server
			mayfly(t, 0, "1 function library", "import", "--addr", node.Addr, filepath.Join(source.Dir, "dump.rdb"))
			requireEqual(t, "imported", want, contents(t, lab, node))

			back := filepath.Join(lab.Dir(), "dump.rdb")
			fetch := exec.Command(harness.Require(t, "redis-cli"), "-p", node.Port(), "--rdb", back)
			if out, err := fetch.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			mayfly(t, 0, "is sound", "import", "--dry-run", back)
			check(t, node.Client().Do(ctx, "expire.feed", "add", "no-entries").Err())
			check(t, node.Client().Do(ctx, "acl", "setuser", "app", "on", ">secret", "+get").Err())
			check(t, node.Client().ConfigSet(ctx, "hz", "20").Err())
			mayfly(t, 0, "1 expiry feed, 2 users, 1 setting", "backup", "--addr", node.Addr, back, "--rdb-version",
				map[string]string{"redis-server-7.0": "10", "redis-server": "0", "valkey-server": "0"}[program])
			returned, err := lab.StartRedisProgram(program, "returned", "--dir", lab.Dir(),
				"--sanitize-dump-payload", "yes")
			check(t, err)
			requireEqual(t, "returned", want, contents(t, lab, returned))
			check(t, returned.Client().FCall(ctx, "f", nil).Err())

			for _, way := range [][2]*harness.Server{{source, node}, {node, returned}} {
				from, to := way[0].Client(), way[1].Client()
				for _, key := range from.Keys(ctx, "*").Val() {
					// Redis 7.0 has no place for a consumer's active time.
					if program != "redis-server-7.0" || way[0] == source || !strings.HasPrefix(key, "stream") {
						check(t, to.Do(ctx, "restore", key, max(from.Do(ctx, "pexpiretime", key).Val().(int64), 0),
							from.Dump(ctx, key).Val(), "replace", "absttl").Err())
					}
				}
				requireEqual(t, "restored on "+way[1].Name, want, contents(t, lab, way[1]))
			}
		})
	}
}

func TestLiveImportThroughFailures(t *testing.T) {
	harness.Require(t, "redis-server")
	lab := harness.ForTest(t, binary)
	source, err := lab.StartRedis("source", "--repl-backlog-size", "64mb")
	check(t, err)
	seed(t, source, true)
	c := source.Client()
	check(t, c.Do(ctx, "acl", "setuser", "mover", "on", ">secret", "+psync", "+replconf", "+info").Err())
	cluster, err := lab.StartCluster(3)
	check(t, err)
	leader, err := cluster.Leader()
	check(t, err)
	other := cluster.Others(leader)[0]

	const lease = 3 * time.Second
	check(t, c.Set(ctx, "lease", "held", lease).Err())
	check(t, c.Do(ctx, "hsetex", "timed-lease", "px", lease.Milliseconds(), "fields", 1, "f", "v").Err())
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for n := 0; err == nil; n++ {
			_, err = c.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "count")
				p.RPush(ctx, "log", n)
				p.XAdd(ctx, &redis.XAddArgs{Stream: "events", MaxLen: 50, Approx: true, Values: []any{"n", n}})
				p.Set(ctx, fmt.Sprint("session", n%50), n, time.Hour)
				p.PExpire(ctx, "lease", lease)
				p.HPExpire(ctx, "timed-lease", lease, "f")
				return nil
			})
			select {
			case <-stop:
				stopped <- errors.Join(err, c.Expire(ctx, "lease", time.Hour).Err(),
					c.HExpire(ctx, "timed-lease", time.Hour, "f").Err())
				return
			case <-time.After(time.Millisecond):
			}
		}
		stopped <- err
	}()
	advance := func() {
		t.Helper()
		goal, _ := c.Get(ctx, "count").Int()
		client := other.Client()
		check(t, harness.Poll(func() error {
			if n, err := client.Get(ctx, "count").Int(); n < goal+100 {
				return fmt.Errorf("the count is %d, short of %d (%v)", n, goal+100, err)
			}
			return nil
		}))
	}

	mover := lab.Mayfly("import", "import", "--from", "redis://mover:secret@"+source.Addr, "--addr", leader.Addr,
		"--fallback", other.Addr)
	check(t, mover.Start())
	advance()
	requireLocked(t, other, "from "+source.Addr, "following")
	leader.Kill()
	advance()
	check(t, c.ClientKillByFilter(ctx, "type", "replica").Err())
	advance()
	mover.Kill()
	time.Sleep(lease) // the lag itself: every deadline that the cluster was given for a lease passes
	requireLocked(t, other, "from "+source.Addr, "following")
	check(t, mover.Start())
	advance()
	close(stop)
	check(t, <-stopped)
	check(t, mover.Signal(syscall.SIGINT))
	check(t, mover.Wait())

	want := contents(t, lab, source)
	requireEqual(t, "after the cut-over", want, contents(t, lab, other.Server))
	snapshots, err := source.InfoInt("sync_full")
	if snapshots != 1 || want["0 lease"] == "" || want["0 timed-lease"] == "" {
		t.Errorf("the source sent %d snapshots, or lost a lease itself (%v)", snapshots, err)
	}
	mayfly(t, 1, "--replace", "import", "--from", "redis://"+source.Addr, "--addr", other.Addr)
	check(t, other.Client().Set(ctx, "after", "the cut-over", 0).Err())
}

// Debian's Redis has no modules.
func TestRedisLoadsABackupWithoutModules(t *testing.T) {
	lab := harness.ForTest(t, binary)
	folder, name := filepath.Split(backUpWithoutModules(t, lab))
	s := lab.MustStartRedis(t, "redis-server", "redis", "--dir", folder, "--dbfilename", name)
	check(t, s.WaitInfo("loading", "0"))
	requireOnlyPlain(t, s)
}
