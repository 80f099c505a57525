//go:build faults

package audit

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

func init() {
	Family.Commands = []engine.Command{
		{Name: "fault.newer", Arity: 1, Flags: command.Logged, Level: 1000, Run: newer,
			Summary: "Stands for a command that an older build lacks."},
		{Name: "fault.lose", Arity: 2, Flags: command.Write, Run: lose,
			Summary: "Deletes a key on this node alone."},
		{Name: "fault.hang", Arity: 2, Flags: command.Write, Keys: command.FirstKey, Run: hang,
			Summary: "Never returns, on any node."},
	}
}

func newer(c *engine.Call) error {
	c.Out.OK()
	return nil
}

func hang(*engine.Call) error { select {} }

func lose(c *engine.Call) error {
	if c.Client != nil {
		c.Delete(c.Args[1])
	}
	c.Out.OK()
	return nil
}
