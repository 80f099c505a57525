package node_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node"
)

// counters keeps connections busy with increments and short timers, and knows what each reply must be.
type counters struct {
	stopping atomic.Bool
	running  sync.WaitGroup
	timers   atomic.Int64
}

func startCounters(t *testing.T, conns ...*conn) *counters {
	load := new(counters)
	t.Cleanup(load.stop)
	for id, c := range conns {
		load.running.Go(func() {
			const keys = 40
			for round := 1; !load.stopping.Load(); round++ {
				lines := []string{fmt.Sprintf("set timer:%d:%d v px %d", id, round, 1+round%20)}
				wants := []string{"OK"}
				for k := range keys {
					lines = append(lines, fmt.Sprintf("incr count:%d:%d", id, k), fmt.Sprintf("get count:%d:%d", id, k))
					wants = append(wants, fmt.Sprintf("(integer) %d", round), fmt.Sprintf(`"%d"`, round))
				}
				c.send(lines...)
				for i, want := range wants {
					if got := c.read(); got != want {
						t.Errorf("%s: got %s, want %s", lines[i], got, want)
						return
					}
				}
				load.timers.Add(1)
			}
		})
	}
	return load
}

func (load *counters) stop() {
	load.stopping.Store(true)
	load.running.Wait()
}

// expectEachTimerOnce waits until the stream has as many records as there were timers, and checks that they differ.
func (load *counters) expectEachTimerOnce(c *conn, stream string) {
	c.t.Helper()
	load.stop()
	var keys []string
	eventually(c.t, "every expiry in the feed", func() bool {
		keys = slices.DeleteFunc(stringsIn(c.do("xrange "+stream+" - +")), func(word string) bool {
			return !strings.HasPrefix(word, "timer:")
		})
		return len(keys) >= int(load.timers.Load())
	})
	slices.Sort(keys)
	if len(keys) != int(load.timers.Load()) || len(slices.Compact(keys)) != len(keys) {
		c.t.Fatalf("%d timers have left %d records", load.timers.Load(), len(keys))
	}
}

// samples make a key of each type, small and large, and read it back. NAME stands for its name.
var samples = [][2]string{
	{"set NAME v ex 1000", "pexpiretime NAME"},
	{"setrange NAME 70000 end", "getrange NAME -4 -1"},
	{"hsetex NAME ex 1000 fields 1 f v", "hpexpiretime NAME fields 1 f"},
	{`eval "for i = 1, 2000 do redis.call('zadd', KEYS[1], i, i) end" 1 NAME`, "zrange NAME 1500 1502 withscores"},
	{"xgroup create NAME g 0 mkstream", "xinfo groups NAME"},
	{`json.set NAME $ '{"b":1,"a":[2.5]}'`, "json.get NAME"},
	{"bf.madd NAME x y", "bf.mexists NAME x y z"},
	{"once token-NAME incr NAME", "once token-NAME incr NAME"},
}

// plant stores the samples in slots of every shard to be, and returns a check that they are as they were.
func plant(c *conn) (check func(*conn)) {
	replies := map[string]string{}
	for i := range 8 * len(samples) {
		key, sample := "sample:"+strconv.Itoa(i), samples[i%len(samples)]
		if reply := c.do(strings.ReplaceAll(sample[0], "NAME", key)); strings.HasPrefix(reply, "(error)") {
			c.t.Fatal(reply)
		}
		read := strings.ReplaceAll(sample[1], "NAME", key)
		replies[read] = c.do(read)
	}
	return func(c *conn) {
		c.t.Helper()
		for read, want := range replies {
			c.expect(read, want)
		}
	}
}

func TestGrowingAndDrainingUnderLoad(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b", "c")
	check, stream := plant(s.admin), keyInLastSlot("expired")
	s.admin.expect("expire.feed add "+stream+" maxlen 1000000", "OK")
	s.admin.expect("feed add {"+stream+"}.changes events expired maxlen 1000000", "OK")
	load := startCounters(t, s.dial("main"), s.dial("b"), s.dial("c"))
	for _, order := range []string{"rebalance", "drain b", "drain c"} {
		check(s.order(order).dial("b"))
	}
	load.expectEachTimerOnce(s.admin, stream)
	load.expectEachTimerOnce(s.admin, "{"+stream+"}.changes")
	s.admin.expectMatch("feed list", fmt.Sprintf(`.*"dropped", 0, .*"seq", %d.*`, load.timers.Load()))
	for _, name := range []string{"b", "c"} {
		c := s.dial(name)
		eventually(t, "a drained shard empty", func() bool { return c.do("debug digest") == strings.Repeat("0", 40) })
	}
	s.admin.expect("sunion x y", "[]")
	if o := s.order("forget b").order("forget c").admin.overview(); len(o.Shards) != 1 {
		t.Fatalf("%d shards are left", len(o.Shards))
	}
}

