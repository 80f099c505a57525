package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// sender is a client whose entry has been applied, and whose long reads have yet to run.
type sender struct {
	out       resp.Writer
	postponed fsm.Postponed
}

func (w *workRig) send(ops ...fsm.Op) *sender {
	s := &sender{}
	part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...), Client: w, Out: &s.out, Postponed: &s.postponed}
	w.check(w.machine.Apply(&fsm.Entry{Level: level.Newest, Time: w.now, Parts: []fsm.Part{part}}))
	return s
}

func (s *sender) expect(t *testing.T, during, inTheEnd string) {
	t.Helper()
	first := onOneLine(s.out.Buf)
	s.postponed.Finish(t.Context())
	if last := onOneLine(s.out.Buf); first != during || last != inTheEnd {
		t.Errorf("the replies are %.200q after the entry, and %.200q in the end", first, last)
	}
}

func TestLongReadsInARowShareAFork(t *testing.T) {
	w := newWorkRig(t, 0)
	w.do("SETRANGE k 20000000 x")
	count := op("BITCOUNT", "k")
	s := w.send(count, op("DBSIZE"), count, op("SETBIT", "k", "0", "1"), count, count)
	if forks := w.machine.PostponedForks(); forks != 2 {
		t.Errorf("%d forks are held, want 2", forks)
	}
	s.expect(t, "", ":4 :1 :4 :0 :5 :5")
	if forks := w.machine.PostponedForks(); forks != 0 {
		t.Errorf("%d forks are left", forks)
	}
}

func TestForksOfAllClientsAreBounded(t *testing.T) {
	w := newWorkRig(t, 0)
	w.do("SETRANGE k 20000000 x")
	// Its compilation is charged first, so an attempt at it takes no time.
	long := op("EVAL_RO", "return 1 --"+strings.Repeat("-", 20_000), "0")
	var senders []*sender
	for range fsm.MaxForks {
		senders = append(senders, w.send(long))
	}
	w.send(op("BITCOUNT", "k")).expect(t, ":4", ":4")

	// Each is charged for 500 KB of source, and is compiled once.
	longer := op("EVAL_RO", "return 1 --"+strings.Repeat("-", 500_000), "0")
	const refusal = "-ERR too many long reads are waiting on this node; send this one apart from writes"
	want := strings.Repeat(":1 ", 13) + refusal + " :1"
	w.send(append(slices.Repeat([]fsm.Op{longer}, 14), op("INCR", "n"))...).expect(t, want, want)

	for _, s := range senders {
		s.expect(t, "", ":1")
	}
	w.send(long).expect(t, "", ":1")
}

func TestForksKeepABoundedAmountOfOldData(t *testing.T) {
	const valueBytes, clients = 20 << 20, 8
	w := newWorkRig(t, 0)
	set := op("SET", "k", strings.Repeat("\x01", valueBytes))
	var senders []*sender
	for range clients {
		senders = append(senders, w.send(set, op("BITCOUNT", "k")))
	}
	// The fifth client finds four old values kept, which is past 64 MiB.
	for i, s := range senders {
		whole := fmt.Sprint("+OK :", valueBytes)
		if i < 4 {
			s.expect(t, "+OK", whole)
		} else {
			s.expect(t, whole, whole)
		}
	}
}

func TestAForkKeepsItsScriptsAndFunctions(t *testing.T) {
	const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db" // of "return 1"
	library := func(result int) fsm.Op {
		return op("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf("#!lua name=lib\nredis.register_function{"+
			"function_name = 'f', flags = {'no-writes'}, callback = function() for i = 1, 2e6 do end return %d end}",
			result))
	}
	w := newWorkRig(t, 0)
	w.commit(library(1))
	call := op("FCALL_RO", "f", "0")
	w.send(call, library(2), call, op("FUNCTION", "DELETE", "lib")).expect(t, "", ":1 $3 lib :2 +OK")

	w.commit(op("SCRIPT", "LOAD", "return 2"))
	exists := op("SCRIPT", "EXISTS", sha, strings.Repeat("x", 10<<20))
	w.send(exists, op("SCRIPT", "LOAD", "return 1"), exists).expect(t, "", "*2 :0 :0 $40 "+sha+" *2 :1 :0")
}
