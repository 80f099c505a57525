package node_test

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

func TestMoreDatabases(t *testing.T) {
	nodes := startThreeLike(t, node.Config{Settings: map[string]string{"databases": "32"}})
	a, b := dial(t, nodes[0].Addr()), dial(t, nodes[1].Addr())
	for _, c := range []*conn{a, b} {
		c.expect("SELECT 32", "(error) ERR DB index is out of range")
		c.expect("SELECT 31", "OK")
	}

	b.send("BLPOP jobs 0")
	awaitBlocked(dial(t, nodes[1].Addr()), 1)
	a.expect("RPUSH jobs j", "(integer) 1")
	b.expectNext(`["jobs", "j"]`)

	b.expect("WATCH k", "OK")
	a.expect("SET k v", "OK")
	b.expect("MULTI", "OK")
	b.expectMatch("EXEC", `\(nil.*`)
	a.expect("COPY k k DB 20", "(integer) 1")
	a.expectMatch("INFO keyspace", `(?s).*db20:keys=1,.*db31:keys=1,.*`)

	for _, strategy := range []string{"deadline", "sample"} {
		a.expect("CONFIG SET expire-strategy "+strategy, "OK")
		a.expect("SET brief v PX 1", "OK")
		eventually(t, "the leader removes the key by "+strategy, func() bool {
			return strings.Contains(a.do("INFO keyspace"), "db31:keys=1,")
		})
	}

	a.expect("CONFIG SET maxmemory-policy allkeys-random maxmemory 1", "OK")
	eventually(t, "the keys are evicted", func() bool { return !strings.Contains(a.do("INFO keyspace"), "keys=") })
}
