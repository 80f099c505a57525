package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// popper is a bare connection, so that nothing is retried and it can leave at any time.
type popper struct {
	net.Conn
	in *bufio.Reader
}

func dialPopper(t *testing.T, n *harness.Node) popper {
	t.Helper()
	conn, err := net.Dial("tcp", n.Addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return popper{conn, bufio.NewReader(conn)}
}

func (p popper) send(t *testing.T, command string) popper {
	t.Helper()
	_, err := fmt.Fprintf(p, "%s\r\n", command)
	must(t, err)
	return p
}

func (p popper) reply(t *testing.T) fsmtest.Reply {
	t.Helper()
	reply, err := fsmtest.ReadReply(p.in)
	must(t, err)
	return reply
}

// expect compares the texts in the next reply, joined by spaces.
func (p popper) expect(t *testing.T, want string) {
	t.Helper()
	if reply := p.reply(t); poppedWords(reply) != want {
		t.Fatalf("got %v, want %s", reply, want)
	}
}

func poppedWords(r fsmtest.Reply) string {
	if r.Null {
		return "nil"
	}
	if len(r.Items) == 0 {
		return r.Text
	}
	var words []string
	for _, item := range r.Items {
		words = append(words, poppedWords(item))
	}
	return strings.Join(words, " ")
}

func awaitPoppers(t *testing.T, n *harness.Node, count int) {
	t.Helper()
	must(t, n.WaitInfo("blocked_clients", strconv.Itoa(count)))
}

func TestBlockingPops(t *testing.T) {
	c := startTrio(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, trio)
	}{
		{"wait on any node for a write on any other", popsWakeAcrossNodes},
		{"are served in order and only by their type", popsKeepTheirPlace},
		{"take nothing once they have left", popsThatLeftTakeNothing},
		{"lose nothing to a timeout", popTimeoutsLoseNothing},
		{"cost little when a thousand wait", popsDoNotStampede},
	} {
		t.Run(step.name, func(t *testing.T) {
			for _, n := range c.Nodes {
				awaitPoppers(t, n, 0)
			}
			must(t, c.leader.Client().FlushAll(t.Context()).Err())
			step.run(t, c)
		})
	}
	must(t, c.WaitConverged())
}

func popsWakeAcrossNodes(t *testing.T, c trio) {
	for _, pop := range []struct{ wait, write, want, left string }{
		{"BLPOP none k 0", "RPUSH k a b", "k a", "LPOP k"},
		{"BRPOP k k 0", "RPUSH k b a", "k a", "LPOP k"},
		{"BLMPOP 0 2 none k RIGHT COUNT 2", "RPUSH k b c a", "k a c", "LPOP k"},
		{"BLMOVE k to LEFT RIGHT 0", "RPUSH k b", "b", "LPOP to"},
		{"BRPOPLPUSH k to 0", "RPUSH k b", "b", "LPOP to"},
		{"BZPOPMIN none k 0", "ZADD k 1 a 2 b", "k a 1", "ZRANGE k 0 -1"},
		{"BZPOPMAX k 0", "ZADD k 2 a 1 b", "k a 2", "ZRANGE k 0 -1"},
		{"BZMPOP 0 1 k MIN COUNT 2", "ZADD k 1 a 2 c 3 b", "k a 1 c 2", "ZRANGE k 0 -1"},
	} {
		for _, pair := range [][2]*harness.Node{{c.leader, c.follower}, {c.follower, c.leader}, {c.follower, c.other}} {
			waiter := dialPopper(t, pair[0]).send(t, pop.wait)
			awaitPoppers(t, pair[0], 1)
			writer := dialPopper(t, pair[1]).send(t, pop.write)
			writer.reply(t)
			waiter.expect(t, pop.want)
			writer.send(t, pop.left).expect(t, "b")
			writer.send(t, "DEL k").reply(t)
			awaitPoppers(t, pair[0], 0)
		}
	}
}

func popsKeepTheirPlace(t *testing.T, c trio) {
	var waiters []popper
	for i, command := range []string{
		"BZPOPMIN k 0", "BLPOP k 0", "BLMOVE k next LEFT LEFT 0", "BLPOP next 0", "BLPOP k 0",
	} {
		waiters = append(waiters, dialPopper(t, c.follower).send(t, command))
		awaitPoppers(t, c.follower, i+1)
	}
	writer := dialPopper(t, c.other)
	writer.send(t, "SET k string").expect(t, "OK")
	writer.send(t, "RPUSH staged a b c").expect(t, "3")
	writer.send(t, "RENAME staged k").expect(t, "OK")
	for i, want := range []string{"k a", "b", "next b", "k c"} {
		waiters[i+1].expect(t, want)
	}
	writer.send(t, "ZADD k 1 m").expect(t, "1")
	waiters[0].expect(t, "k m 1")

	for _, step := range [][2]string{
		{"MULTI", "OK"}, {"BLPOP k 0", "QUEUED"}, {"BZPOPMIN k 0", "QUEUED"}, {"EXEC", "nil nil"},
	} {
		writer.send(t, step[0]).expect(t, step[1])
	}
}

