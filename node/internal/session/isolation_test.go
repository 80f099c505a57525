package session_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/session"
)

// setReady makes a wait one on this shard. It is generic because fsm does not export the type of a call.
func setReady[Call any](ready *func(Call, []byte) bool) {
	*ready = func(Call, []byte) bool { return true }
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	b := &backend{run: func(r *session.Request) (session.Result, error) {
		switch string(r.Ops[0].Args[1]) {
		case "bug":
			panic("a bug in a read")
		case "caught":
			return echo(r, 1), session.ErrPanicked
		case "queue":
			r.Client.Started()
			wait := fsm.Wait{Keys: r.Ops[0].Args[1:2]}
			setReady(&wait.Ready)
			r.Client.Block(0, wait)
			r.Client.Finished(0, fsm.Succeeded)
			return session.Result{Answered: 1}, nil
		}
		return echo(r, len(r.Ops)), nil
	}}
	s := serve(t, b, nil, session.Command{Name: "bug", Arity: 1, Run: func(*session.Session, [][]byte) error {
		panic("a bug in a command of the node")
	}})
	var waking sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer waking.Wait()
	defer stop()
	waking.Go(func() {
		b.hubs.Blocked.Run(ctx, func(int, *fsm.Wait, []byte) int { panic("a bug in a test for readiness") })
	})

	bystander := s.dial()
	s.dial().expect("GET bug", "(closed)")
	s.dial().expect("GET caught ; GET bug ; CLIENT INFO", `"caught"`, "(closed)")
	s.dial().expect("BUG", "(closed)")
	blocked := s.dial()
	blocked.send("BLPOP queue 0")
	eventually(t, "the client wait", func() bool { return b.hubs.Blocked.Len() == 1 })
	b.hubs.Blocked.Changed(0, []byte("queue"))
	blocked.receive("(closed)")
	s.Go(func() { panic("a bug in a job") })

	for _, cause := range []string{"a read", "a command of the node", "a test for readiness", "a job"} {
		eventually(t, cause+" in the log", func() bool { return strings.Contains(b.logged(), "a bug in "+cause) })
	}
	bystander.expect("GET k", `"k"`)
	eventually(t, "the sessions released", func() bool { return s.Clients() == 1 && b.hubs.Blocked.Len() == 0 })
}

func TestWhatOneConnectionHoldsIsBounded(t *testing.T) {
	c := serve(t, new(backend), map[string]string{"client-query-buffer-limit": "1mb"}).dial()
	c.expect("BLPOP "+strings.Repeat("k ", 100_001)+"0", "(error) ERR a blocking command may name at most 100000 keys")
	c.expect("BLPOP "+strings.Repeat("k ", 100_000)+"0", `"0"`)
	c.expect("CLIENT TRACKING ON BCAST PREFIX "+strings.Repeat("p", 1025),
		"(error) ERR a tracked prefix may have at most 1024 bytes")

	first, second := strings.Repeat("a", 600_000), strings.Repeat("b", 600_000)
	confirmed := func(verb, name string, n int) string { return fmt.Sprintf("[%q, %q, %d]", verb, name, n) }
	c.expect("SUBSCRIBE "+first, confirmed("subscribe", first, 1))
	c.expect("PSUBSCRIBE "+second,
		"(error) ERR the connection's subscriptions would be larger than client-query-buffer-limit")
	c.expect("SUBSCRIBE "+first, confirmed("subscribe", first, 1))
	c.expect("UNSUBSCRIBE", confirmed("unsubscribe", first, 0))
	c.expect("PSUBSCRIBE "+second, confirmed("psubscribe", second, 1))
}

func TestCostlyPatternsCostOnlyTheirSubscriber(t *testing.T) {
	b := new(backend)
	s := serve(t, b, nil)
	greedy, modest := s.dial(), s.dial()
	// Matched in full, this would take ten billion steps.
	channel := strings.Repeat("a", 200_000)
	greedy.send("PSUBSCRIBE a* *" + channel[:100_000] + "b")
	modest.expect("PSUBSCRIBE a*", `["psubscribe", "a*", 1]`)
	eventually(t, "the patterns", func() bool { return b.hubs.PubSub.Topics(pubsub.Pattern) == 2 })

	b.hubs.PubSub.Publish([]byte(channel), []byte("m"), false)
	modest.receive(fmt.Sprintf(`["pmessage", "a*", %q, "m"]`, channel))
	eventually(t, "the greedy client go", func() bool { return s.Clients() == 1 })
	if !strings.Contains(b.logged(), "its patterns take too long to match") {
		t.Errorf("the log says %q", b.logged())
	}
	modest.expect("PING", `["pong", ""]`)
}

func TestMadeUpErrorCodesLeaveRoomForRealOnes(t *testing.T) {
	s := serve(t, new(backend), nil, session.Command{Name: "fail", Arity: 2,
		Run: func(_ *session.Session, args [][]byte) error { return fmt.Errorf("%s failed", args[1]) }})
	c := s.dial()
	for i := range 200 {
		code := fmt.Sprintf("X%c%c", 'A'+i/26, 'A'+i%26)
		c.expect("FAIL "+code, "(error) "+code+" failed")
	}
	c.expect("FAIL OOM", "(error) OOM failed")
	if counts := s.Counters.Errors(); len(counts) != 130 || counts["OOM"] != 1 || counts["ERR"] != 72 {
		t.Errorf("the counts are %v", counts)
	}
}
