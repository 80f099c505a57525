package script

import (
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// A script has one budget, the meter's. The VM counts down a copy, which is cheaper for each
// instruction, and the two are brought together around each command and at the end.

// What a library's top level may use. These are not settings, since a snapshot must load
// whatever the settings have become.
const (
	maxLoadWork  = 20_000_000
	maxLoadBytes = 64 << 20
)

var loadLimits = vm.Limits{
	Work: maxLoadWork, Bytes: maxLoadBytes,
	OutOfWork: func() string {
		return fmt.Sprintf("the library's top level needs more than %d units of work", maxLoadWork)
	},
	OutOfMemory: func() string {
		return fmt.Sprintf("the library's top level needs more than %d MiB of memory", maxLoadBytes>>20)
	},
}

// budget returns the limits of a run that is about to start.
func (r *runner) budget() vm.Limits {
	limits, left := r.limits, r.outer.Meter().Left()
	limits.Work, limits.Bytes = int(left), int(r.outer.Settings.ScriptMemoryLimit)
	if r.AtLevelOne() {
		limits = levelOneLimits(left)
	}
	r.settled = limits.Work
	return limits
}

// unsettled returns the VM's work that the meter has not been charged for.
func (r *runner) unsettled() meter.Work {
	// A refused charge may be huge, and only its passing the limit matters.
	work := meter.Work(r.settled - max(r.WorkLeft(), -1))
	if r.AtLevelOne() {
		return work * stepWork
	}
	return work
}

func (r *runner) settle() {
	r.outer.Meter().Charge(r.unsettled())
	r.settled = r.WorkLeft()
}

// spend charges the run for work that is priced in the meter's units.
func (r *runner) spend(work meter.Work) {
	if r.AtLevelOne() {
		work /= stepWork
	}
	r.Spend(int(work))
}

func (r *runner) outOfWork() string { return strings.TrimPrefix(string(r.outer.OutOfWork()), "ERR ") }

func (r *runner) outOfMemory() string {
	return fmt.Sprintf("the script needs more memory than script-memory-limit allows (%d); "+
		"it was stopped, and the writes that it had made have taken effect", r.outer.Settings.ScriptMemoryLimit)
}

// charge is for work outside a run. The meter does not stop a scripting command by itself.
func charge(c *engine.Call, work meter.Work) error {
	c.Meter().Charge(work)
	if c.Meter().Left() < 0 {
		return c.OutOfWork()
	}
	return nil
}
