package apply

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
)

// maxBarred is how many removed members a cluster remembers.
const maxBarred = 1024

// Admission says who may be a member. It is replicated: the sum of the configurations applied so far.
type Admission struct {
	// Level is the highest that all members have had at once. It never falls, since commands of that level may be
	// in the log.
	Level uint32
	// barred lists the members that an operator has removed, oldest first. It is replaced, never changed.
	barred []string
}

func (a Admission) after(members []consensus.Member) Admission {
	next, common := Admission{barred: slices.Clone(a.barred)}, ^uint32(0)
	for _, m := range members {
		common = min(common, m.Level)
		if m.Barred && !a.Bars(m.ID) {
			next.barred = append(next.barred, m.ID)
		}
	}
	next.Level = max(a.Level, common)
	next.barred = next.barred[max(0, len(next.barred)-maxBarred):]
	return next
}

// Bars reports whether an operator has removed the member.
func (a Admission) Bars(id string) bool { return slices.Contains(a.barred, id) }

// CheckLevel returns an error if a build of the given level is too old for the cluster.
func (a Admission) CheckLevel(level uint32) error {
	if level < a.Level {
		return fmt.Errorf("the cluster has moved on to command level %d, and this build stops at level %d: "+
			"upgrade this node", a.Level, level)
	}
	return nil
}
