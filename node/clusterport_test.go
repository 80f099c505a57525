package node_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node"
)

var withClusterPort = node.Config{ClusterListen: "127.0.0.1:0"}

const crossSlot = "(error) CROSSSLOT Keys in request don't hash to the same slot"

// direct connects to the cluster port of a shard's first node.
func (s *sharded) direct(name string) *conn { return dial(s.t, s.shards[name][0].ClusterAddr()) }

func (s *sharded) moved(key, to string) string {
	return fmt.Sprintf("(error) MOVED %d %s", shard.Slot([]byte(key)), s.shards[to][0].ClusterAddr())
}

// text returns a reply that is a bulk string.
func (c *conn) text(line string) string {
	c.t.Helper()
	reply := c.do(line)
	text, err := strconv.Unquote(reply)
	if err != nil {
		c.t.Fatalf("%s: got %s", line, reply)
	}
	return text
}

// listed is a node as CLUSTER SLOTS has it.
func listed(t testing.TB, n *node.Node) string {
	host, port, _ := net.SplitHostPort(n.ClusterAddr())
	return fmt.Sprintf("[%q, %s, %s, []]", host, port, dial(t, n.ClusterAddr()).do("cluster myid"))
}

func TestClusterPortOfOneShard(t *testing.T) {
	t.Parallel()
	n := ready(t, start(t, withClusterPort))
	c, ordinary := dial(t, n.ClusterAddr()), dial(t, n.Addr())
	id := c.text("cluster myid")
	_, port, _ := net.SplitHostPort(n.ClusterAddr())
	_, peerPort, _ := net.SplitHostPort(n.PeerAddr())
	c.expectMatch("cluster myid", `"[0-9a-f]{40}"`)
	c.expectMatch("cluster myshardid", `"[0-9a-f]{40}"`)
	c.expect("cluster slots", "[[0, 16383, "+listed(t, n)+"]]")
	c.expect("cluster nodes", fmt.Sprintf(`"%s %s@%s myself,master - 0 0 0 connected 0-16383\n"`,
		id, n.ClusterAddr(), peerPort))
	c.expectMatch("cluster shards", `\[\["slots", \[0, 16383\], "nodes", \[\["id", "`+id+`", "port", `+port+
		`, "ip", "127.0.0.1", "endpoint", "127.0.0.1", "role", "master", "replication-offset", [1-9]\d*, `+
		`"health", "online"\]\]\]\]`)
	c.expectMatch("cluster info", `"cluster_state:ok\\r.*slots_ok:16384\\r.*known_nodes:1\\r\\ncluster_size:1\\r.*`)
	c.expectMatch("cluster help", `\[CLUSTER <subcommand>.* KEYSLOT, .*`)
	c.expectMatch("hello", `.*"mode", "cluster", "role", "master".*`)
	c.expectMatch("info", `.*redis_mode:cluster\\r.*role:master\\r.*cluster_enabled:1\\r.*`)
	c.expectMatch("cluster meet a 1", `\(error\) ERR CLUSTER MEET is not supported: .*--join.*`)
	for _, step := range [][2]string{
		{"cluster keyslot 123456789", "(integer) 12739"},
		{"cluster keyslot", "(error) ERR wrong number of arguments for 'cluster|keyslot' command"},
		{"cluster nothing", "(error) ERR unknown subcommand 'nothing'. Try CLUSTER HELP."},
		{"cluster replicas " + id, "[]"},
		{"cluster replicas x", "(error) ERR Unknown node x"},
		{"asking", "OK"},
		{"select 0", "OK"},
		{"select 1", "(error) ERR SELECT is not allowed in cluster mode"},
		{"move a 1", "(error) ERR MOVE is not allowed in cluster mode"},
		{"swapdb 0 1", "(error) ERR SWAPDB is not allowed in cluster mode"},
		{"copy {a}1 {a}2 db 1", "(error) ERR Copying to another database is not allowed in cluster mode"},
		{"mset a 1 b 2", crossSlot},
		{"del a b", crossSlot},
		{"mset {a}1 1 b{a} 2", "OK"},
		{"copy {a}1 {a}2 db 0", "(integer) 1"},
		{"set b 1", "OK"},
		{"cluster countkeysinslot 15495", "(integer) 3"},
		{"cluster countkeysinslot 16384", "(error) ERR Invalid slot"},
		{"cluster getkeysinslot 3300 10", `["b"]`},
		{"cluster getkeysinslot 3300 0", "[]"},
		{"cluster getkeysinslot 3300 -1", "(error) ERR Invalid slot or number of keys"},
		{"multi", "OK"}, {"select 1", "QUEUED"}, {"get b", "QUEUED"}, {"cluster keyslot b", "QUEUED"},
		{"exec", `[(error) ERR SELECT is not allowed in cluster mode, "1", 3300]`},
		{"multi", "OK"}, {"incr a", "QUEUED"}, {"incr b", "QUEUED"}, {"exec", crossSlot},
		{"readonly", "OK"}, // clients send it to primaries too
		{"incr b", "(integer) 2"},
		{"dbsize", "(integer) 4"},
	} {
		c.expect(step[0], step[1])
	}
	c.expectMatch("cluster getkeysinslot 15495 2", `\["[^"]*\{a\}[^"]*", "[^"]*\{a\}[^"]*"\]`)

	for _, line := range []string{"cluster slots", "cluster shards", "cluster help", "asking"} {
		ordinary.expect(line, "(error) ERR This instance has cluster support disabled")
	}
	ordinary.expectMatch("info", `.*redis_mode:standalone\\r.*cluster_enabled:0\\r.*`)
	ordinary.expect("mget a b", `[(nil), "2"]`)

	ordinary.expect("acl setuser app on nopass +cluster|keyslot", "OK")
	c.expect("auth app x", "OK")
	c.expect("cluster keyslot b", "(integer) 3300")
	c.expectMatch("cluster getkeysinslot 3300 1", `\(error\) NOPERM .*`)
}

