package node_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node"
)

// TestTheOrdinaryPortIsOneRedis uses a node of b, whose keys are on b, c and main.
func TestTheOrdinaryPortIsOneRedis(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b", "c").order("rebalance")
	for name, test := range map[string]func(*sharded, *conn){
		"pipeline": shardedPipeline, "split": splitCommands, "cross slot": crossSlotCommands, "all keys": allKeys,
		"watch": shardedWatch, "scripts": shardedScripts, "blocking": shardedBlocking, "messages": shardedMessages,
		"tracking": shardedTracking, "shared state": sharedState, "whole database": wholeDatabase,
	} {
		t.Run(name, func(t *testing.T) {
			own := *s
			own.t = t
			own.admin = own.dial(shard.Main)
			own.admin.expect("flushall", "OK")
			test(&own, own.dial("b"))
		})
	}
}

func (c *conn) next(want string) {
	c.t.Helper()
	if got := c.read(); got != want {
		c.t.Fatalf("got %.400s, want %.400s", got, want)
	}
}

func shardedPipeline(s *sharded, c *conn) {
	var lines []string
	for i := range 300 {
		lines = append(lines, fmt.Sprintf("incr k%d", i%100), fmt.Sprintf("get k%d", i%100), "ping")
	}
	c.send(lines...)
	for i := range 300 {
		c.next(fmt.Sprintf("(integer) %d", i/100+1))
		c.next(fmt.Sprintf(`"%d"`, i/100+1))
		c.next("PONG")
	}
	for _, summary := range c.overview().Shards {
		if summary.Keys < 20 || summary.Keys > 50 {
			s.t.Errorf("%s has %d of 100 keys", summary.Name, summary.Keys)
		}
	}
	// Two transactions that only read meet in one shard's share, with nothing between them.
	far, near := s.keyOn("c", "k"), s.keyOn("b", "k")
	c.send("multi", "get "+far, "exec", "get "+near, "multi", "strlen "+far, "exec")
	for _, want := range []string{"OK", "QUEUED", `["3"]`, `"3"`, "OK", "QUEUED", "[1]"} {
		c.next(want)
	}
}

func splitCommands(s *sharded, c *conn) {
	a, b, m := s.keyOn("c", "a"), s.keyOn("b", "b"), s.keyOn("main", "m")
	c.expect(fmt.Sprintf("mset %s 1 %s 2 %s 3 %[1]s 4", a, b, m), "OK")
	c.expect(fmt.Sprintf("mget %s absent %s %s", m, a, b), `["3", (nil), "4", "2"]`)
	c.expect(fmt.Sprintf("exists %s %s %s absent", a, a, b), "(integer) 3")
	c.expect(fmt.Sprintf("mset %s 1 %s", a, b), "(error) ERR wrong number of arguments for 'mset' command")
	c.expect(fmt.Sprintf("del %s %s %s absent", a, b, m), "(integer) 3")
}

func crossSlotCommands(s *sharded, c *conn) {
	const refused = "(error) CROSSSLOT Keys in request don't hash to the same slot"
	a, b := s.keyOn("b", "a"), s.keyOn("b", "b")
	c.send("set "+a+" 1", "rename "+a+" "+b, "get "+a)
	c.next("OK")
	c.next(refused)
	c.next(`"1"`)
	c.expect("once token mset "+a+" 1 "+b+" 2", refused)
	for _, second := range []string{"get " + b, "incr " + b, "dbsize"} {
		c.send("multi", "get "+a, second, "echo mixed", "exec", "multi", "get "+a, second, "exec")
		for _, want := range []string{"OK", "QUEUED", "QUEUED", "QUEUED", refused, "OK", "QUEUED", "QUEUED", refused} {
			c.next(want)
		}
	}
	c.expect("rename "+a+" {"+a+"}.new", "OK")
	c.expect("rpush {l} x", "(integer) 1")
	c.expect("sort {l} by {l}* get #", `["x"]`)
	c.expectMatch("sort {l} by weight*", `\(error\) ERR the command reaches a key outside.*`)
	c.expectMatch("move {l} 1", `\(error\) ERR keys cannot pass.*`)
	c.expectMatch("swapdb 0 1", `\(error\) ERR a sharded database cannot be swapped`)
}

var quoted = regexp.MustCompile(`"([^"]*)"`)

func stringsIn(reply string) (all []string) {
	for _, match := range quoted.FindAllStringSubmatch(reply, -1) {
		all = append(all, match[1])
	}
	return all
}

// scan returns every key that a whole SCAN gives, in order. It calls between after each step.
func (c *conn) scan(between func()) (keys []string) {
	for cursor := "0"; ; between() {
		step := stringsIn(c.do("scan " + cursor + " count 7"))
		cursor, keys = step[0], append(keys, step[1:]...)
		if cursor == "0" {
			slices.Sort(keys)
			return keys
		}
	}
}