// atStep returns a configuration in which the first move calls fn at the step, and waits for it.
func atStep(step string, fn *func()) node.Config {
	var done atomic.Bool
	return node.Config{Host: node.Host{AfterMoveStep: func(passed string) {
		if passed == step && !done.Swap(true) {
			(*fn)()
		}
	}}}
}

func (s *sharded) leader(name string) *node.Node {
	for _, summary := range s.admin.overview().Shards {
		if summary.Name == name {
			return s.shards[name][summary.Leader[len(name)]-'1']
		}
	}
	return nil
}

func TestAMoveSurvivesTheLossOfALeaderAtEachStep(t *testing.T) {
	for i, step := range []string{"opened", "copied", "sealed", "drained", "decided", "settled"} {
		victim := []string{shard.Main, "b"}[i%2]
		t.Run(victim+" after "+step, func(t *testing.T) {
			var strike func()
			s := startShards(t, atStep(step, &strike), 3, "b")
			leader := s.leader(victim)
			others := func(name string) *conn {
				return dial(t, s.shards[name][slices.IndexFunc(s.shards[name], func(n *node.Node) bool {
					return n != leader
				})].Addr())
			}
			s.admin = others(shard.Main)
			watcher := others(victim)
			strike = func() {
				before := watcher.do("mayfly status")
				go func() { _ = leader.Close() }() // it waits for this function; the test's clean-up sees the error
				eventually(t, "another leader", func() bool {
					return !strings.Contains(watcher.do("mayfly status"), leaderIn(before))
				})
			}
			check := plant(s.admin)
			s.admin.expect("expire.feed add expired maxlen 1000000", "OK")
			load := startCounters(t, others(shard.Main), others("b"))
			check(s.order("rebalance").admin)
			load.expectEachTimerOnce(s.admin, "expired")
		})
	}
}

// leaderIn returns the part of MAYFLY STATUS that names the leader.
func leaderIn(status string) string {
	from := strings.Index(status, `\"leader\":`)
	return status[from:strings.Index(status, `\"term\"`)]
}

func TestAKeyThatFallsDueWhileSealedExpiresOnce(t *testing.T) {
	var meanwhile func()
	s := startShards(t, atStep("copied", &meanwhile), 1, "b")
	key, c := keyInLastSlot("timer"), s.dial("main")
	s.admin.expect("expire.feed add expired", "OK")
	s.admin.expect("hsetex {"+key+"}.hash px 3600000 fields 1 f v", "(integer) 1")
	meanwhile = func() { c.expect("set "+key+" v px 2", "OK") }
	s.order("rebalance")
	eventually(t, "the record", func() bool { return s.admin.do("xlen expired") == "(integer) 1" })
	s.admin.expect("dbsize", "(integer) 2")
}

func TestClientsFollowTheirKeysToAnotherShard(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b")
	key := keyInLastSlot("k")
	want := s.admin.fill("k", 100)
	fromMain, fromB, watcher, cache := s.dial("main"), s.dial("b"), s.dial("b"), s.dial("b")
	fromMain.send("blpop {" + key + "}.1 0")
	fromB.send("blpop {" + key + "}.2 0")
	s.admin.awaitBlocked(1)
	watcher.awaitBlocked(1)
	watcher.expect("watch "+key, "OK")
	cache.do("hello 3")
	cache.expect("client tracking on", "OK")
	cache.do("get " + key)

	steps := 0
	scanned := s.dial("b").scan(func() {
		steps++
		if steps == 3 {
			s.order("rebalance")
		}
	})
	if !slices.Equal(scanned, want) {
		t.Errorf("a scan through a move gave %d of %d keys", len(scanned), len(want))
	}
	cache.next(`(push) ["invalidate", (null)]`)
	watcher.send("watch {"+key+"}.later", "multi", "get "+key, "exec")
	for _, reply := range []string{"OK", "OK", "QUEUED", "(nil array)"} {
		watcher.next(reply)
	}
	for i, c := range []*conn{fromMain, fromB} {
		list := fmt.Sprintf("{%s}.%d", key, i+1)
		s.admin.expect("rpush "+list+" job", "(integer) 1")
		c.next(`["` + list + `", "job"]`)
	}
}

