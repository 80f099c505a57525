package node_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// info returns the fields of all sections.
func (c *conn) info() map[string]string {
	c.t.Helper()
	c.send("INFO everything")
	reply, err := fsmtest.ReadReply(c.in)
	must(c.t, err)
	fields := map[string]string{}
	for line := range strings.SplitSeq(reply.Text, "\r\n") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// expectInfo takes the names of fields, each followed by a pattern for its whole value.
func (c *conn) expectInfo(pairs ...string) {
	c.t.Helper()
	for fields := c.info(); len(pairs) > 0; pairs = pairs[2:] {
		if got := fields[pairs[0]]; !regexp.MustCompile("^(?:" + pairs[1] + ")$").MatchString(got) {
			c.t.Errorf("%s is %q, want %s", pairs[0], got, pairs[1])
		}
	}
}

func TestChangesSinceTheLastSave(t *testing.T) {
	c := dial(t, startAlone(t, nil).Addr())
	c.expect("MSET a 1 b 2", "OK")
	c.expect("DEL a missing", "(integer) 1")
	c.expectInfo("rdb_changes_since_last_save", "3")
	c.expect("SAVE", "OK")
	c.expectInfo("rdb_changes_since_last_save", "0", "rdb_saves", "1")
	c.expect("FLUSHALL", "OK")
	c.expectInfo("rdb_changes_since_last_save", "1")
}

func TestScriptsCommandsAreObserved(t *testing.T) {
	n := startAlone(t, map[string]string{"slowlog-log-slower-than": "0"})
	c, monitor := dial(t, n.Addr()), dial(t, n.Addr())
	monitor.expect("MONITOR", "OK")
	c.expect(`EVAL "redis.call('select',3) redis.call('set','k','v') redis.pcall('incr','k')" 0`, "(nil)")
	for _, want := range []string{`] "EVAL"`, ` lua] "select" "3"`, `[3 lua] "set" "k" "v"`, `[3 lua] "incr" "k"`} {
		if got := monitor.read(); !strings.Contains(got, want) {
			t.Errorf("MONITOR shows %s, want %s", got, want)
		}
	}
	c.expectMatch("SLOWLOG GET", `(?s).*"incr".*"set".*`)
	c.expectInfo("cmdstat_set", "calls=1,.*failed_calls=0", "cmdstat_incr", "calls=1,.*failed_calls=1",
		"latency_percentiles_usec_set", `p50=[\d.]+,p99=[\d.]+,p99\.9=[\d.]+`, "number_of_cached_scripts", "1")
}

func TestLatencyOfEachCommand(t *testing.T) {
	c := dial(t, startAlone(t, nil).Addr())
	c.send("GET a", "GET b", "GET c")
	for range 3 {
		c.read()
	}
	c.expectMatch("LATENCY HISTOGRAM get", `(?s).*"get".*"calls"\W+\(?(integer\) )?3\b.*`)
	c.expect("CONFIG SET latency-tracking-info-percentiles 10", "OK")
	c.expectInfo("latency_percentiles_usec_get", `p10=[\d.]+`)
	c.expect("CONFIG SET latency-tracking no", "OK")
	c.expect("CONFIG RESETSTAT", "OK")
	c.expect("GET a", "(nil)")
	c.expectInfo("cmdstat_get", "calls=1,.*", "latency_percentiles_usec_get", "")
}

func TestInfoCountsClientsAndDenials(t *testing.T) {
	n := startAlone(t, nil)
	c, other := dial(t, n.Addr()), dial(t, n.Addr())
	c.expectMatch("CLIENT INFO", `.* cmd=client\|info .*`)
	c.expect("ACL SETUSER u on nopass +get +watch +blpop ~a*", "OK")
	other.expect("AUTH u x", "OK")
	other.expect("WATCH a1 a2", "OK")
	for _, denied := range []string{"GET b", "GET c", "SET a 1", "AUTH nobody x"} {
		other.expectMatch(denied, `\(error\) .*`)
	}
	other.send("BLPOP a3 a4 a5 1000")
	eventually(t, "the client block", func() bool { return c.info()["blocked_clients"] == "1" })
	c.expectInfo("watching_clients", "1", "total_watched_keys", "2", "total_blocking_keys", "3",
		"acl_access_denied_key", "2", "acl_access_denied_cmd", "1", "acl_access_denied_auth", "1",
		"acl_access_denied_channel", "0")
}

func TestScriptsDenialsAreLogged(t *testing.T) {
	n := startAlone(t, nil)
	c, other := dial(t, n.Addr()), dial(t, n.Addr())
	c.expect("ACL SETUSER u on nopass +@all ~a*", "OK")
	other.expect("AUTH u x", "OK")
	other.expect(`EVAL "for i=1,100 do redis.pcall('get','b') end redis.acl_check_cmd('get','c')" 0`, "(nil)")
	c.expectMatch("ACL LOG 1", `(?s).*"context"\W+"lua".*"object"\W+"b".*`)
	c.expectInfo("cmdstat_get", "calls=0,.*rejected_calls=100,.*", "acl_access_denied_key", "16")
}

func TestInfoCountsTransfersAndFloods(t *testing.T) {
	n := startAlone(t, map[string]string{"client-query-buffer-limit": "1mb"})
	c := dial(t, n.Addr())
	c.expect("CONFIG RESETSTAT", "OK")
	c.expect("PING", "PONG")
	// The replies to RESETSTAT and PING, and the requests for PING and INFO.
	c.expectInfo("total_writes_processed", "2", "total_reads_processed", "2")

	flooder := dial(t, n.Addr())
	flooder.send("BLPOP jobs 0")
	awaitBlocked(c, 1)
	_, _ = flooder.Write(make([]byte, 2<<20)) // the node hangs up on the way
	eventually(t, "the client is counted", func() bool {
		return infoField(c, "client_query_buffer_limit_disconnections") == "1"
	})
}

func TestInfoTimesASave(t *testing.T) {
	c := dial(t, startAlone(t, nil).Addr())
	c.expectInfo("rdb_last_bgsave_time_sec", "-1", "rdb_current_bgsave_time_sec", "-1")
	c.expect("SAVE", "OK")
	c.expectInfo("rdb_last_bgsave_time_sec", `\d+`, "rdb_current_bgsave_time_sec", "-1")
}