func TestClusterPortHasTLSAndPasswords(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	client, cfg := certify(t, cert, key), withClusterPort
	cfg.TLS, cfg.Settings = node.TLS{CertFile: cert, KeyFile: key}, map[string]string{"requirepass": "secret"}
	cfg.ClusterAdvertise = "cache.example:7000"
	n := ready(t, start(t, cfg))
	secure, err := tls.Dial("tcp", n.ClusterAddr(), client)
	must(t, err)
	c := wrap(t, secure)
	c.expectMatch("cluster slots", `\(error\) NOAUTH .*`)
	c.expect("auth secret", "OK")
	c.expectMatch("cluster shards", `.*"tls-port", 7000, "ip", "cache.example", "endpoint", "cache.example".*`)
	if dial(t, n.ClusterAddr()).do("auth secret") == "OK" {
		t.Error("a client with no TLS was served")
	}
}

func TestClusterAdvertiseIsChecked(t *testing.T) {
	for _, addr := range []string{"host", ":7000", "host:0", "host:redis", "host:65536", "a b:7000"} {
		err := node.Config{ClusterAdvertise: addr}.Check()
		if !strings.Contains(fmt.Sprint(err), "cluster-advertise") {
			t.Errorf("%q: got %v", addr, err)
		}
	}
	must(t, node.Config{ClusterAdvertise: "[::1]:7000"}.Check())
}

func TestClusterPortShowsOnePrimary(t *testing.T) {
	t.Parallel()
	nodes := startThreeLike(t, withClusterPort)
	primaries := regexp.MustCompile(`(?m)^\S+ (\S+)@\d+ (?:myself,)?master - .* 0-16383$`)
	primaryAt := func(n *node.Node) string {
		c := dial(t, n.ClusterAddr())
		defer func() { _ = c.Close() }()
		text := c.text("cluster nodes")
		if found := primaries.FindAllStringSubmatch(text, -1); len(found) == 1 {
			return found[0][1]
		}
		t.Fatalf("want one primary in:\n%s", text)
		return ""
	}
	awaitLeader := func() (leader *node.Node) {
		eventually(t, "all name the leader", func() bool {
			addr := primaryAt(nodes[0])
			i := slices.IndexFunc(nodes, func(n *node.Node) bool { return n.ClusterAddr() == addr })
			if i < 0 || slices.ContainsFunc(nodes, func(n *node.Node) bool { return primaryAt(n) != addr }) {
				return false
			}
			leader = nodes[i]
			return strings.Contains(dial(t, leader.Addr()).do("info raft"), "raft_state:leader")
		})
		nodes = slices.DeleteFunc(nodes, func(n *node.Node) bool { return n == leader })
		return leader
	}
	leader := awaitLeader()
	follower := dial(t, nodes[0].ClusterAddr())
	_, port, _ := net.SplitHostPort(leader.ClusterAddr())
	follower.expectMatch("role", `\["slave", "127.0.0.1", `+port+`, "connected", \d+\]`)
	follower.expectMatch("hello", `.*"role", "replica".*`)
	follower.expectMatch("info replication", `.*role:slave\\r.*master_port:`+port+`\\r.*slave_read_only:0.*`)
	follower.expect("set k v", "OK")
	dial(t, nodes[0].Addr()).expectMatch("role", `\["master", .*`)

	must(t, leader.Close())
	leader = awaitLeader()
	last := dial(t, nodes[0].ClusterAddr())
	eventually(t, "a failed node", func() bool { return strings.Contains(last.do("cluster nodes"), "slave,fail") })
	last.expect("cluster slots", "[[0, 16383, "+listed(t, leader)+", "+listed(t, nodes[0])+"]]")

	// With no majority the election never ends.
	must(t, leader.Close())
	eventually(t, "the survivor as primary", func() bool { return primaryAt(nodes[0]) == nodes[0].ClusterAddr() })
}

