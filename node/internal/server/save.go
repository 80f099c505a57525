package server

import (
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
)

const errSaving resp.Error = "ERR Background save already in progress"

func save(c *session, _ [][]byte) error {
	if c.srv.saving.Swap(true) {
		return errSaving
	}
	if err := c.srv.snapshot(); err != nil {
		return resp.Errorf("ERR %v", err)
	}
	c.reply().OK()
	return nil
}

func backgroundSave(reply string) handler {
	return func(c *session, args [][]byte) error {
		if len(args) > 2 || (len(args) == 2 && !resp.Is(args[1], "schedule")) {
			return resp.ErrSyntax
		}
		if c.srv.saving.Swap(true) {
			return errSaving
		}
		c.srv.running.Go(func() {
			if err := c.srv.snapshot(); err != nil {
				c.srv.Logger.Error("BGSAVE failed", "error", err)
			}
		})
		c.reply().Status(reply)
		return nil
	}
}

func lastSave(c *session, _ [][]byte) error {
	c.reply().Int64(c.srv.lastSave())
	return nil
}

// snapshot is called with saving set, and clears it.
func (s *Server) snapshot() error {
	defer s.saving.Store(false)
	err := s.Cluster.SnapshotNow()
	s.saveFailed.Store(err != nil)
	if err == nil {
		s.savedAt.Store(time.Now().Unix())
	}
	return err
}

// lastSave is in Unix seconds. As in Redis, it starts as the time of start-up.
func (s *Server) lastSave() int64 {
	return max(s.started.Unix(), s.savedAt.Load(), s.Cluster.Status().LastSnapshot.Unix())
}
