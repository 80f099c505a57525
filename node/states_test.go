package node_test

import "testing"

func TestEmptyArraysArePassedOver(t *testing.T) {
	t.Parallel()
	n := startAlone(t, nil)
	for _, addr := range []string{n.Addr(), n.SentinelAddr()} {
		c := dial(t, addr)
		for _, empty := range []string{"*0\r\n", "*-1\r\n", "*0\r\n*0\r\n", "\r\n"} {
			// The first reply shows that the empty command was read with nothing behind it.
			_, err := c.Write([]byte("*1\r\n$4\r\nPING\r\n" + empty))
			must(t, err)
			compare(t, "PONG", c.read())
			c.expect("PING", "PONG")
		}
	}
}

func TestClientListShowsTheCommandThatIsRunning(t *testing.T) {
	t.Parallel()
	n := startAlone(t, nil)
	c, blocked := dial(t, n.Addr()), dial(t, n.Addr())
	blocked.send("BLPOP nothing 0")
	awaitBlocked(c, 1)
	c.expectMatch("CLIENT LIST", `.* cmd=client\|list .* cmd=blpop .*`)
}

func TestResentTransactionGetsItsReplyWhenMemoryIsFull(t *testing.T) {
	t.Parallel()
	c := dial(t, startAlone(t, nil).Addr())
	send := func(token, queued, reply string) {
		t.Helper()
		c.expect("MULTI", "OK")
		c.expectMatch("INCR n", queued)
		c.expectMatch("ONCE "+token+" EXEC", reply)
	}
	eventually(t, "ONCE allowed", func() bool { return c.do("ONCE warm DEL n") == "(integer) 0" })
	send("first", "QUEUED", `\[1\]`)
	c.expect("CONFIG SET maxmemory 1", "OK")
	send("first", `\(error\) OOM .*`, `\[1\]`)
	send("second", `\(error\) OOM .*`, `\(error\) EXECABORT .*OOM.*`)
	c.expect("GET n", `"1"`)
}
