package session_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/session"
)

const (
	down    = "(error) " + string(session.ErrDown)
	unknown = "(error) " + string(session.ErrUnknown)
)

func TestAPipelineIsOneRequest(t *testing.T) {
	b := new(backend)
	c := serve(t, b, nil).dial()
	c.expect("GET a ; PING ; GET b", `"a"`, "PONG", `"b"`)
	c.expect("GET a ; SET b 1 ; ECHO e ; GET", `"a"`, `"1"`, `"e"`,
		"(error) ERR wrong number of arguments for 'get' command")
	// READONLY changes how later commands run, so those ahead of it go first.
	c.expect("GET a ; READONLY ; GET b", `"a"`, "OK", `"b"`)
	b.expectRequests(t, "barrier: GET a, GET b", "log: GET a, SET b 1", "barrier: GET a", "local: GET b")
}

func TestALongPipelineIsSplitButATransactionIsNot(t *testing.T) {
	const n = 3000
	b := new(backend)
	c := serve(t, b, nil).dial()
	gets, answers := strings.Repeat("GET k ; ", n), slices.Repeat([]string{`"k"`}, n)
	c.expect(gets+"PING", append(answers, "PONG")...)
	for _, request := range b.seen() {
		if size := strings.Count(request, "GET"); size > 1024 {
			t.Errorf("a batch has %d commands", size)
		}
	}
	before := len(b.seen())
	c.expect("MULTI ; "+gets+"EXEC", "OK")
	c.receive(slices.Repeat([]string{"QUEUED"}, n)...)
	c.receive("[" + strings.Join(answers, ", ") + "]")
	if requests := len(b.seen()) - before; requests != 1 {
		t.Errorf("the transaction took %d requests", requests)
	}
}

func TestWhatTheBackendPutsOffIsSentAgainInOrder(t *testing.T) {
	firstRead := make(chan struct{})
	b := &backend{run: func(r *session.Request) (session.Result, error) {
		if len(r.Ops) < 3 {
			select {
			case <-firstRead: // the first reply has not waited for the rest
			case <-t.Context().Done():
			}
		}
		return echo(r, 1), nil
	}}
	c := serve(t, b, nil).dial()
	c.expect("SET a 1 ; PING ; GET b ; SET c 3", `"1"`, "PONG")
	close(firstRead)
	c.receive(`"b"`, `"3"`)
	b.expectRequests(t, "log: SET a 1, GET b, SET c 3", "log: GET b, SET c 3", "log: SET c 3")
}

func TestDeferredWritesAreNotAllSentEachTime(t *testing.T) {
	b := &backend{run: func(r *session.Request) (session.Result, error) {
		n := 1
		for n < len(r.Ops) && r.Ops[0].InTx && r.Ops[n].InTx {
			n++
		}
		result := echo(r, n)
		for ; result.Answered < len(r.Ops); result.Answered++ {
			r.Client.Finished(result.Answered, fsm.Deferred)
		}
		return result, nil
	}}
	c := serve(t, b, nil).dial()
	c.expect("DEL a ; DEL b ; DEL c ; MULTI ; GET d ; GET e ; EXEC ; DEL f",
		`"a"`, `"b"`, `"c"`, "OK", "QUEUED", "QUEUED", `["d", "e"]`, `"f"`)
	b.expectRequests(t, "log: DEL a, DEL b, DEL c, GET d, GET e, DEL f",
		"log: DEL b, DEL c, GET d, GET e", "log: DEL c, GET d, GET e", "log: GET d, GET e", "log: DEL f")
}

func TestTransactionsThatOnlyReadAreKeptApart(t *testing.T) {
	b := new(backend)
	c := serve(t, b, nil).dial()
	c.expect("MULTI ; GET a ; EXEC ; MULTI ; GET b ; EXEC", "OK", "QUEUED", `["a"]`, "OK", "QUEUED", `["b"]`)
	b.expectRequests(t, "barrier: GET a, script exists -, GET b")
}

// failOn returns a backend that fails each request whose first command names the key.
func failOn(key string, err error) *backend {
	return &backend{run: func(r *session.Request) (session.Result, error) {
		if slices.ContainsFunc(r.Ops[0].Args, func(arg []byte) bool { return string(arg) == key }) {
			return session.Result{}, err
		}
		return echo(r, len(r.Ops)), nil
	}}
}

func TestClusterDownFailsAllThatWasReceivedWithIt(t *testing.T) {
	b := failOn("lost", session.ErrDown)
	c := serve(t, b, nil).dial()
	c.expect("SET lost 1 ; READWRITE ; SET b 2", down, "OK", down)
	c.expect("SET c 3", `"3"`)
	b.expectRequests(t, "log: SET lost 1", "log: SET c 3")
}

func TestTheReadAfterAnUnknownOutcomeGoesThroughTheLog(t *testing.T) {
	b := failOn("lost", session.ErrUnknown)
	c := serve(t, b, nil).dial()
	c.expect("SET lost 1", unknown)
	c.expect("GET a", `"a"`)
	c.expect("GET b", `"b"`)
	b.expectRequests(t, "log: SET lost 1", "log: GET a", "barrier: GET b")
}

func TestAPushWaitsForTheRepliesBeingBuilt(t *testing.T) {
	b := new(backend)
	b.run = func(r *session.Request) (session.Result, error) {
		b.hubs.PubSub.Publish([]byte("news"), []byte("hello"), false)
		return echo(r, len(r.Ops)), nil
	}
	c := serve(t, b, nil).dial()
	c.send("HELLO 3")
	c.skip()
	c.send("SUBSCRIBE news")
	c.skip()
	c.expect("GET a", `"a"`, `(push) ["message", "news", "hello"]`)

	b.hubs.Gap()
	c.receive("(closed)")
	eventually(t, "the subscription end", func() bool { return b.hubs.PubSub.Topics(pubsub.Channel) == 0 })
}

// unwatched reports whether the watch that began with the key has been ended. The rest of its name is random.
func (b *backend) unwatched(key string) bool {
	ops := []fsm.Op{fsm.UnwatchOp(fsm.WatchName("", 0, []byte(key)))}
	start := describe(&session.Request{Writes: true, Ops: ops})
	return slices.ContainsFunc(b.seen(), func(request string) bool { return strings.HasPrefix(request, start) })
}

func TestAWatchIsEndedOnlyIfItMayHaveReachedTheLog(t *testing.T) {
	for err, dropped := range map[error]bool{session.ErrDown: false, session.ErrUnknown: true} {
		b := failOn("lost", err)
		s := serve(t, b, nil)
		c := s.dial()
		c.expect("WATCH lost ; UNWATCH", fmt.Sprint("(error) ", err), "OK")
		// A second watch, ended by the disconnect, shows when the first would have been.
		c.expect("WATCH k", `"k"`)
		must(t, c.Close())
		eventually(t, "the watches end", func() bool {
			return b.unwatched("k") && b.unwatched("lost") == dropped
		})
		s.stop()
		if b.unwatched("lost") != dropped {
			t.Errorf("after %v the backend got %q", err, b.seen())
		}
	}
}
