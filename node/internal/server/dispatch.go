package server

import (
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/stats"
)

const (
	// errDown promises that the command had no effect, so clients may retry it.
	errDown    resp.Error = "CLUSTERDOWN The cluster is down"
	errUnknown resp.Error = "ERR unknown outcome: no quorum confirmed the write in time, and it may or may not take effect"
	errLoading resp.Error = "LOADING Redis is loading the dataset in memory"
)

// Command takes the connection's next command. One that needs the state joins
// the batch, which runs when the input is used up or something must follow it.
func (c *session) Command(args [][]byte) {
	if !c.busy {
		c.busy = true
		c.idleSince.Store(0)
		c.conn.Out.Hold()
	}
	c.muted, c.muteNext = c.muteAll || c.muteNext, false
	r, err := c.srv.table.Resolve(args)
	if err == nil {
		err = c.admit(r, args)
	}
	switch {
	case err != nil:
		c.reject(r, args, err)
	case c.queued >= 0 && !has(r, unqueued):
		c.queue(r, args)
	case r.Run.run != nil:
		if !has(r, eager) {
			c.commit()
		}
		c.runLocal(r, args)
	case r.Is(command.Blocking):
		c.runBlocking(r, args)
	default:
		c.batch.add(r, c.op(args))
	}
	if r != c.lastCommand.Load() {
		c.lastCommand.Store(r)
	}
	if c.track.caching && c.queued < 0 && (r == nil || r.Name != "client|caching") {
		c.track.caching = false
	}
	if c.batch.full() {
		c.commit()
	}
	if c.out.Len() >= keptBytes {
		c.sendAndHold()
	}
}

// admit decides whether the connection may run the command now.
func (c *session) admit(r *row, args [][]byte) error {
	if !has(r, early) {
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
	case c.subscribed.Load() && !c.RESP3() && !has(r, whileSubscribed):
		return resp.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", r.Name)
	case r.Level > 0 && r.Level > c.srv.Level():
		return resp.Errorf("ERR '%s' is not available until every member of the cluster has been upgraded", r.Name)
	}
	c.awaitUnpause(r)
	return nil
}

func (c *session) awaitCatchUp() error {
	switch {
	case c.srv.CaughtUp():
		return nil
	case c.down:
		return errDown
	}
	select {
	case <-c.srv.Cluster.CaughtUp():
		return nil
	case <-c.srv.ctx.Done():
	case <-time.After(c.srv.requestTimeout()):
	}
	c.goDown()
	if c.readsLocally() {
		return errLoading
	}
	return errDown
}

func (c *session) goDown() {
	if !c.down {
		c.down = true
		c.conn.Absorb()
	}
}

// reject answers a command that did not run. r is nil if it is unknown.
func (c *session) reject(r *row, args [][]byte, err error) {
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
		if r != nil && r.Name == "exec" {
			defer c.endTransaction()
			if err != errDown {
				err = resp.Error("EXECABORT Transaction discarded because of: " + withoutCode(err))
			}
		}
	}
	c.replyError(err)
}

func (c *session) runLocal(r *row, args [][]byte) {
	c.publishTally() // INFO counts the commands ahead of it
	c.monitor(r, args)
	start := stats.Clock()
	err := r.Run.run(c, args)
	if err != nil {
		c.replyError(err)
	}
	var took time.Duration
	if !has(r, waits) {
		took = stats.Clock() - start
	}
	c.ran(r, args, took, err != nil)
}

// freshen lets a command that must work with no quorum see, when there is one,
// what other nodes have acknowledged.
func (c *session) freshen() {
	if c.srv.Cluster.Status().LeaderID != "" {
		_, _ = c.srv.Cluster.Barrier(time.Now().Add(250 * time.Millisecond)) // the node's own view will do
	}
}
