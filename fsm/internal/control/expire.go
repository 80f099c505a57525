package control

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Expire is the name of the command by which the leader removes dead keys. Its
// arguments are keys of one database.
const Expire = "mayfly.expire"

// fieldsPerCommand bounds the hash fields that one command removes. The keys
// stay due, so the leader names them again. It is part of the log's meaning.
const fieldsPerCommand = 4096

// Removal is the family of the leader's deletes.
var Removal = &engine.Family{Group: command.Generic, Commands: []engine.Command{
	{Name: Expire, Arity: -2, Flags: command.Internal, Run: expire},
}}

func expire(c *engine.Call) error {
	budget := fieldsPerCommand
	for _, key := range c.Args[1:] {
		// The key may have been set anew since the leader chose it, so Reap
		// looks at the deadline again.
		if e, found := c.Database().Get(key); found {
			budget -= c.Reap(key, e, max(budget, 1))
		}
	}
	return nil
}