func TestAFlushInterruptsAMove(t *testing.T) {
	var meanwhile func()
	s := startShards(t, atStep("copied", &meanwhile), 1, "b")
	c := s.dial("b")
	s.admin.fill("k", 500)
	meanwhile = func() { c.expect("flushdb", "OK") }
	s.order("rebalance").admin.expect("keys *", "[]")
}

func TestATargetWithNoRoomRefuses(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b")
	key := keyInLastSlot("k")
	s.admin.expect("setrange "+key+" 3000000 end", "(integer) 3000003")
	s.admin.expect("config set maxmemory 2mb", "OK")
	s.admin.expect("mayfly shards rebalance", "OK")
	if failure := s.admin.awaitMoves(); failure != "the shard b refused the slots: it has no room under maxmemory" {
		t.Fatal(failure)
	}
	s.dial("b").expect("getrange "+key+" -3 -1", `"end"`)
}

// Parked keys have deadlines, which makes it seem that there is something to evict.
func TestATargetThatCannotEvictRefuses(t *testing.T) {
	s := startShards(t, node.Config{Settings: map[string]string{"request-timeout": "1000"}}, 1, "b", "c")
	s.order("rebalance")
	c, own, coming := s.dial("b"), s.keyOn("b", "k"), s.keyOn("c", "k")
	c.expect("setrange "+own+" 3000000 end", "(integer) 3000003")
	layout := s.admin.overview().Map
	plan, err := layout.Drain("c")
	must(t, err)
	plan = slices.DeleteFunc(plan, func(move shard.Move) bool { return move.To != "b" })
	for i := 0; !plan[0].Slots.Has(shard.Slot([]byte(coming))); i++ {
		coming = fmt.Sprint("k", i)
	}
	for i := range 30 {
		key := fmt.Sprintf("{%s}%d", coming, i)
		c.expect("setrange "+key+" 100000 end", "(integer) 100003")
		c.expect("expire "+key+" 3600", "(integer) 1")
	}
	c.expect("config set maxmemory 4mb maxmemory-policy volatile-lru", "OK")
	c.expect("mayfly shards drain c", "OK")
	if failure := s.admin.awaitMoves(); failure != "the shard b refused the slots: it has no room under maxmemory" {
		t.Fatal(failure)
	}
	c.expect("dbsize", "(integer) 31")
}

func TestAValueOf100MBMoves(t *testing.T) {
	s := startShards(t, node.Config{Settings: map[string]string{"proto-max-bulk-len": "128mb"}}, 1, "b")
	key := keyInLastSlot("k")
	s.admin.expect("setrange "+key+" 100000000 end", "(integer) 100000003")
	s.order("rebalance").admin.expect("getrange "+key+" -3 -1", `"end"`)
	if b := s.admin.overview().Shards[0]; b.Keys != 1 || b.UsedBytes < 100e6 {
		t.Fatalf("b has %d keys and %d bytes", b.Keys, b.UsedBytes)
	}
}

func TestALostShardIsForgotten(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b", "c").order("rebalance")
	lost, kept := s.keyOn("c", "k"), s.keyOn("b", "k")
	s.admin.expect("mset "+lost+" 1 "+kept+" 2", "OK")
	must(t, s.shards["c"][0].Close())
	c := s.order("forget c").dial("b")
	c.expect("mget "+lost+" "+kept, `[(nil), "2"]`)
	c.expect("incr "+lost, "(integer) 1")
	c.expect("dbsize", "(integer) 2")
}

// A shard that is recovered from an old copy of a folder has forgotten the moves since.
func TestARecoveredShardServesOnlyWhatItStillOwns(t *testing.T) {
	for _, name := range []string{"b", shard.Main} {
		t.Run(name, func(t *testing.T) {
			s := startShards(t, node.Config{}, 1, "b", "c").order("rebalance")
			key, old := s.keyOn(name, "k"), t.TempDir()
			s.admin.expect("set "+key+" old", "OK")
			s.copyFolder(name, old)
			s.order("drain "+name).admin.expect("set "+key+" new", "OK")

			_, err := cluster.Recover(old)
			must(t, err)
			s.restart(name, old)
			s.dial(name).expect("get "+key, `"new"`)
			s.awaitLinks()
			s.order("rebalance").dial(name).expect("get "+key, `"new"`)
			s.admin.expect("dbsize", "(integer) 1")
		})
	}
}