func TestClusterPortOfShards(t *testing.T) {
	cfg := withClusterPort
	cfg.Settings = map[string]string{"notify-keyspace-events": "KEA", "client-scope": "cluster"}
	s := startShards(t, cfg, 1, "b")
	for _, test := range []struct {
		name string
		run  func(s *sharded, main, b *conn)
	}{
		{"a move", directThroughMove}, {"redirections", directRedirections}, {"all keys", directAllKeys},
		{"messages", directMessages}, {"functions", directFunctions}, {"a shard down", directWithShardDown},
	} {
		t.Run(test.name, func(t *testing.T) {
			own := *s
			own.t = t
			own.admin = own.dial(shard.Main)
			own.admin.expect("flushall", "OK")
			test.run(&own, own.direct(shard.Main), own.direct("b"))
		})
	}
}

func directThroughMove(s *sharded, main, b *conn) {
	key, queue := keyInLastSlot("k"), keyInLastSlot("queue")
	first, second := listed(s.t, s.shards[shard.Main][0]), listed(s.t, s.shards["b"][0])
	b.expect("cluster slots", "[[0, 16383, "+first+"]]")
	b.expect("set "+key+" v", s.moved(key, shard.Main))
	main.expect("set "+key+" v", "OK")
	b.expect("dbsize", "(integer) 0")
	waiter := s.direct(shard.Main)
	waiter.send("blpop " + queue + " 0")
	eventually(s.t, "the waiter", func() bool { return strings.Contains(main.do("info clients"), "blocked_clients:1") })

	s.order("rebalance")
	waiter.next(s.moved(queue, "b"))
	main.expect("get "+key, s.moved(key, "b"))
	b.expect("get "+key, `"v"`)
	for _, c := range []*conn{main, b} {
		eventually(s.t, "the new map", func() bool {
			return c.do("cluster slots") == "[[0, 8191, "+first+"], [8192, 16383, "+second+"]]"
		})
		c.expectMatch("cluster info", `.*cluster_size:2\\r.*cluster_my_epoch:[1-9].*`)
	}
	count := fmt.Sprint("cluster countkeysinslot ", shard.Slot([]byte(key)))
	main.expect(count, "(integer) 0")
	b.expect(count, "(integer) 1")
}

func directRedirections(s *sharded, main, b *conn) {
	near, far := s.keyOn(shard.Main, "k"), s.keyOn("b", "k")
	moved := s.moved(far, "b")
	main.send("incr "+near, "incr "+far, "get "+near, "mget "+near+" "+far,
		"once t incr "+far, "eval 'return 1' 1 "+far,
		"multi", "get "+far, "exec", "multi", "incr "+far, "incr "+far, "exec", "watch "+far, "unwatch", "ping")
	for _, want := range []string{"(integer) 1", moved, `"1"`, crossSlot, moved, moved,
		"OK", "QUEUED", moved, "OK", "QUEUED", "QUEUED", moved, moved, "OK", "PONG"} {
		main.next(want)
	}
	b.send("watch "+far, "multi", "incr "+far, "exec")
	for _, want := range []string{"OK", "OK", "QUEUED", "[1]"} {
		b.next(want)
	}
}

