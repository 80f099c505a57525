package session

import (
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// watch is a connection's row in the replicated table of watched keys. The row
// outlives the connection unless an op ends it, so one is sent until it has.
type watch struct {
	name string
	// sent counts the WATCH commands that may have reached the table.
	sent int
	// failed is set if one may not have.
	failed bool
}

func watchKeys(c *Session, args [][]byte) error {
	if c.queued >= 0 {
		return resp.Error("ERR WATCH inside MULTI is not allowed")
	}
	if c.tx.watch == nil {
		unique := c.srv.watchPrefix + strconv.FormatInt(c.srv.lastWatch.Add(1), 36)
		c.tx.watch = &watch{name: fsm.WatchName(unique, c.db, args[1])}
	}
	w := c.tx.watch
	watchOp := fsm.WatchOp
	if w.sent > 0 && c.srv.backend.Level() >= level.Two {
		watchOp = fsm.WatchMoreOp
	}
	w.sent++
	c.batch.addOwn(watchOp(w.name, c.db, args[1:])).failed = func(err error) {
		w.failed = true
		if IsDown(err) {
			w.sent--
		}
	}
	c.edit(func() { c.watched += len(args) - 1 })
	return nil
}

func unwatch(c *Session, _ [][]byte) error {
	c.Reply().OK()
	c.endWatch()
	return nil
}

// takeWatch returns the watch, if there is one, which the caller must end.
func (c *Session) takeWatch() *watch {
	w := c.tx.watch
	c.tx.watch = nil
	c.edit(func() { c.watched = 0 })
	return w
}

func (c *Session) endWatch() {
	if c.tx.watch != nil {
		w := c.takeWatch()
		p := c.batch.addOwn(fsm.UnwatchOp(w.name))
		p.muted, p.failed = true, func(error) { c.srv.dropWatch(w) }
	}
}

// dropWatch ends a watch in the background, and keeps trying. If the node stops first,
// its next start clears the watch. One that never reached the table costs nothing, or
// a client that goes on through an outage would pile up goroutines.
func (s *Server) dropWatch(w *watch) {
	if w == nil || w.sent == 0 {
		return
	}
	runner, ops := s.backend.NewRunner(), []fsm.Op{fsm.UnwatchOp(w.name)}
	s.Go(func() {
		for s.ctx.Err() == nil {
			request := Request{Ops: ops, Writes: true, Deadline: time.Now().Add(time.Second)}
			if _, err := runner.Run(&request); err == nil {
				return
			}
			select {
			case <-s.ctx.Done():
			case <-time.After(time.Second):
			}
		}
	})
}
