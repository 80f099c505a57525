package cluster

import (
	"fmt"
	"slices"
)

// maxBarred is how many removed members a cluster remembers.
const maxBarred = 1024

// A roster is what the configurations applied so far add up to. It is replicated
// state, and is replaced, never changed.
type roster struct {
	// level is the highest that all members have had at once. It never falls,
	// since commands of that level may be in the log.
	level uint32
	// barred lists the members that an operator has removed, oldest first.
	barred []string
}

func (r *roster) after(seats []seat) *roster {
	next, common := &roster{barred: slices.Clone(r.barred)}, ^uint32(0)
	for _, s := range seats {
		common = min(common, s.Level)
		if s.Barred && !r.bars(s.ID) {
			next.barred = append(next.barred, s.ID)
		}
	}
	next.level = max(r.level, common)
	next.barred = next.barred[max(0, len(next.barred)-maxBarred):]
	return next
}

func (r *roster) bars(id string) bool { return slices.Contains(r.barred, id) }

// suits returns an error if a build of the given level is too old for the cluster.
func (r *roster) suits(level uint32) error {
	if level < r.level {
		return fmt.Errorf("the cluster has moved on to command level %d, and this build stops at level %d: upgrade this node", r.level, level)
	}
	return nil
}

// Level is the newest command set that the cluster may use. Every member, dead
// or alive, has had a build with it, and no older build is let in.
func (c *Cluster) Level() uint32 { return c.applier.roster.Load().level }