func (c *conn) fill(prefix string, n int) (keys []string) {
	line := "mset"
	for i := range n {
		keys = append(keys, prefix+strconv.Itoa(i))
		line += " " + keys[i] + " v"
	}
	c.expect(line, "OK")
	slices.Sort(keys)
	return keys
}

func allKeys(s *sharded, c *conn) {
	c.expect("randomkey", "(nil)")
	want := c.fill("k", 200)
	c.expect("dbsize", "(integer) 200")
	c.expectMatch("randomkey", `"k\d+"`)
	listed := stringsIn(c.do("keys *"))
	slices.Sort(listed)
	if scanned := c.scan(func() {}); !slices.Equal(scanned, want) || !slices.Equal(listed, want) {
		s.t.Fatalf("SCAN gave %d keys and KEYS %d", len(scanned), len(listed))
	}
	c.expect("flushdb", "OK")
	s.admin.expect("dbsize", "(integer) 0")
}

func shardedWatch(s *sharded, c *conn) {
	key := s.keyOn("c", "w")
	exec := func(want string) {
		c.t.Helper()
		c.send("multi", "incr "+key, "exec")
		c.next("OK")
		c.next("QUEUED")
		c.next(want)
	}
	c.expect("watch "+key, "OK")
	c.expect("watch {"+key+"}.other", "OK")
	exec("[1]")
	c.expect("watch "+key, "OK")
	s.admin.expect("incr "+key, "(integer) 2")
	exec("(nil array)")
	c.expect("watch "+s.keyOn("main", "w"), "OK")
	exec("(error) CROSSSLOT Keys in request don't hash to the same slot")
	exec("[3]")
	eventually(s.t, "the end of the watch that was refused", func() bool {
		return strings.Contains(s.admin.do("info clients"), "total_watched_keys:0")
	})
}

func shardedScripts(s *sharded, c *conn) {
	key := s.keyOn("c", "s")
	sha := stringsIn(c.do(`script load "return redis.call('incr', KEYS[1])"`))[0]
	c.expect("evalsha "+sha+" 1 "+key, "(integer) 1")
	c.expect(`function load "#!lua name=lib\nredis.register_function('f', function(k) return #k end)"`, `"lib"`)
	c.expect("fcall f 1 "+key, "(integer) 1")
	c.expectMatch(`eval "return redis.call('get', 'other')" 1 `+key,
		`\(error\) ERR the command reaches a key outside.*`)
	c.expectMatch(`eval "return redis.call('keys', '*')" 0`, `\(error\) ERR a script cannot run a command over all.*`)
	c.expect("script flush", "OK")
	c.expectMatch("evalsha "+sha+" 1 "+key, `\(error\) NOSCRIPT.*`)
}

func (c *conn) awaitBlocked(n int) {
	c.t.Helper()
	eventually(c.t, "the blocked clients", func() bool {
		return strings.Contains(c.do("info clients"), fmt.Sprintf(`\nblocked_clients:%d\r`, n))
	})
}

func shardedBlocking(s *sharded, c *conn) {
	key := s.keyOn("c", "q")
	var waiters []*conn
	for i := range 3 {
		waiters = append(waiters, s.dial("b"))
		waiters[i].send("blpop " + key + " 0")
		c.awaitBlocked(i + 1)
	}
	s.admin.expect("rpush "+key+" first", "(integer) 1")
	waiters[0].next(`["` + key + `", "first"]`)
	s.admin.expect("rpush "+key+" second third", "(integer) 2")
	waiters[1].next(`["` + key + `", "second"]`)
	waiters[2].next(`["` + key + `", "third"]`)
	c.expect("blpop "+key+" 0.01", "(nil array)")

	waiters[0].send("xread block 0 streams " + key + " $")
	c.awaitBlocked(1)
	s.admin.expect("xadd "+key+" 1-1 f v", `"1-1"`)
	waiters[0].next(`[["` + key + `", [["1-1", ["f", "v"]]]]]`)
}

func shardedMessages(s *sharded, c *conn) {
	s.admin.expect("config set notify-keyspace-events Ex", "OK")
	c.expect("psubscribe *", `["psubscribe", "*", 1]`)
	s.dial("c").do("publish news hello")
	c.next(`["pmessage", "*", "news", "hello"]`)
	key := s.keyOn("main", "e")
	s.admin.expect("set "+key+" v px 1", "OK")
	c.next(`["pmessage", "*", "__keyevent@0__:expired", "` + key + `"]`)
	s.admin.expect(`config set notify-keyspace-events ""`, "OK")
}

