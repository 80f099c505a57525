package apply

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// stuckAfter is far longer than any entry within the state machine's limits takes.
	stuckAfter = 10 * time.Second
	// stuckReport is how often a node that stays stuck says so again.
	stuckReport = time.Minute
)

// running is the entry that the state machine has been given and has not returned from.
type running struct {
	mu       sync.Mutex // guards the fields below
	index    uint64     // zero if there is none
	began    time.Time
	payloads [][]byte
}

func (r *running) set(index uint64, payloads [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index, r.payloads = index, payloads
	if index != 0 {
		r.began = time.Now()
	}
}

// run gives the state machine a.entry, where Watch can see it.
func (a *Applier) run(payloads [][]byte) (err error) {
	index := a.entry.Index
	if a.cfg.Replay.Begin(index) {
		a.cfg.Log.Warn("the previous run ended in this log entry",
			"index", index, "commands", a.describe(payloads), "advice", advice(index))
	}
	a.running.set(index, payloads)
	defer func() {
		a.running.set(0, nil)
		a.cfg.Replay.End(index)
		if cause := recover(); cause != nil {
			a.cfg.Log.Error("the state machine panicked", "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			a.cfg.Log.Error("a log entry cannot be applied",
				"index", index, "commands", a.describe(payloads), "error", err, "advice", advice(index))
		}
	}()
	return a.cfg.Machine.Apply(&a.entry)
}

func (a *Applier) describe(payloads [][]byte) string {
	if a.cfg.Describe == nil {
		return "unknown"
	}
	return a.cfg.Describe(payloads)
}

func advice(index uint64) string {
	return fmt.Sprintf("if no node gets past it, see 'mayfly recover --skip-entry %d'", index)
}

// stuck returns the index of an entry that has been running for too long, or zero.
func (a *Applier) stuck() (index uint64, commands string, took time.Duration) {
	r := &a.running
	r.mu.Lock()
	defer r.mu.Unlock() // held while the payloads are read, since their slice is reused for the next entry
	took = time.Since(r.began)
	if r.index == 0 || took < faults.Hasten(stuckAfter) {
		return 0, "", 0
	}
	return r.index, a.describe(r.payloads), took.Round(time.Second)
}

// Watch logs an entry that hangs, until the node stops. Nothing can interrupt the entry.
func (a *Applier) Watch() {
	const looks = 4
	pause := stuckAfter / looks
	for wait.Sleep(a.ctx, faults.Hasten(pause)) {
		pause = stuckAfter / looks
		if index, commands, took := a.stuck(); index != 0 {
			a.cfg.Log.Error("this node is stuck in a log entry",
				"index", index, "commands", commands, "for", took, "advice", advice(index))
			pause = stuckReport
		}
	}
}
