package session

import (
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
)

var _ fsm.ScriptWatcher = (*batch)(nil)

// ScriptCalled records a command of one of the batch's scripts. Reading the clock around each would
// slow every script, so its time is the meter's count of its work, whose unit is about a nanosecond.
func (b *batch) ScriptCalled(call fsm.ScriptCall) {
	c := b.session
	r, err := c.srv.table.Resolve(call.Args)
	if err != nil {
		return
	}
	if call.Denied {
		b.scriptDenied(r, call.Args)
		return
	}
	if Has(r, audited) && !call.Failed && !slices.Contains(b.scriptFlushes, scriptFlush{r, call.DB}) {
		b.scriptFlushes = append(b.scriptFlushes, scriptFlush{r, call.DB})
		c.auditFlush(r, call.DB, Done, "in", "script")
	}
	if c.srv.monitors.list.Load() != nil {
		c.srv.show(r, call.Args, call.DB, "lua")
	}
	took, counters, settings := time.Duration(call.Work), &c.srv.Counters.commands[r.ID], c.srv.backend.Settings()
	counters.Calls.Add(1)
	counters.Nanos.Add(int64(took))
	if call.Failed {
		counters.Failed.Add(1)
	}
	if settings.LatencyTracking {
		counters.Times.Add(stats.Bucket(took), 1)
	}
	if isSlow(took, settings) {
		c.logSlow(r, call.Args, took, settings)
	}
}

// scriptFlush is one kind of flush. A batch logs each kind once, however often its scripts repeat it.
type scriptFlush struct {
	row *Row
	db  int
}

// maxScriptDenials bounds what one batch adds to ACL LOG. The meter does not count that work, and
// a script can be denied a million times.
const maxScriptDenials = 16

func (b *batch) scriptDenied(r *Row, args [][]byte) {
	c := b.session
	c.srv.Counters.commands[r.ID].Rejected.Add(1)
	b.scriptDenials++
	if b.scriptDenials > maxScriptDenials {
		return
	}
	if user := (*c.srv.backend.Users())[c.UserName()]; user != nil {
		if denial := user.Check(&r.Spec, args); denial != nil {
			c.logDenialIn("lua", denial)
		}
	}
}
