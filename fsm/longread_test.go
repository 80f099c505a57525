package fsm_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// large is a value that takes a long read.
var large = strings.Repeat("v", 8<<20)

func bulk(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

// witness is a rig that notes what the machine tells its client and its observer.
type witness struct {
	*rig
	notes []string
	// restarted, if set, is called when the second attempt at a read starts.
	restarted func()
	starts    int
}

func newWitness(t *testing.T) *witness {
	w := &witness{rig: &rig{t: t, now: epoch}}
	w.machine = fsm.New(fsm.Options{Observer: w})
	w.apply(op("SET", "large", large), op("SET", "small", "old"))
	w.notes = nil
	return w
}

func (w *witness) Started() {
	w.starts++
	if w.starts == 2 && w.restarted != nil {
		w.restarted()
	}
}

func (w *witness) Finished(op int, _ fsm.Outcome) {
	w.notes = append(w.notes, fmt.Sprint("finished ", op))
}
func (w *witness) KeyRead(_ int, key []byte) { w.notes = append(w.notes, "read "+string(key)) }

func (w *witness) Changed(_ int, key []byte, _ fsm.Client) {
	w.notes = append(w.notes, "changed "+string(key))
}

func (w *witness) query(ops ...fsm.Op) (replies string, answered int) {
	var out resp.Writer
	answered, _, err := w.machine.Read(&fsm.Query{Ops: ops, Now: w.now, Client: w, Out: &out})
	w.check(err)
	return string(out.Buf), answered
}

func (w *witness) expectNotes(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.notes, want) {
		w.t.Errorf("got %q, want %q", w.notes, want)
	}
	w.notes = nil
}

// The write in the middle of the read would deadlock if the read held the lock.
func TestALongReadLetsWritesGoOn(t *testing.T) {
	w := newWitness(t)
	w.restarted = func() { w.apply(op("SET", "small", "new")) }
	replies, answered := w.query(op("MGET", "large", "small"), op("GET", "small"))
	if answered != 1 || replies != "*2\r\n"+bulk(large)+bulk("old") {
		t.Errorf("answered %d, ending in %q", answered, replies[max(0, len(replies)-20):])
	}
	// A client that caches the old value must hear of the change after it has signed up.
	w.expectNotes("changed small", "read large", "read small", "changed small", "finished 0")
}

func TestALongTransactionSeesOneMoment(t *testing.T) {
	w := newWitness(t)
	w.restarted = func() { w.apply(op("SET", "small", "new")) }
	ops := []fsm.Op{op("GET", "small"), op("GET", "large"), op("GET", "small")}
	for i := range ops {
		ops[i].InTx = true
	}
	if replies, answered := w.query(ops...); answered != 3 || replies != bulk("old")+bulk(large)+bulk("old") {
		t.Errorf("answered %d, with %d bytes", answered, len(replies))
	}
}

func TestAPipelineOfReadsYieldsByWork(t *testing.T) {
	w := newWitness(t)
	ops := slices.Repeat([]fsm.Op{op("EXISTS", large[:1<<20])}, 1000)
	replies, answered := w.query(ops...)
	if answered == 0 || answered > 100 || replies != strings.Repeat(":0\r\n", answered) {
		t.Errorf("answered %d in one turn: %.40q", answered, replies)
	}
}

func TestLongReadsAmongWritesRunAfterTheEntry(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for ctx, long := range map[context.Context]string{
		t.Context(): "*2\r\n" + bulk(large) + bulk("first"),
		stopped:     "-ERR the node is stopping\r\n",
	} {
		w := newWitness(t)
		var out resp.Writer
		var postponed fsm.Postponed
		payload := fsm.AppendPayload(nil,
			op("SET", "small", "first"), op("MGET", "large", "small"), op("SET", "small", "second"), op("DBSIZE"))
		part := fsm.Part{Payload: payload, Client: w, Out: &out, Postponed: &postponed}
		w.check(w.machine.Apply(&fsm.Entry{Level: level.Newest, Time: w.now, Parts: []fsm.Part{part}}))
		w.expectNotes("changed small", "finished 0", "changed small")

		postponed.Finish(ctx)
		if got, want := string(out.Buf), "+OK\r\n"+long+"+OK\r\n:2\r\n"; got != want {
			t.Errorf("the replies end in %q, want %q", got[len(got)-30:], want[len(want)-30:])
		}
		w.notes = w.notes[len(w.notes)-3:]
		w.expectNotes("finished 1", "finished 2", "finished 3")
	}
}