func directAllKeys(s *sharded, main, b *conn) {
	near, far := s.keyOn(shard.Main, "k"), s.keyOn("b", "k")
	s.admin.expect("mset "+near+" 1 "+far+" 2", "OK")
	for c, key := range map[*conn]string{main: near, b: far} {
		c.expect("dbsize", "(integer) 1")
		c.expect("keys *", fmt.Sprintf("[%q]", key))
		c.expect("scan 0 count 1000", fmt.Sprintf(`["0", [%q]]`, key))
		c.expect("randomkey", strconv.Quote(key))
		c.expectMatch("info keyspace", `.*db0:keys=1,.*`)
	}
	b.expect("flushall", "OK")
	s.admin.expect("keys *", fmt.Sprintf("[%q]", near))
}

func directMessages(s *sharded, main, b *conn) {
	near, far := s.keyOn(shard.Main, "k"), s.keyOn("b", "k")
	ordinary := s.dial(shard.Main)
	for _, c := range []*conn{main, ordinary} {
		c.expectMatch("subscribe __keyevent@0__:set", `\["subscribe", .*`)
		c.expectMatch("psubscribe __keyspace@0__:"+far, `\["psubscribe", .*`)
		c.expectMatch("subscribe news", `\["subscribe", .*`)
		c.expectMatch("ssubscribe "+far, `\["ssubscribe", .*`)
	}
	b.expect("pubsub numsub news", `["news", 0]`) // its clients add up the nodes' counts
	b.expect("set "+far+" v", "OK")
	b.expect("publish news hello", "(integer) 0")
	b.expect("spublish "+far+" hello", "(integer) 0")
	ordinary.next(fmt.Sprintf(`["pmessage", "__keyspace@0__:%s", "__keyspace@0__:%[1]s", "set"]`, far))
	ordinary.next(fmt.Sprintf(`["message", "__keyevent@0__:set", %q]`, far))
	main.next(`["message", "news", "hello"]`)
	main.next(fmt.Sprintf(`["smessage", %q, "hello"]`, far))
	s.admin.expect("set "+near+" v", "OK")
	main.next(fmt.Sprintf(`["message", "__keyevent@0__:set", %q]`, near))
}

func directFunctions(s *sharded, main, b *conn) {
	const load = `function load "#!lua name=lib\nredis.register_function('f', function() return %d end)"`
	toBoth := func(line, want string) {
		s.t.Helper()
		main.send(line)
		b.send(line)
		main.next(want)
		b.next(want)
	}
	toBoth(fmt.Sprintf(load, 1), `"lib"`)
	toBoth(fmt.Sprintf(load, 2), "(error) ERR Library 'lib' already exists")
	s.admin.expect(fmt.Sprintf(load, 1), "(error) ERR Library 'lib' already exists")
	restore := `function restore "`
	for _, c := range []byte(b.text("function dump")) {
		restore += fmt.Sprintf(`\x%02x`, c)
	}
	restore += `"`
	toBoth("function delete lib", "OK")
	s.admin.expect("function delete lib", "(error) ERR Library not found")
	toBoth(restore, "OK")
	b.expect("fcall f 0", "(integer) 1")
	b.expect(strings.Replace(fmt.Sprintf(load, 2), "load", "load replace", 1), `"lib"`)
	toBoth(restore, "(error) ERR Library lib already exists")
}

func directWithShardDown(s *sharded, main, _ *conn) {
	near, far := s.keyOn(shard.Main, "k"), s.keyOn("b", "k")
	slots := main.do("cluster slots")
	s.admin.expect("config set request-timeout 1000", "OK")
	must(s.t, s.shards["b"][0].Close())
	eventually(s.t, "b down", func() bool { return strings.Contains(main.do("cluster info"), "slots_pfail:8192") })
	main.expectMatch("cluster info", `"cluster_state:ok\\r.*`)
	main.expect("cluster slots", slots)
	main.expect("get "+far, "(error) CLUSTERDOWN The shard b is down")
	s.admin.expect("config set request-timeout 30000", "OK")

	// After a restart main has never heard from b, and must still give each slot a primary.
	cfg := s.configs[shard.Main]
	must(s.t, s.shards[shard.Main][0].Close())
	n := ready(s.t, start(s.t, cfg))
	main = dial(s.t, n.ClusterAddr())
	main.expect("cluster slots", "[[0, 16383, "+listed(s.t, n)+"]]")
	main.expect("incr "+near, "(integer) 1")
}
