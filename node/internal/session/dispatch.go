package session

import (
	"context"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/redact"
)

// dispatch takes the connection's next command. One that needs the state joins
// the batch. One that the node serves itself runs here, after those ahead of it.
func (c *Session) dispatch(args [][]byte) {
	c.muted, c.muteNext = c.muteAll || c.muteNext, false
	r, err := c.srv.resolve(args)
	if r != c.lastCommand.Load() {
		c.lastCommand.Store(r)
	}
	switch {
	case err != nil:
	case Has(r, wraps):
		r, args, err = c.unwrap(args)
	default:
		err = c.admit(r, args)
	}
	if err == nil && c.replicaPort {
		r, err = c.readOnlyForm(r, args)
	} else if err == nil && c.clusterPort {
		err = checkOneDatabase(r, args)
	}
	switch {
	case err != nil:
		c.reject(r, args, err)
	case c.queued >= 0 && !Has(r, unqueued):
		c.queue(r, args)
	case r.Run.run != nil:
		if !Has(r, eager) {
			c.runBatch()
		}
		c.runLocal(r, args)
	case r.Is(command.Blocking):
		c.runBlocking(r, args)
	default:
		c.yieldToWaiters(r, args)
		c.batch.add(r, c.guardedOp(args))
	}
	c.token = nil
	if c.track.caching && c.queued < 0 && (r == nil || r.Name != "client|caching") {
		c.track.caching = false
	}
}

// resolve finds the command that a client means. It puts a renamed command's own name in args, for the log.
func (s *Server) resolve(args [][]byte) (*Row, error) {
	if renames := s.backend.Settings().Renames; renames != "" {
		name, exists := renames.Original(args[0])
		if !exists {
			return nil, command.Unknown(redact.Unknown(args))
		}
		args[0] = name
	}
	return redact.Resolve(&s.table, args)
}

// admit decides whether the connection may run the command now.
func (c *Session) admit(r *Row, args [][]byte) error {
	if !Has(r, Early) || c.replaced(r) {
		// Until the node has caught up it may not know the current password.
		if err := c.awaitCatchUp(); err != nil {
			return err
		}
	}
	if err := c.authorize(r, args); err != nil {
		return err
	}
	switch {
	case c.queued >= 0 && r.Is(command.NoMulti):
		return resp.Error("ERR Command not allowed inside a transaction")
	case c.subscribed.Load() && !c.RESP3() && !Has(r, whileSubscribed):
		if r.Is(command.Grows) && c.memoryFull() {
			return ErrOutOfMemory // Redis looks at its memory first
		}
		return resp.Errorf("ERR Can't execute '%s': "+
			"only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", r.Name)
	case len(args) > maxAwaitedKeys && r.Is(command.Blocking) && countKeys(r, args) > maxAwaitedKeys:
		return resp.Errorf("ERR a blocking command may name at most %d keys", maxAwaitedKeys)
	case r.Level > 0 && r.Level > c.srv.backend.Level():
		return resp.Errorf("ERR '%s' is not available until every member of the cluster has been upgraded", r.Name)
	}
	c.awaitUnpause(r)
	return nil
}

func (c *Session) awaitCatchUp() error {
	switch {
	case c.srv.backend.CaughtUp():
		return nil
	case c.down:
		return ErrDown
	}
	ctx, cancel := context.WithTimeout(c.srv.ctx, c.srv.RequestTimeout())
	defer cancel()
	if c.srv.backend.AwaitCatchUp(ctx) {
		return nil
	}
	c.goDown()
	if c.ReadsLocally() {
		return ErrLoading
	}
	return ErrDown
}

// goDown fails all that the client has sent so far, read or not.
func (c *Session) goDown() {
	if !c.down {
		c.down = true
		c.conn.Absorb()
	}
}

// reject answers a command that did not run. r is nil if it is unknown.
func (c *Session) reject(r *Row, args [][]byte, err error) {
	switch {
	case r != nil:
		c.srv.Counters.commands[r.ID].Rejected.Add(1)
	case resp.Is(args[0], "post") || resp.Is(args[0], "host:"):
		// A web page can make a browser send an HTTP request here, with commands in its body.
		c.conn.Stop()
		return
	}
	if c.queued >= 0 {
		c.tx.refused = true
	}
	if r != nil && r.Name == "exec" {
		defer c.endTransaction()
		if !IsDown(err) {
			err = resp.Error("EXECABORT Transaction discarded because of: " + withoutCode(err))
		}
	}
	c.replyError(err)
}

func (c *Session) runLocal(r *Row, args [][]byte) {
	c.publishTally() // INFO counts the commands ahead of it
	c.monitor(r, args)
	run := r.Run.run
	if c.replaced(r) {
		run = r.Run.onClusterPort
	}
	start := stats.Clock()
	err := run(c, args)
	if err != nil {
		c.replyError(err)
	}
	var took time.Duration
	if !Has(r, Waits) {
		took = stats.Clock() - start
	}
	c.ran(r, args, took, err != nil)
	c.sample(r, args, c.db, took, Span{})
}
