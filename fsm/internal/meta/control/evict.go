package control

import (
	"fmt"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/setting"
)

// Evict is the name of the command by which the leader makes room. Its
// arguments are how many bytes under maxmemory to stop, and keys of one database.
const Evict = "mayfly.evict"

// evict checks the need again for each victim: since the leader chose them,
// memory may have been freed, the limit raised, or a deadline removed.
func evict(c *engine.Call) error {
	headroom, err := strconv.ParseInt(string(c.Args[1]), 10, 64)
	if err != nil {
		return fmt.Errorf("headroom: %w", err)
	}
	limit, policy := c.Settings.MaxMemory, c.Settings.Policy
	if limit == 0 || policy == setting.NoEviction {
		return nil
	}
	anyKey := policy == setting.AllKeysLRU || policy == setting.AllKeysLFU || policy == setting.AllKeysRandom
	for _, key := range c.Args[2:] {
		if c.Keys.Used() <= limit-headroom {
			break
		}
		switch e, found := c.Database().Get(key); {
		case !c.Serves(c.DB, key): // it is parked
		case e.Deadline.Passed(c.Now):
			c.Reap(key, e, 1)
		case found && (anyKey || e.Deadline != 0):
			e = c.Detach(e)
			c.Database().Delete(key)
			c.Evicted(key, e)
		}
	}
	return nil
}
