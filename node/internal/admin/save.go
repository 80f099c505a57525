package admin

import (
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

const errSaving resp.Error = "ERR Background save already in progress"

func (a *service) save(c *session.Session, _ [][]byte) error {
	snapshot := a.replica.BeginSave()
	if snapshot == nil {
		return errSaving
	}
	if err := snapshot(); err != nil {
		return resp.Errorf("ERR %v", err)
	}
	c.Reply().OK()
	return nil
}

func (a *service) backgroundSave(reply string) session.Handler {
	return func(c *session.Session, args [][]byte) error {
		if len(args) > 2 || (len(args) == 2 && !resp.Is(args[1], "schedule")) {
			return resp.ErrSyntax
		}
		snapshot := a.replica.BeginSave()
		if snapshot == nil {
			return errSaving
		}
		a.sessions.Go(func() {
			if err := snapshot(); err != nil {
				a.Logger.Error("BGSAVE failed", "error", err)
			}
		})
		c.Reply().Status(reply)
		return nil
	}
}

func (a *service) lastSave(c *session.Session, _ [][]byte) error {
	c.Reply().Int64(a.replica.SaveStatus().LatestUnix)
	return nil
}
