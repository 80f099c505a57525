package node_test

import (
	"strings"
	"testing"
)

func TestOnce(t *testing.T) {
	nodes := startThree(t)
	pair := func(t *testing.T) (a, b *conn) { return dial(t, nodes[0].Addr()), dial(t, nodes[1].Addr()) }
	const reused = ".*ERR this ONCE token was used for another command.*"
	queue := func(c *conn, commands ...string) {
		c.t.Helper()
		c.expect("MULTI", "OK")
		for _, command := range commands {
			c.expect(command, "QUEUED")
		}
	}

	t.Run("a resend", func(t *testing.T) {
		a, b := pair(t)
		a.expect("ONCE t INCR n", "(integer) 1")
		b.expect("once t incr n", "(integer) 1")
		b.expectMatch("INFO stats", `(?s).*once_tokens:1\\r.*once_bytes:78\\r.*once_replays:1\\r.*`)
		b.expectMatch("ONCE t DECR n", reused)
		b.expectMatch("ONCE t INCR m", reused)
		b.expect("SELECT 1", "OK")
		b.expectMatch("ONCE t INCR n", reused)
		a.do("HELLO 3")
		a.expectMatch("ONCE t INCR n", ".*APPLIED the command was applied, and its reply is in RESP2.*")
		a.expect("INCR n", "(integer) 2")
	})

	t.Run("what cannot be wrapped", func(t *testing.T) {
		a, _ := pair(t)
		a.expectMatch("ONCE x", ".*wrong number of arguments for 'once'.*")
		a.expectMatch("ONCE x SET k", ".*wrong number of arguments for 'set'.*")
		a.expectMatch(`ONCE "" SET k v`, ".*1 to 256 bytes.*")
		a.expectMatch("ONCE "+strings.Repeat("x", 257)+" SET k v", ".*1 to 256 bytes.*")
		a.expectMatch("ONCE x mayfly.expire k", ".*unknown command.*")
		a.expectMatch("ONCE x EXEC", ".*EXEC without MULTI.*")
		for _, command := range []string{"GET k", "CONFIG SET hz 5", "ONCE y SET k v", "MULTI"} {
			a.expectMatch("ONCE x "+command, ".*ONCE wraps only writes.*")
		}
		a.expectMatch(`EVAL "return redis.call('ONCE', 'x', 'SET', 'k', 'v')" 0`, ".*not allowed from script.*")
		queue(a)
		a.expectMatch("ONCE x SET k v", ".*ONCE can wrap only EXEC.*")
		a.expectMatch("EXEC", ".*EXECABORT.*")
		queue(a, "SET k v", "SELECT 1")
		a.expectMatch("ONCE x EXEC", ".*EXECABORT.*cannot cover 'select'.*")
		a.expect("ONCE x SETNX k v", "(integer) 1")
	})

	t.Run("users", func(t *testing.T) {
		a, b := pair(t)
		a.expect("ACL SETUSER ann on >secret ~ann:* +incr", "OK")
		b.expect("AUTH ann secret", "OK")
		a.expect("ONCE shared INCR ann:n", "(integer) 1")
		b.expect("ONCE shared INCR ann:n", "(integer) 2")
		b.expect("ONCE shared INCR ann:n", "(integer) 2")
		b.expectMatch("ONCE u INCR other", ".*NOPERM.*")
		b.expectMatch("ONCE u DEL ann:n", ".*NOPERM.*")
	})

	t.Run("a transaction", func(t *testing.T) {
		a, b := pair(t)
		a.expect("WATCH balance", "OK")
		queue(a, "INCR balance", "GET balance")
		first := a.do("ONCE pay EXEC")
		b.expect("WATCH balance", "OK")
		a.expect("INCR balance", "(integer) 2")
		queue(b, "INCR balance", "GET balance")
		b.expect("ONCE pay EXEC", first)
		queue(b, "INCR balance")
		b.expectMatch("ONCE pay EXEC", reused)

		// The resend of an aborted transaction has no watch, and still must not run.
		a.expect("WATCH balance", "OK")
		b.expect("INCR balance", "(integer) 3")
		for _, c := range []*conn{a, b} {
			queue(c, "INCR balance")
			c.expect("ONCE aborted EXEC", "(nil array)")
		}
		a.expect("GET balance", `"3"`)
	})

	t.Run("replies that differ by node", func(t *testing.T) {
		a, b := pair(t)
		listener := dial(t, nodes[0].Addr())
		listener.do("SUBSCRIBE news")
		a.expect("ONCE p PUBLISH news first", "(integer) 0")
		b.expect("ONCE p PUBLISH news first", "(integer) 0")
		a.expect("PUBLISH news second", "(integer) 1")
		for _, want := range []string{"first", "second"} {
			if got := listener.read(); !strings.Contains(got, want) {
				t.Errorf("heard %s, want %s", got, want)
			}
		}
		queue(a, "SET idle v", "OBJECT IDLETIME idle")
		a.expectMatch("ONCE idle EXEC", "(?s).*not allowed under ONCE.*")
	})

	t.Run("a blocking pop", func(t *testing.T) {
		a, b := pair(t)
		producer := dial(t, nodes[2].Addr())
		a.expect("ONCE job BLPOP jobs 0.01", "(nil array)")
		for i, c := range []*conn{a, b} {
			c.send("ONCE job BLPOP jobs 0")
			observer := dial(t, nodes[i].Addr())
			eventually(t, "a blocked client", func() bool {
				return strings.Contains(observer.do("INFO clients"), "blocked_clients:1")
			})
		}
		producer.expect("RPUSH jobs first", "(integer) 1")
		for _, c := range []*conn{a, b} {
			if got := c.read(); !strings.Contains(got, "first") {
				t.Errorf("popped %s", got)
			}
		}
		producer.expect("RPUSH jobs second", "(integer) 1")
		producer.expectMatch("ONCE job BLPOP jobs 0", "(?s).*first.*")
		producer.expect("LLEN jobs", "(integer) 1")
	})
}
