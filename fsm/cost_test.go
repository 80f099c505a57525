package fsm_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

func TestGetAndSetDoNotAllocate(t *testing.T) {
	r := newRig(t)
	var out resp.Writer
	payload := fsm.AppendPayload(nil, op("SET", "k", "value"), op("SET", "t", "value", "EX", "100"), op("GET", "k"))
	entry := &fsm.Entry{Level: level.Newest, Time: epoch, Parts: []fsm.Part{{Payload: payload, Client: r, Out: &out}}}
	allocations := testing.AllocsPerRun(100, func() {
		out.Truncate(0)
		r.check(r.machine.Apply(entry))
	})
	if got := onOneLine(out.Buf); allocations != 0 || got != "+OK +OK $5 value" {
		t.Errorf("%v allocations for %q", allocations, got)
	}
}

func TestEditOfALongStringCostsOnlyTheEdit(t *testing.T) {
	const length = 4 << 20
	r := newRig(t)
	r.expect("OK", "SET", "k", strings.Repeat("x", length))
	r.expect("(integer) 4194305", "APPEND", "k", "y")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 100 {
		r.apply(op("APPEND", "k", "y"), op("SETRANGE", "k", "1000", "z"), op("EXPIRE", "k", "100"))
	}
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > length {
		t.Errorf("300 small edits allocated %d bytes", spent)
	}
	r.expect(`"xzx"`, "GETRANGE", "k", "999", "1001")
	r.expect("(integer) 4194405", "STRLEN", "k")
}

func TestCostlyPatternIsRefused(t *testing.T) {
	r := newRig(t)
	name := strings.Repeat("a", 1<<20)
	r.expect("OK", "SET", name, "v")
	const refusal = "(error) ERR the pattern is too long to match against this much data; keep it within 256 bytes"
	r.expect(refusal, "KEYS", "*"+name[:1<<19]+"b")
	r.expect(refusal, "SCAN", "0", "MATCH", "*"+name[:1<<19]+"b")
	r.expect("[]", "KEYS", "*b"+name[:254])
	r.expect("[]", "KEYS", name+"b*")
}