func popsThatLeftTakeNothing(t *testing.T, c trio) {
	admin := dialPopper(t, c.follower)
	for how, want := range map[string]string{
		"TIMEOUT": "nil", "ERROR": "UNBLOCKED client unblocked via CLIENT UNBLOCK",
	} {
		waiter := dialPopper(t, c.follower)
		unblock := "CLIENT UNBLOCK " + waiter.send(t, "CLIENT ID").reply(t).Text + " " + how
		admin.send(t, unblock).expect(t, "0")
		waiter.send(t, "BLPOP k 0")
		eventually(t, func() error {
			if admin.send(t, unblock).reply(t).Text != "1" {
				return errors.New("the client is not blocked")
			}
			return nil
		})
		waiter.expect(t, want)
		awaitPoppers(t, c.follower, 0)
	}
	leaver := dialPopper(t, c.follower).send(t, "BLPOP k 0")
	awaitPoppers(t, c.follower, 1)
	stayer := dialPopper(t, c.follower).send(t, "BLPOP k 0")
	awaitPoppers(t, c.follower, 2)
	must(t, leaver.Close())
	awaitPoppers(t, c.follower, 1)
	dialPopper(t, c.other).send(t, "RPUSH k a b").expect(t, "2")
	stayer.expect(t, "k a")
	admin.send(t, "LPOP k").expect(t, "b")
}

// popTally is what the consumers of a queue received.
type popTally struct {
	mu                       sync.Mutex
	times                    map[string]int
	taken, timeouts, unknown atomic.Int64
}

// consumePops pops on each node, from four clients, until an element is "end".
func consumePops(t *testing.T, timeout string, nodes ...*harness.Node) (tally *popTally, wait func()) {
	tally = &popTally{times: map[string]int{}}
	var group sync.WaitGroup
	for i := range 4 * len(nodes) {
		p := dialPopper(t, nodes[i%len(nodes)])
		group.Go(func() {
			for {
				_, _ = fmt.Fprintf(p, "BLPOP k %s\r\n", timeout) // the read reports a failure
				switch reply, err := fsmtest.ReadReply(p.in); {
				case err != nil:
					t.Error(err)
					return
				case reply.Null:
					tally.timeouts.Add(1)
				case strings.HasPrefix(reply.Text, "CLUSTERDOWN"):
				case reply.Kind == '-':
					tally.unknown.Add(1)
				case reply.Items[1].Text == "end":
					return
				default:
					tally.mu.Lock()
					tally.times[reply.Items[1].Text]++
					tally.mu.Unlock()
					tally.taken.Add(1)
				}
			}
		})
	}
	return tally, func() {
		ends := strings.Fields(strings.Repeat("end ", 100))
		client := nodes[0].Client()
		eventually(t, func() error { return client.RPush(context.Background(), "k", ends).Err() })
		group.Wait()
	}
}

// check allows one element to be missing for each pop whose outcome was reported as unknown.
func (tally *popTally) check(t *testing.T, pushed int) {
	t.Helper()
	for element, times := range tally.times {
		if times != 1 {
			t.Errorf("%s was delivered %d times", element, times)
		}
	}
	if missing := int64(pushed - len(tally.times)); missing < 0 || missing > tally.unknown.Load() {
		t.Errorf("%d of %d elements are missing, after %d unknown outcomes", missing, pushed, tally.unknown.Load())
	}
}

func popTimeoutsLoseNothing(t *testing.T, c trio) {
	tally, wait := consumePops(t, "0.002", c.Nodes...)
	client, pushed := c.other.Client(), 0
	for ; !t.Failed() && (pushed < 200 || tally.timeouts.Load() < 200); pushed++ {
		must(t, client.RPush(t.Context(), "k", pushed).Err())
	}
	wait()
	tally.check(t, pushed)
}

func popsDoNotStampede(t *testing.T, c trio) {
	const each = 334
	var served atomic.Int64
	for _, n := range c.Nodes {
		for range each {
			p := dialPopper(t, n).send(t, "BLPOP k 0")
			go func() {
				if reply, err := fsmtest.ReadReply(p.in); err == nil && poppedWords(reply) == "k a" {
					served.Add(1)
				}
			}()
		}
		awaitPoppers(t, n, each)
	}
	client := c.leader.Client()
	before := infoInt(t, c.leader, "raft_applied_index")
	const pushes = 20
	for i := range int64(pushes) {
		must(t, client.RPush(t.Context(), "k", "a").Err())
		eventually(t, func() error {
			if got := served.Load(); got != i+1 {
				return fmt.Errorf("%d pushes served %d clients", i+1, got)
			}
			return nil
		})
	}
	// A push is one entry, and one attempt from each node. The rest is room for the cluster's own.
	entries := infoInt(t, c.leader, "raft_applied_index") - before
	t.Logf("%d pushes took %d log entries", pushes, entries)
	if entries > 6*pushes {
		t.Error("that is too many")
	}
	eventually(t, func() error {
		blocked := int64(0)
		for _, n := range c.Nodes {
			blocked += infoInt(t, n, "blocked_clients")
		}
		if blocked != 3*each-pushes {
			return fmt.Errorf("%d clients are blocked", blocked)
		}
		return nil
	})
}

func TestBlockingPopsRideThroughAnElection(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	idle := dialPopper(t, c.follower).send(t, "BZPOPMIN z 0")
	awaitPoppers(t, c.follower, 1)
	tally, wait := consumePops(t, "0", c.follower, c.other)
	awaitPoppers(t, c.follower, 5)
	awaitPoppers(t, c.other, 4)

	// The leader dies with pops in flight.
	elements := make([]string, 3000)
	for i := range elements {
		elements[i] = strconv.Itoa(i)
	}
	must(t, c.leader.Client().RPush(ctx, "k", elements).Err())
	eventually(t, func() error {
		if tally.taken.Load() == 0 {
			return errors.New("nothing has been popped")
		}
		return nil
	})
	c.leader.Kill()
	t.Logf("%d elements were popped before the kill", tally.taken.Load())

	client := c.other.Client()
	eventually(t, func() error { return client.ZAdd(ctx, "z", redis.Z{Score: 1, Member: "m"}).Err() })
	idle.expect(t, "z m 1")
	wait()
	tally.check(t, len(elements))
}
