package script

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/level1"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file holds how level 1 ran scripts, beside package level1. It also serves, at any level,
// a stored source that only level 1 compiles.

const (
	// stepWork is what one of level 1's steps comes to on the meter.
	stepWork = 50
	// maxLoadSteps is what a library's top level may use.
	maxLoadSteps = 200_000
	// maxWeight lets a script make a few calls on data of any size.
	maxWeight = level1.MaxSteps / 8
)

// levelOneLimits are level 1's own, unless the meter has less left. For an entry of that level it never has.
func levelOneLimits(left meter.Work) vm.Limits {
	return level1.Limits(int(min(level1.MaxSteps, left/stepWork)))
}

// invokeAtLevelOne charges a command by an estimate, where the meter counts.
func (r *runner) invokeAtLevelOne(row *command.Row[engine.Handler]) error {
	before := r.weigh(&row.Spec)
	err := r.invoke(row)
	r.Spend(max(before, r.weigh(&row.Spec)))
	return err
}

// sweeps holds the commands whose work can far exceed their arguments and reply,
// with how many bytes of their keys' values cost a step.
var sweeps = func() map[string]int64 {
	all := map[string]int64{}
	for bytes, names := range map[int64]string{
		1: "sort sort_ro sunionstore sinter sinterstore sintercard sdiff sdiffstore zunionstore zinter zinterstore " +
			"zintercard zdiff zdiffstore zrangestore geosearchstore lcs restore pfmerge",
		16:  "copy bitop",
		256: "bitcount bitpos pfcount linsert lrem lpos",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = bytes
		}
	}
	return all
}()

// weigh estimates the gathered command's work from the replicated state. It is
// asked before and after the command, and the larger answer counts.
func (r *runner) weigh(spec *command.Spec) int {
	if spec.Is(command.Fast) {
		return 0
	}
	var steps int64
	switch spec.Name {
	case "keys":
		steps = 4 * int64(r.inner.Database().Len())
	case "scan", "flushdb", "flushall", "swapdb":
		steps = 1000
	}
	if bytes := sweeps[spec.Name]; bytes > 0 {
		spec.Keys.Each(r.args, func(key []byte) {
			e, _ := r.inner.Database().Get(key)
			steps += e.Size(key) / bytes
		})
		if spec.Name == "lcs" {
			steps = min(steps, maxWeight) * min(steps, maxWeight) / 32
		}
	}
	return int(min(steps, maxWeight))
}
