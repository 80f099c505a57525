package script

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// What a command costs a script, in steps, beside its arguments and its reply.
const (
	commandSteps  = 40
	argumentSteps = 10
	// maxWeight lets a script make a few calls on data of any size.
	maxWeight = vm.MaxSteps / 8
)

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
