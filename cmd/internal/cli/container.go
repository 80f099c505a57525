package cli

import (
	"fmt"
	"strconv"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mayfly/mayfly/node"
)

// containerFlags fit a node to a scheduler, which limits its memory, restarts it, and stops it with no warning.
type containerFlags struct {
	memoryPercent int
	memoryLimit   func() (bytes uint64, err error)
}

func declareContainerFlags(f *flags, cfg *node.Config) *containerFlags {
	c := &containerFlags{memoryLimit: memlimit.FromCgroup}
	g := f.group("Under Kubernetes or another scheduler")
	g.IntVar(&c.memoryPercent, "maxmemory-percent", 0,
		"unless maxmemory is given, make it this `percent` of the memory limit of the node's container or cgroup")
	g.IntVar(&cfg.ShrinkTo, "shrink-to", 0,
		"while there are more than `n` voters, one that stops gives up its vote, and one that is gone is soon removed")
	g.BoolVar(&cfg.StayWhenRemoved, "stay-when-removed", false,
		"once removed, answer only the probes instead of exiting, and join as a new member at the next start")
	return c
}

// fitMemory sets maxmemory from the container's limit.
func (c *containerFlags) fitMemory(cfg *node.Config) error {
	if c.memoryPercent < 0 || c.memoryPercent > 100 {
		return usagef("--maxmemory-percent must be from 0 to 100, not %d", c.memoryPercent)
	}
	if _, given := cfg.Settings["maxmemory"]; given || c.memoryPercent == 0 {
		return nil
	}
	limit, err := c.memoryLimit()
	if err != nil {
		return fmt.Errorf("--maxmemory-percent needs a container or cgroup with a memory limit: %w", err)
	}
	cfg.Settings["maxmemory"] = strconv.FormatUint(limit/100*uint64(c.memoryPercent), 10)
	cfg.Sources["maxmemory"] = "maxmemory-percent"
	return nil
}
