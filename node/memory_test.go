package node_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
	"github.com/mayfly/mayfly/node/internal/wire"
)

const (
	mib     = 1 << 20
	evicted = "(error) " + string(wire.ErrEvicted)
)

// clientField returns a number from the named client's line of CLIENT LIST.
func clientField(c *conn, name, field string) int {
	c.t.Helper()
	list := c.do("CLIENT LIST")
	match := regexp.MustCompile(`name=` + name + ` .*? ` + field + `=(\d+)`).FindStringSubmatch(list)
	if match == nil {
		c.t.Fatalf("no %s of %s in %.2000s", field, name, list)
	}
	n, err := strconv.Atoi(match[1])
	must(c.t, err)
	return n
}

func named(t *testing.T, n *node.Node, name string) *conn {
	c := dial(t, n.Addr())
	c.expect("CLIENT SETNAME "+name, "OK")
	return c
}

func (c *conn) expectNext(want string) {
	c.t.Helper()
	if got := c.read(); got != want {
		c.t.Fatalf("got %.400s, want %.400s", got, want)
	}
}

func TestClientThatNeitherLogsInNorReadsIsCutOff(t *testing.T) {
	t.Parallel()
	n := ready(t, start(t, node.Config{Settings: map[string]string{"requirepass": "p"}, SentinelPassword: "p"}))
	pings := []byte(strings.Repeat("PING\r\n", 10_000))
	for _, addr := range []string{n.Addr(), n.SentinelAddr()} {
		c := dial(t, addr)
		var err error
		// The kernel's buffers take the first few megabytes.
		for sent := 0; err == nil && sent < 32*mib; sent += len(pings) {
			_, err = c.Write(pings)
		}
		if err == nil {
			t.Errorf("%s took all the input", addr)
		}
	}
	admin := dial(t, n.Addr())
	admin.expect("AUTH p", "OK")
	if got := infoField(admin, "client_output_buffer_limit_disconnections"); got != "1" {
		t.Errorf("%s clients were cut off", got)
	}
}

func TestLargeRepliesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	c := named(t, startAlone(t, nil), "me")
	value := strings.Repeat("0123456789", 30_000)
	quoted := strconv.Quote(value)
	c.send("SET k "+value, "MGET k k", "ECHO "+value, "APPEND k !", "GETRANGE k 0 -2",
		"MULTI", "GETRANGE k 0 -2", "ECHO "+value, "INCR k", "EXEC")
	for _, want := range []string{
		"OK", "[" + quoted + ", " + quoted + "]", quoted, "(integer) 300001", quoted,
		"OK", "QUEUED", "QUEUED", "QUEUED",
		"[" + quoted + ", " + quoted + ", (error) ERR value is not an integer or out of range]",
	} {
		c.expectNext(want)
	}
	eventually(t, "the buffers given back", func() bool { return clientField(c, "me", "tot-mem") < 300_000 })
}

// The limit is the origin's own, so the write takes full effect there as on the others.
func TestReplyPastALimitChangesNoWrite(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	admin := dial(t, nodes[0].Addr())
	admin.expect("SETRANGE big 1000000 x", "(integer) 1000001")
	limits := []string{
		`client-output-buffer-limit "normal 2mb 0 0"`,
		`client-output-buffer-limit "normal 0 0 0" maxmemory-clients 2mb`,
	}
	for i, limit := range limits {
		eventually(t, "the cluster's level", func() bool { return admin.do("CONFIG SET "+limit) == "OK" })
		c := dial(t, nodes[0].Addr())
		c.expect("MULTI", "OK")
		c.expect("MGET"+strings.Repeat(" big", 50), "QUEUED")
		c.expect(`EVAL "return redis.call('incrby', 'n', #redis.call('get', 'big'))" 0`, "QUEUED")
		c.expect("EXEC", "(closed)")
		for _, n := range nodes {
			reader := dial(t, n.Addr())
			reader.expect("GET n", fmt.Sprintf(`"%d"`, (i+1)*1000001))
		}
	}
	for _, field := range []string{"client_output_buffer_limit_disconnections", "evicted_clients"} {
		if got := infoField(admin, field); got != "1" {
			t.Errorf("%s is %s", field, got)
		}
	}
	if sent, _ := strconv.Atoi(infoField(admin, "total_net_output_bytes")); sent > mib {
		t.Errorf("%d bytes were sent, so the replies were built before they were refused", sent)
	}
}

