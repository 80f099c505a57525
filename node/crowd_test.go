package node_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func awaitBlocked(c *conn, n int) {
	eventually(c.t, "clients blocked", func() bool { return infoField(c, "blocked_clients") == strconv.Itoa(n) })
}

func TestWaitingClientComesFirst(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	waiter, rival, remote := dial(t, nodes[1].Addr()), dial(t, nodes[1].Addr()), dial(t, nodes[2].Addr())
	for _, c := range []struct{ wait, push, pushed, pop, served, left string }{
		{"BLPOP l 0", "RPUSH l j", "(integer) 1", "BLPOP l 0.01", `["l", "j"]`, "(nil array)"},
		{"BLPOP l 0", "RPUSH l j k", "(integer) 2", "LPOP l", `["l", "j"]`, `"k"`},
		{"BLMPOP 0 1 l LEFT COUNT 2", "RPUSH l i j k", "(integer) 3", "RPOPLPUSH l m", `["l", ["i", "j"]]`, `"k"`},
		{"BZPOPMIN z 0", "ZADD z 1 j", "(integer) 1", "ZPOPMIN z", `["z", "j", "1"]`, "[]"},
	} {
		for _, pusher := range []*conn{rival, remote} {
			waiter.send(c.wait)
			awaitBlocked(rival, 1)
			if pusher == rival {
				rival.send(c.push, c.pop)
				compare(t, c.pushed, rival.read())
			} else {
				remote.expect(c.push, c.pushed)
				rival.send(c.pop)
			}
			compare(t, c.left, rival.read())
			compare(t, c.served, waiter.read())
		}
	}
}

func TestOnePushServesACrowdInOrderWithFewCommits(t *testing.T) {
	t.Parallel()
	const crowd, elements = 300, 250
	n := startAlone(t, nil)
	pusher := dial(t, n.Addr())
	var waiters []*conn
	for i := range crowd {
		waiters = append(waiters, dial(t, n.Addr()))
		waiters[i].send("BLPOP jobs 0")
		awaitBlocked(pusher, i+1)
	}
	push := "RPUSH jobs"
	for i := range elements {
		push += fmt.Sprint(" ", i)
	}
	applied := func() int {
		index, err := strconv.Atoi(infoField(pusher, "master_repl_offset"))
		must(t, err)
		return index
	}
	before := applied()
	pusher.expect(push, fmt.Sprint("(integer) ", elements))
	for i, w := range waiters[:elements] {
		compare(t, fmt.Sprintf(`["jobs", "%d"]`, i), w.read())
	}
	awaitBlocked(pusher, crowd-elements)
	entries := applied() - before
	t.Log("log entries:", entries)
	if entries >= elements {
		t.Errorf("%d waiters took %d log entries", elements, entries)
	}
}

func TestClientScope(t *testing.T) {
	t.Parallel()
	nodes := startThree(t)
	asker, other := dial(t, nodes[0].Addr()), dial(t, nodes[1].Addr())
	ids := map[string]bool{}
	for _, n := range nodes {
		c := dial(t, n.Addr())
		ids[c.do("CLIENT ID")] = true
		c.expect(`SUBSCRIBE "\xff"`, `["subscribe", "\xff", 1]`)
	}
	if len(ids) != len(nodes) {
		t.Error("the nodes share client IDs:", ids)
	}
	expectSubscribers := func(n int) {
		t.Helper()
		asker.expect(`PUBSUB NUMSUB "\xff"`, fmt.Sprintf(`["\xff", %d]`, n))
		asker.expect(`PUBLISH "\xff" m`, fmt.Sprint("(integer) ", n))
		if list := asker.do("CLIENT LIST TYPE pubsub"); strings.Count(list, " sub=1 ") != n {
			t.Errorf("want %d subscribers in %s", n, list)
		}
	}
	expectSubscribers(1)
	asker.expect("CONFIG SET client-scope cluster", "OK")
	expectSubscribers(3)
	asker.expect("PUBSUB CHANNELS", `["\xff"]`)

	// Without the pause the two would be one batch, and the first reply would follow the write.
	asker.expect("CLIENT PAUSE 600000 WRITE", "OK")
	other.send("GET k", "SET k v")
	compare(t, "(nil)", other.read())
	asker.expect("GET k", "(nil)")
	asker.expect("CLIENT UNPAUSE", "OK")
	compare(t, "OK", other.read())

	id := strings.TrimPrefix(other.do("CLIENT ID"), "(integer) ")
	other.send("BLPOP nothing 0")
	eventually(t, "the wait ended", func() bool { return asker.do("CLIENT UNBLOCK "+id+" ERROR") == "(integer) 1" })
	compare(t, "(error) UNBLOCKED client unblocked via CLIENT UNBLOCK", other.read())
	asker.expect("CLIENT KILL ID "+id, "(integer) 1")
	compare(t, "(closed)", other.read())

	must(t, nodes[2].Close())
	expectSubscribers(2)
}
