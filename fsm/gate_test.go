package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
)

func TestKeySetAnewSurvivesTheLeadersDelete(t *testing.T) {
	r := newRig(t)
	for _, key := range []string{"plain", "timed", "dead"} {
		r.expect("OK", "SET", key, "old", "PX", "10")
	}
	r.now += 11
	chosen := r.due()
	if len(chosen) != 3 {
		t.Fatalf("the leader chose %d keys, want 3", len(chosen))
	}
	r.expect("OK", "SET", "plain", "new")
	r.expect("OK", "SET", "timed", "new", "PX", "10")
	r.apply(chosen...)
	r.apply(chosen...) // a second leader may choose them again
	r.expect(`["new", "new", (nil)]`, "MGET", "plain", "timed", "dead")
	r.expect("(integer) 2", "DBSIZE")
	if n := r.machine.Stats().ExpiredKeys.Load(); n != 3 {
		t.Errorf("%d expiries were counted, want one for each old value", n)
	}
}

// deadReads are the replies of reads when the only key is dead.
var deadReads = map[string]string{
	"GET k": "$-1", "MGET k": "*1 $-1", "EXISTS k": ":0", "PTTL k": ":-2", "TYPE k": "+none", "STRLEN k": ":0",
	"KEYS *": "*0", "SCAN 0": "*2 $1 0 *0", "RANDOMKEY": "$-1", "MEMORY USAGE k": "$-1",
}

func onOneLine(replies []byte) string { return strings.Join(strings.Fields(string(replies)), " ") }

func TestReadHidesADeadKeyAndChangesNothing(t *testing.T) {
	r := newRig(t)
	r.expect("OK", "SET", "k", "v", "PX", "10")
	before := r.digest()
	r.now += 11
	for line, want := range deadReads {
		r.hidden = nil
		local, _, _ := r.read(false, op(strings.Fields(line)...))
		if onOneLine(local) != want || len(r.hidden) == 0 {
			t.Errorf("%s: got %q and %d reports, want %q and a report", line, local, len(r.hidden), want)
		}
	}
	// Only the origin runs a read that rides in the log, so it may not delete either.
	for line, want := range deadReads {
		if got := r.apply(op(strings.Fields(line)...)); onOneLine(got) != want {
			t.Errorf("%s in the log: got %q, want %q", line, got, want)
		}
	}
	if r.digest() != before || r.machine.Stats().ExpiredKeys.Load() != 0 {
		t.Error("a read removed the key")
	}
}

func TestLinearizableReadWaitsForTheLogToPassADeadline(t *testing.T) {
	for line, want := range deadReads {
		r := newRig(t)
		r.expect("OK", "SET", "k", "v", "PX", "10")
		r.now += 11
		ops := []fsm.Op{op("DBSIZE"), op(strings.Fields(line)...), op("DBSIZE")}
		if got, n, stop := r.read(true, ops...); onOneLine(got) != ":1" || n != 1 || stop != fsm.Uncertain {
			t.Errorf("%s ahead of the log: got %q, %d answered, stop %d", line, got, n, stop)
		}
		r.apply()
		r.now -= 1000 // a new leader's slower clock must not bring the key back
		if got, _, stop := r.read(true, ops...); onOneLine(got) != ":1 "+want+" :1" || stop != fsm.Answered {
			t.Errorf("%s behind the log: got %q, stop %d", line, got, stop)
		}
	}
}

func TestAnUncertainReadCarriesTheDelete(t *testing.T) {
	r := newRig(t)
	r.expect("OK", "SET", "k", "v", "PX", "10")
	r.now += 11
	q := fsm.Query{
		Ops: []fsm.Op{op("MGET", "other", "k")}, Now: r.now, Linearizable: true, Client: r, Out: new(resp.Writer),
	}
	if _, stop, err := r.machine.Read(&q); err != nil || stop != fsm.Uncertain || len(r.hidden) > 0 {
		t.Fatalf("stop %d, error %v, and the observer was told of %v", stop, err, r.hidden)
	}
	r.apply(q.Removal...)
	if got, _, _ := r.read(true, op("DBSIZE")); onOneLine(got) != ":0" {
		t.Errorf("DBSIZE is %q after the removal", got)
	}
}

func TestScanCursorSurvivesARestoreAndWrites(t *testing.T) {
	r := newRig(t)
	var want, got []string
	for i := range 500 {
		want = append(want, fmt.Sprint("stays:", i))
		r.expect("OK", "SET", want[i], "v")
	}
	for cursor, more := "0", true; more; more = cursor != "0" {
		reply := r.run(op("SCAN", cursor, "MATCH", "stays:*", "COUNT", "20"))
		cursor = reply.Items[0].Text
		for _, key := range reply.Items[1].Items {
			got = append(got, key.Text)
		}
		r.expect("OK", "SET", "comes:"+cursor, "v")
		r.restart()
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the scan gave %d keys, want each of %d once", len(got), len(want))
	}
}

func TestRandomKeyFindsEveryLiveKeyAndNoDeadOne(t *testing.T) {
	r := newRig(t)
	for i := range 40 {
		r.expect("OK", "SET", fmt.Sprint("dead:", i), "v", "PX", "1")
	}
	r.expect("OK", "MSET", "a", "1", "b", "2", "c", "3")
	r.now += 2
	seen := map[string]bool{}
	for range 2000 {
		r.now++ // and with it the entry's seed
		seen[onOneLine(r.apply(op("RANDOMKEY")))] = true
	}
	if len(seen) != 3 || !seen["$1 a"] || !seen["$1 b"] || !seen["$1 c"] {
		t.Errorf("RANDOMKEY gave %v", seen)
	}
}
