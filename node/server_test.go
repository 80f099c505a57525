package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

func infoField(c *conn, name string) string {
	_, rest, _ := strings.Cut(c.do("INFO everything"), `\n`+name+":")
	value, _, _ := strings.Cut(rest, `\r`)
	return value
}

func TestMixedPipelineSharesEntries(t *testing.T) {
	t.Parallel()
	c := dial(t, startThree(t)[1].Addr())
	var pipeline []string
	for range 2000 {
		pipeline = append(pipeline, "INCR n", "GET n", "PING", "SELECT 0")
	}
	var before, after int
	_, err := fmt.Sscan(infoField(c, "raft_applied_index"), &before)
	must(t, err)
	c.send(pipeline...)
	for i := 1; i <= 2000; i++ {
		got := []string{c.read(), c.read(), c.read(), c.read()}
		if want := fmt.Sprintf(`[(integer) %d "%d" PONG OK]`, i, i); fmt.Sprint(got) != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
	_, err = fmt.Sscan(infoField(c, "raft_applied_index"), &after)
	must(t, err)
	if after-before > 200 {
		t.Errorf("2000 writes among reads took %d entries", after-before)
	}
}

func TestNoQuorum(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	c := dial(t, nodes[0].Addr())
	c.expect("SET k v", "OK")
	c.expect("CONFIG SET request-timeout 1000", "OK")
	must(t, nodes[1].Close())
	must(t, nodes[2].Close())
	eventually(t, "the leader go", func() bool { return infoField(c, "raft_leader") == "" })

	// The pipeline is longer than a batch. It fails as one, in one timeout.
	pipeline := []string{"MULTI", "INCR n", "INCR n", "EXEC"}
	for range 5000 {
		pipeline = append(pipeline, "INCR n")
	}
	c.send(pipeline...)
	for _, want := range []string{"OK", "QUEUED", "QUEUED"} {
		if got := c.read(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	const down = "(error) CLUSTERDOWN The cluster is down"
	for range 5001 {
		if got := c.read(); got != down {
			t.Fatalf("got %s", got)
		}
	}
	c.expect("GET k", down)
	c.expect("PING", "PONG")
	c.expectMatch("HELLO 2", `\["server", "redis", "version", "8\.0\.0", "proto", 2, "id", \d+, `+
		`"mode", "standalone", "role", "master", "modules", \[\]\]`)
	c.expect("SELECT 0", "OK")
	c.expect("CONFIG GET hz", `["hz", "10"]`)
	c.expect("CLIENT SETNAME x", "OK")
	c.expect("READONLY", "OK")
	c.expect("GET k", `"v"`)
	c.expect("WATCH k", down)
	c.expect("MULTI", "OK")
	c.expect("GET k", "QUEUED")
	c.expect("EXEC", "(nil array)")
}

func TestPasswordSetAtRunTimeHoldsAfterARestart(t *testing.T) {
	t.Parallel()
	cfg := node.Config{Dir: t.TempDir()}
	n := ready(t, start(t, cfg))
	c := dial(t, n.Addr())
	c.expect("SET k v", "OK")
	c.expect("CONFIG SET requirepass sesame", "OK")
	must(t, n.Close())
	c = dial(t, start(t, cfg).Addr()) // before the log has been replayed
	eventually(t, "an answer", func() bool {
		reply := c.do("GET k")
		if !strings.Contains(reply, "NOAUTH") && !strings.Contains(reply, "CLUSTERDOWN") {
			t.Fatal("got", reply)
		}
		return strings.Contains(reply, "NOAUTH")
	})
	c.expect("AUTH sesame", "OK")
	c.expect("GET k", `"v"`)
}

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	n := startAlone(t, map[string]string{"maxclients": "2", "requirepass": "p", "client-query-buffer-limit": "1mb"})
	first, second := dial(t, n.Addr()), dial(t, n.Addr())
	first.expect("AUTH p", "OK")
	second.expect("PING", "(error) NOAUTH Authentication required.")
	if got := dial(t, n.Addr()).read(); !strings.Contains(got, "max number of clients") {
		t.Errorf("a third client got %s", got)
	}
	big := strings.Repeat("v", 600_000)
	second.expect("SET k "+big[:20000], "(error) ERR Protocol error: unauthenticated bulk length")

	first.expect("MULTI", "OK")
	first.expect("SET k "+big, "QUEUED")
	first.expect("SET k "+big, "(error) ERR the transaction is larger than client-query-buffer-limit")
	first.expect("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")

	first.expect("SET k "+big, "OK")
	first.expect(`CONFIG SET client-output-buffer-limit "normal 8mb 0 0" maxclients 10`, "OK")
	deaf := dial(t, n.Addr())
	deaf.send(append([]string{"AUTH p"}, strings.Split(strings.Repeat("GET k,", 99)+"GET k", ",")...)...)
	eventually(t, "the client cut off", func() bool {
		return infoField(first, "client_output_buffer_limit_disconnections") == "1"
	})

	listener := dial(t, n.Addr())
	listener.expect("AUTH p", "OK")
	listener.expect("SUBSCRIBE news", `["subscribe", "news", 1]`)
	first.expect("CONFIG SET timeout 1", "OK")
	if got := first.read(); got != "(closed)" {
		t.Errorf("an idle client got %s", got)
	}
	listener.expect("PING", `["pong", ""]`)
}

func TestWaitCountsTheMembersThatHaveTheWrite(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	c := dial(t, nodes[0].Addr())
	c.expect("SET k 1", "OK")
	c.expect("WAIT 2 0", "(integer) 2")
	// These nodes do not sync.
	c.expect("WAITAOF 1 0 0", "(error) ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	c.expect("WAITAOF 0 1 50", "[0, 0]")
	must(t, nodes[2].Close())
	c.expect("SET k 2", "OK")
	c.expect("WAIT 1 0", "(integer) 1")
	if got := c.do("WAIT 2 200"); got == "(integer) 2" {
		t.Error("a stopped node was counted")
	}
}

func TestShutdownAndRefusals(t *testing.T) {
	t.Parallel()
	n := startAlone(t, nil)
	c := dial(t, n.Addr())
	c.expect("REPLICAOF a 1", "(error) ERR Mayfly replicates through Raft: start a node with --join to add it, "+
		"or use 'mayfly import --from' to copy a Redis")
	c.expect("MODULE LOAD x", "(error) ERR Mayfly has no modules: use Lua scripts or functions")
	c.expect("CONFIG REWRITE",
		"(error) ERR CONFIG REWRITE is not needed: CONFIG SET is kept in the cluster's log and survives restarts")
	c.expect("SAVE", "OK")
	c.expectMatch("CLIENT HELP", `\[CLIENT <subcommand> .*, SETNAME, .*\]`)
	c.expect("COMMAND DOCS get", `["get", ["summary", "Reads a string.", "group", "string", `+
		`"arguments", [["name", "key", "type", "key", "display_text", "key"]]]]`)
	c.expectMatch("MEMORY STATS", `\[.*"keys\.count", 0, .*\]`)
	c.expectMatch("ROLE", `\["master", \d+, \[\]\]`)
	c.expect("CONFIG RESETSTAT", "OK")
	if got := infoField(c, "total_error_replies"); got != "0" {
		t.Errorf("%s errors after the reset", got)
	}
	dial(t, n.Addr()).expect("POST / HTTP/1.1", "(closed)")
	c.expect("SHUTDOWN NOSAVE", "(closed)")
	<-n.Done()
	must(t, n.Err())
}
