package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
)

// transaction returns the ops of a MULTI of the members.
func transaction(members ...fsm.Op) []fsm.Op {
	ops := append([]fsm.Op{fsm.ExecOp("", len(members), len(members), true)}, members...)
	for i := range members {
		ops[i+1].InTx = true
	}
	return ops
}

func (w *workRig) count(outcome fsm.Outcome) (n int) {
	for _, o := range w.outcomes {
		if o == outcome {
			n++
		}
	}
	return n
}

func (w *workRig) used() (bytes int64) {
	w.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) { bytes = keys.Used() })
	return bytes
}

func TestTransactionStopsAtItsLimit(t *testing.T) {
	w := newWorkRig(t, 0)
	price := w.do("INCR n; INCR n")
	w.do(fmt.Sprint("DEL n; CONFIG transaction-work-limit ", 2*price+price/2))
	w.commit(append(transaction(op("INCR", "n"), op("INCR", "n"), op("INCR", "n"), op("DEL", "n")), op("INCR", "n"))...)
	refusal := fmt.Sprintf("-ERR the transaction needs more work than transaction-work-limit allows (%d); "+
		"this command changed nothing, and those before it have taken effect\r\n", 2*price+price/2)
	if got, want := string(w.out.Buf), "*4\r\n:1\r\n:2\r\n"+refusal+refusal+":3\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadsCannotStopATransactionsWrites(t *testing.T) {
	w := newWorkRig(t, 1000)
	w.do("SADD set {members}; CONFIG transaction-work-limit 10000")
	w.commit(transaction(op("SMEMBERS", "set"), op("INCR", "n"))...)
	const want = "*2\r\n-ERR the transaction's reads need more than half of transaction-work-limit (10000); " +
		"its writes are not affected\r\n:1\r\n"
	if got := string(w.out.Buf); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A pipeline of such transactions is never deferred, since its writes are cheap.
func TestLongReadInATransactionLeavesTheLock(t *testing.T) {
	w := newWorkRig(t, 0)
	w.do("SETRANGE k 20000000 x")
	var postponed fsm.Postponed
	entry := w.entry(transaction(op("BITCOUNT", "k"), op("DEL", "k"))...)
	entry.Parts[0].Postponed = &postponed
	w.check(w.machine.Apply(entry))
	during := onOneLine(w.out.Buf)
	postponed.Finish(t.Context())
	if after := onOneLine(w.out.Buf); during != "*2" || after != "*2 :4 :1" {
		t.Errorf("the replies are %q after the entry, and %q in the end", during, after)
	}
}

func TestLevelOneHasNoLimits(t *testing.T) {
	w := newWorkRig(t, 0)
	limit := fsm.ConfigSetOp(map[string]string{"command-work-limit": "1", "transaction-work-limit": "1"})
	large := op("SETRANGE", "k", "500000000", "x")
	entry := w.entry(append([]fsm.Op{limit, large}, transaction(op("INCR", "n"))...)...)
	entry.Level = level.One
	w.check(w.machine.Apply(entry))
	if got, want := onOneLine(w.out.Buf), "+OK :500000001 *1 :1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeadFieldsGoInSteps(t *testing.T) {
	w := newWorkRig(t, 1000)
	w.do("HSET h alive 1; HSETEX h PX 1 FIELDS {n} {pairs}; CONFIG command-work-limit 200000")
	var outcomes []fsm.Outcome
	for range 4 {
		w.commit(op("HSET", "h", "new", "1"))
		outcomes = append(outcomes, w.outcomes...)
	}
	if want := []fsm.Outcome{fsm.Failed, fsm.Failed, fsm.Failed, fsm.Succeeded}; !slices.Equal(outcomes, want) {
		t.Errorf("the outcomes are %v, want %v", outcomes, want)
	}
	w.expect("(integer) 2", "HLEN", "h")
}

func TestLongPipelineIsDeferred(t *testing.T) {
	w := newWorkRig(t, 0)
	// Padding is charged as if it were written, so this is much work that takes no time.
	costly, count := op("SETRANGE", "k", "60000000", "x"), op("INCR", "n")
	twice := []fsm.Op{costly, op("DEL", "k"), costly, op("DEL", "k")}
	for _, c := range []struct {
		name string
		ops  []fsm.Op
		ran  int
	}{
		{"between commands", append(twice[:4:4], count), 3},
		{"after a transaction", append(transaction(slices.Concat(twice, twice)...), count), 9},
		{"a whole transaction", append(twice[:3:3], transaction(count, count)...), 3},
	} {
		w.do("DEL k")
		w.commit(c.ops...)
		if ran := slices.Index(w.outcomes, fsm.Deferred); ran != c.ran || ran+w.count(fsm.Deferred) != len(c.ops) {
			t.Errorf("%s: the outcomes are %v, want all deferred after %d", c.name, w.outcomes, c.ran)
		}
		w.expect("(nil)", "GET", "n")
	}
}

func TestLatePartsOfALongEntryGetLittle(t *testing.T) {
	w := newWorkRig(t, 0)
	entry := w.entry(op("SETRANGE", "k", "500000000", "x"))
	second := entry.Parts[0]
	second.Payload = fsm.AppendPayload(nil, op("INCR", "n"), op("SETRANGE", "j", "4000000", "x"), op("INCR", "n"))
	entry.Parts = append(entry.Parts, second)
	w.check(w.machine.Apply(entry))
	want := []fsm.Outcome{fsm.Succeeded, fsm.Succeeded, fsm.Succeeded, fsm.Deferred}
	if !slices.Equal(w.outcomes, want) {
		t.Errorf("the outcomes are %v, want %v", w.outcomes, want)
	}
}

func TestOneRequestCannotGoFarPastMaxMemory(t *testing.T) {
	const limit, allowance, value = 20 << 20, 16 << 20, 10 << 20
	var copies []fsm.Op
	for i := range 30 {
		copies = append(copies, op("BITOP", "NOT", fmt.Sprint("copy:", i), "k"))
	}
	script := op("EVAL", "for i = 1, 30 do redis.call('BITOP', 'NOT', 'copy:' .. i, 'k') end", "0")
	for _, policy := range []string{"noeviction", "allkeys-lru"} {
		for name, ops := range map[string][]fsm.Op{
			"transaction": transaction(copies...), "script": {script}, "pipeline": copies,
		} {
			w := newWorkRig(t, 0)
			w.do(fmt.Sprint("CONFIG maxmemory 20mb; CONFIG maxmemory-policy ", policy, "; SETRANGE k ", value-1, " x"))
			w.commit(ops...)
			if used := w.used(); used <= limit || used > limit+allowance+value {
				t.Errorf("a %s under %s left %d bytes", name, policy, used)
			}
			const effect = "the writes before this one have taken effect"
			if name != "pipeline" && !strings.Contains(string(w.out.Buf), effect) {
				t.Errorf("a %s under %s got %.300q", name, policy, w.out.Buf)
			}
		}
	}
}

func TestCommandsInAScriptUseItsBudget(t *testing.T) {
	w := newWorkRig(t, 1000)
	w.do("GEOADD geo {places}; CONFIG script-work-limit 10000000")
	price := w.do("GEOSEARCH geo FROMLONLAT 10 10 BYRADIUS 5000 km COUNT 1")
	w.commit(op("EVAL", `for i = 1, 1000 do
		redis.pcall('GEOSEARCH', 'geo', 'FROMLONLAT', 10, 10, 'BYRADIUS', 5000, 'km', 'COUNT', 1)
		redis.call('INCR', 'n')
	end`, "0"))
	const refusal = "ERR the script needs more work than script-work-limit allows (10000000); " +
		"it was stopped, and the writes that it had made have taken effect"
	if got := w.reply().Text; !strings.HasPrefix(got, refusal) {
		t.Errorf("got %q, want %q", got, refusal)
	}
	w.expect(fmt.Sprintf(`"%d"`, 10_000_000/price), "GET", "n")
}

// brokenObserver stands in for a bug in a handler.
type brokenObserver struct{ fsm.Unobserved }

func (brokenObserver) Accessed(*keyspace.DB, int, []byte, bool) { panic("a bug") }

func TestPanicNamesItsCommand(t *testing.T) {
	w := newWorkRig(t, 0)
	var reported error
	w.machine = fsm.New(fsm.Options{Observer: brokenObserver{}, ReadPanicked: func(err error) { reported = err }})
	w.commit(op("SET", "k", "1"), op("GET", "k"), op("SET", "j", "1"))
	if want := []fsm.Outcome{fsm.Succeeded, fsm.Panicked, fsm.Succeeded}; !slices.Equal(w.outcomes, want) ||
		!strings.HasPrefix(fmt.Sprint(reported), "get: panic: a bug\n") {
		t.Errorf("a read gave the outcomes %v and the report %v", w.outcomes, reported)
	}
	if err := w.machine.Apply(w.entry(op("INCR", "k"))); !strings.HasPrefix(fmt.Sprint(err), "incr: panic: a bug\n") {
		t.Errorf("a write gave %v", err)
	}
}