func shardedTracking(s *sharded, c *conn) {
	key, other := s.keyOn("c", "t"), s.keyOn("main", "prefix:")
	// News of the flush before this test must have come. It does so no later than with the first of two messages.
	fence := s.dial("b")
	fence.do("subscribe fence")
	for _, name := range []string{"c", "c", "main", "main"} {
		s.dial(name).do("publish fence passed")
		fence.next(`["message", "fence", "passed"]`)
	}
	c.do("hello 3")
	c.expect("client tracking on", "OK")
	c.expect("get "+key, "(null)")
	s.admin.expect("set "+key+" v", "OK")
	c.next(`(push) ["invalidate", ["` + key + `"]]`)
	c.expect("client tracking off", "OK")
	c.expect("client tracking on bcast prefix prefix:", "OK")
	s.admin.expect("set "+other+" v", "OK")
	c.next(`(push) ["invalidate", ["` + other + `"]]`)
}

func sharedState(s *sharded, c *conn) {
	c.expect("config set hz 20", "OK")
	c.expect("acl setuser app on >secret ~app:* +@all", "OK")
	for name := range s.shards {
		other := s.dial(name)
		other.expect("config get hz", `["hz", "20"]`)
		other.expect("auth app secret", "OK")
		other.expect("set app:1 v", "OK")
		other.expectMatch("set other v", `\(error\) NOPERM.*`)
	}
	c.expectMatch("config set sharded-databases 0-1", `\(error\) ERR CONFIG SET failed.*every slot`)
}

func wholeDatabase(s *sharded, c *conn) {
	c.expect("select 1", "OK")
	c.expect("rpush jobs one", "(integer) 1")
	c.expect("blmove jobs working left right 0", `"one"`)
	c.send("multi", "set a 1", "set b 2", "dbsize", "exec")
	for _, want := range []string{"OK", "QUEUED", "QUEUED", "QUEUED", "[OK, OK, 3]"} {
		c.next(want)
	}
	for _, summary := range c.overview().Shards {
		if (summary.Keys == 3) != (summary.Name == shard.Main) {
			s.t.Errorf("%s has %d keys", summary.Name, summary.Keys)
		}
	}
}

func TestAShardThatIsDownCostsOnlyItsOwnKeys(t *testing.T) {
	for _, down := range []string{"c", shard.Main} {
		t.Run(down, func(t *testing.T) {
			s := startShards(t, node.Config{}, 1, "b", "c").order("rebalance")
			c, lost, own := s.dial("b"), s.keyOn(down, "k"), s.keyOn("b", "k")
			c.expect("config set request-timeout 1000", "OK")
			must(t, s.shards[down][0].Close())
			c.expect("get "+lost, "(error) CLUSTERDOWN The shard "+down+" is down")
			c.send("set "+lost+" 1", "set "+own+" 1", "get "+own)
			c.next("(error) ERR the shard " + down + " is down, and the command has had no effect")
			c.next("OK")
			c.next(`"1"`)
			c.expect("dbsize", "(error) CLUSTERDOWN The shard "+down+" is down")
			c.expectMatch("mset "+lost+" 2 "+own+" 2", `\(error\) ERR a part of the command failed.*`+down+` is down`)
		})
	}
}

// Each node caches for the other, so what one passed on from the other would go round for ever.
func TestInvalidationsDoNotEchoBetweenShards(t *testing.T) {
	s := startShards(t, node.Config{}, 1, "b").order("rebalance")
	caches := []*conn{s.dial("main"), s.dial("b")}
	for _, c := range caches {
		c.do("hello 3")
		c.expect("client tracking on bcast prefix k", "OK")
	}
	const writes = 30
	for i := range writes {
		s.admin.expect(fmt.Sprint("set k", i, " v"), "OK")
		for _, c := range caches {
			c.next(fmt.Sprintf(`(push) ["invalidate", ["k%d"]]`, i))
		}
	}
	s.admin.expect("flushdb", "OK")
	flushes := 0
	for i := range writes {
		s.admin.expect(fmt.Sprint("set k", i, " v"), "OK")
		flushes += strings.Count(caches[0].read(), "(null)")
	}
	if flushes != len(s.shards) {
		t.Errorf("one flush of each shard was announced %d times", flushes)
	}
}

func TestCommandsAcrossSlotsAreCountedBeforeAnyShard(t *testing.T) {
	c := dial(t, startAlone(t, nil).Addr())
	c.send("mset a 1 b 2", "sunion {a}1 {a}2", "sunion c d", "multi", "get a", "get b", "exec",
		"select 1", "sunion c d")
	for range 9 {
		c.read()
	}
	if n := c.overview().CrossSlotCommands; n != 2 {
		t.Fatalf("counted %d", n)
	}
}

func TestAFolderStaysInItsShard(t *testing.T) {
	dir := t.TempDir()
	must(t, ready(t, start(t, node.Config{Dir: dir})).Close())
	const free = "127.0.0.1:0"
	_, err := node.Start(node.Config{
		Dir: dir, Shard: "b", Join: []string{"127.0.0.1:1"}, Listen: free, HTTPListen: free, PeerListen: free,
	})
	if err == nil || !strings.Contains(err.Error(), "belongs to the shard main, not b") {
		t.Fatal(err)
	}
}
