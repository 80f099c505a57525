package node_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/node"
)

// namedMaster waits until every Sentinel port names the same node, and returns its place.
func namedMaster(t *testing.T, nodes []*node.Node, name string) (master int) {
	t.Helper()
	var ports []*conn
	for _, n := range nodes {
		ports = append(ports, dial(t, n.SentinelAddr()))
	}
	eventually(t, "one master", func() bool {
		master = slices.IndexFunc(nodes, func(n *node.Node) bool {
			host, port, _ := strings.Cut(n.Addr(), ":")
			return !slices.ContainsFunc(ports, func(c *conn) bool {
				return c.do("SENTINEL GET-MASTER-ADDR-BY-NAME "+name) != fmt.Sprintf("[%q, %q]", host, port)
			})
		})
		return master >= 0
	})
	return master
}

func TestSentinelAnnouncesTheNextMasterUnderEachName(t *testing.T) {
	t.Parallel()
	nodes := startThreeLike(t, node.Config{SentinelNames: []string{"orders", "jobs"}})
	i := namedMaster(t, nodes, "jobs")
	master, other := nodes[i], nodes[(i+1)%3]
	c, listener := dial(t, other.SentinelAddr()), dial(t, other.SentinelAddr())
	eventually(t, "both names, and the other ports", func() bool {
		return strings.Count(c.do("SENTINEL MASTERS"), `"num-other-sentinels", "2"`) == 2
	})
	c.expect("ROLE", `["sentinel", ["orders", "jobs"]]`)
	c.expect("SENTINEL MASTER mayfly", "(error) ERR No such master with that name")
	c.expectMatch("SENTINEL HELP", `\[SENTINEL <subcommand>.*GET-MASTER-ADDR-BY-NAME, +Returns the host.*\]`)
	c.expectMatch("INFO", `"# Server\\r\\n.*\\r\\nredis_mode:sentinel\\r\\n.*master1:name=jobs,status=ok.*"`)
	c.expect("GET k", "(error) ERR unknown command 'GET', with args beginning with: 'k' ")
	listener.expect("SUBSCRIBE +switch-master", `["subscribe", "+switch-master", 1]`)
	from := strings.Replace(master.Addr(), ":", " ", 1)
	must(t, master.Close())
	for _, name := range []string{"orders", "jobs"} {
		if got := listener.read(); !strings.Contains(got, `"`+name+" "+from+" 127.0.0.1 ") {
			t.Error("got", got)
		}
	}
}

func TestSentinelNamesAreChecked(t *testing.T) {
	for _, names := range [][]string{{""}, {"two words"}, {"same", "same"}} {
		_, err := node.Start(node.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", SentinelNames: names})
		if err == nil || !strings.Contains(err.Error(), "sentinel-name") {
			t.Errorf("%q: got %v", names, err)
		}
	}
}

func TestSentinelClientsCountExactlyThroughTransfersAndAStop(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	master := namedMaster(t, nodes, "mayfly")
	var sent atomic.Int64
	var done atomic.Bool
	var clients sync.WaitGroup
	finish := func() {
		done.Store(true)
		clients.Wait()
	}
	defer finish()
	for i := range 6 {
		client := redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: "mayfly", ReadTimeout: patience, MaxRetries: 20,
			SentinelAddrs: []string{nodes[i%3].SentinelAddr(), nodes[(i+1)%3].SentinelAddr()},
		})
		t.Cleanup(func() { _ = client.Close() })
		clients.Go(func() {
			for !done.Load() {
				// The longer pipelines take several reads, and several batches.
				pipeline := client.Pipeline()
				for range 1 + i/4*1500 {
					pipeline.Incr(t.Context(), "counter")
				}
				replies, err := pipeline.Exec(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				sent.Add(int64(len(replies)))
			}
		})
	}
	advance := func() {
		goal := sent.Load() + 5000
		eventually(t, "more writes", func() bool { return sent.Load() > goal || t.Failed() })
	}
	witness := dial(t, nodes[(master+1)%3].Addr())
	for i := range 3 {
		advance()
		name := fmt.Sprint("n", i+1)
		eventually(t, "a transfer", func() bool { return witness.do("MAYFLY TRANSFER "+name) == strconv.Quote(name) })
		if now := namedMaster(t, nodes, "mayfly"); now != master {
			t.Fatalf("a transfer moved the master from node %d to %d", master, now)
		}
	}
	must(t, nodes[master].Close())
	advance()
	finish()
	witness.expect("GET counter", strconv.Quote(fmt.Sprint(sent.Load())))
}

func TestReplicaPort(t *testing.T) {
	t.Parallel()
	nodes := startThreeLike(t, node.Config{ReplicaListen: "127.0.0.1:0"})
	i := namedMaster(t, nodes, "mayfly")
	master, other := dial(t, nodes[i].Addr()), nodes[(i+1)%3]
	sentinel := dial(t, nodes[i].SentinelAddr())
	eventually(t, "the read-only port listed, and two replicas counted", func() bool {
		return strings.Contains(sentinel.do("SENTINEL REPLICAS mayfly"), strconv.Quote(other.ReplicaAddr())) &&
			infoField(master, "connected_slaves") == "2"
	})
	master.expect("SET k v", "OK")

	c := dial(t, other.ReplicaAddr())
	_, port, _ := strings.Cut(nodes[i].Addr(), ":")
	c.expectMatch("ROLE", `\["slave", "127.0.0.1", `+port+`, "connected", \d+\]`)
	c.expectMatch("INFO replication", `.*role:slave\\r\\nmaster_host:127.0.0.1\\r\\nmaster_port:`+port+`.*`)
	c.expectMatch("HELLO 2", `.*"role", "replica".*`)
	c.expect(`EVAL "return redis.call('get', 'k')" 0`, `"v"`)
	c.expectMatch(`EVAL "return redis.call('del', 'k')" 0`, `\(error\) ERR Write commands are not allowed.*`)
	const refusal = "(error) READONLY You can't write against a read only replica."
	for _, write := range []string{"SET k w", "FLUSHALL", "BLPOP list 0", "FUNCTION FLUSH"} {
		c.expect(write, refusal)
	}
	c.expect("MULTI", "OK")
	c.expect("DEL k", refusal)
	c.expectMatch("EXEC", `\(error\) EXECABORT.*`)
	c.expect("GET k", `"v"`)

	must(t, other.Close())
	eventually(t, "one replica counted", func() bool { return infoField(master, "connected_slaves") == "1" })
}