func TestEveryKindOfClientMemoryIsCounted(t *testing.T) {
	t.Parallel()
	n := startAlone(t, nil)
	admin, long := dial(t, n.Addr()), strings.Repeat("x", mib)
	admin.expect("SET big "+long, "OK")
	var prefixes strings.Builder
	for i := range 1024 {
		fmt.Fprintf(&prefixes, " PREFIX %04d%s", i, long[:1020])
	}
	for _, kind := range []struct {
		name, field string
		commands    []string
		unfinished  string
	}{
		{name: "input", field: "qbuf", unfinished: "*2\r\n$4\r\nECHO\r\n$2000000\r\n" + long},
		{name: "transaction", field: "multi-mem", commands: []string{"MULTI", "SET k " + long}},
		{name: "blocked", field: "argv-mem", commands: []string{"BLPOP " + long + " 0"}},
		{name: "unread", field: "omem", commands: []string{"MGET" + strings.Repeat(" big", 30)}},
		{name: "subscription", field: "tot-mem", commands: []string{"CLIENT REPLY OFF", "SUBSCRIBE " + long}},
		{name: "tracked", field: "tot-mem", commands: []string{"CLIENT TRACKING ON", "GET " + long}},
		{name: "prefix", field: "tot-mem", commands: []string{"CLIENT TRACKING ON BCAST" + prefixes.String()}},
	} {
		c := named(t, n, kind.name)
		c.send(kind.commands...)
		_, err := c.Write([]byte(kind.unfinished))
		must(t, err)
		eventually(t, kind.name+" counted", func() bool {
			inTransit := clientField(admin, kind.name, "qbuf") + clientField(admin, kind.name, "argv-mem")
			return clientField(admin, kind.name, kind.field) >= mib && (kind.field != "tot-mem" || inTransit < mib)
		})
		if total := clientField(admin, kind.name, "tot-mem"); total < mib {
			t.Errorf("%s: tot-mem is %d", kind.name, total)
		}
		must(t, c.Close())
		eventually(t, kind.name+" given back", func() bool {
			used, err := strconv.Atoi(infoField(admin, "mem_clients_normal"))
			return err == nil && used > 0 && used < mib/2
		})
	}
}

func TestLargestClientIsEvicted(t *testing.T) {
	t.Parallel()
	n := startAlone(t, map[string]string{"maxmemory": "100mb", "maxmemory-clients": "10%"})
	value := strings.Repeat("v", mib/16)
	queue := func(name string, megabytes int) *conn {
		c := named(t, n, name)
		c.expect("MULTI", "OK")
		for range 16 * megabytes {
			c.expect("EXISTS "+value, "QUEUED")
		}
		return c
	}
	protected := named(t, n, "protected")
	protected.expect("CLIENT NO-EVICT ON", "OK")
	protected.expect("CLIENT SETINFO lib-name "+strings.Repeat("p", 4*mib), "OK")
	large, small := queue("large", 3), queue("small", 1)
	queue("last", 2)
	large.expectNext(evicted)
	large.expectNext("(closed)")
	small.expect("EXEC", "["+strings.Repeat("0, ", 15)+"0]")

	// A command that cannot fit is refused while it arrives.
	upload := dial(t, n.Addr())
	go func() {
		_, _ = upload.Write([]byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9000000\r\n" + strings.Repeat("v", 5*mib)))
	}()
	upload.expectNext(evicted)

	protected.expect("CONFIG SET maxmemory-clients 1", "OK")
	small.expectNext(evicted)
	protected.expect("CONFIG GET maxmemory-clients", `["maxmemory-clients", "1"]`)
	if got := infoField(protected, "evicted_clients"); got != "4" {
		t.Errorf("%s clients were evicted", got)
	}
}

func TestHTTPHeadersAreBounded(t *testing.T) {
	t.Parallel()
	c := dial(t, startAlone(t, nil).HTTPAddr())
	_, err := fmt.Fprintf(c, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: %s\r\n\r\n", strings.Repeat("x", 50_000))
	must(t, err)
	if status, _ := c.in.ReadString('\n'); status != "HTTP/1.1 431 Request Header Fields Too Large\r\n" {
		t.Errorf("got %q", status)
	}
}
