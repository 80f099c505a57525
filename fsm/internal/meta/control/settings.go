// Package control holds the commands that carry no data of their own: those that
// nodes put in the log themselves, and messages.
package control

import (
	"maps"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
)

// The names of the commands that change settings. Both take names and values in turn.
const (
	LeaderSettings = "mayfly.leader-settings"
	ConfigSet      = "mayfly.config-set"
)

// ConfigUnset takes the names of settings, and forgets what ConfigSet has given them.
const ConfigUnset = "mayfly.config-unset"

// Settings is the family that keeps the replicated settings.
var Settings = &engine.Family{Group: command.Server, Commands: []engine.Command{
	{Name: LeaderSettings, Arity: -1, Flags: command.Internal | command.Shared, Run: leaderSettings},
	{Name: ConfigSet, Arity: -3, Flags: command.Internal | command.Shared, Run: configSet},
	{Name: ConfigUnset, Arity: -2, Flags: command.Internal | command.Shared, Level: level.Two, Run: configUnset},
}}

func leaderSettings(c *engine.Call) error {
	layers := engine.Layers{Leader: overlay(nil, c.Args[1:]), Set: c.Layers.Set}
	if layers.Equal(c.Layers) {
		c.Unchanged = true
		return nil
	}
	return c.Configure(layers)
}

// configSet trusts its origin to have checked the values, so one that is
// refused here comes from a newer build and stops the node.
func configSet(c *engine.Call) error {
	c.Out.OK()
	return c.Configure(engine.Layers{Leader: c.Layers.Leader, Set: overlay(c.Layers.Set, c.Args[1:])})
}

func configUnset(c *engine.Call) error {
	c.Out.OK()
	set := overlay(c.Layers.Set, nil)
	for _, name := range c.Args[1:] {
		delete(set, string(name))
	}
	return c.Configure(engine.Layers{Leader: c.Layers.Leader, Set: set})
}

func overlay(base map[string]string, pairs [][]byte) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		merged[string(pairs[0])] = string(pairs[1])
	}
	return merged
}
