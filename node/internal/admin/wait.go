package admin

import (
	"context"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

// An acknowledged write is already on a majority. These commands ask the other
// members, so they can also tell whether it is on more.
func (a *service) waitCommands() []session.Command {
	return []session.Command{
		{Name: "wait", Arity: 3, Flags: command.Blocking, Traits: session.Waits, Run: a.wait,
			Summary: "Waits until other members have applied the writes so far."},
		{Name: "waitaof", Arity: 4, Flags: command.Blocking, Traits: session.Waits, Run: a.waitAOF,
			Summary: "Waits until members have the writes so far synced to disk."},
	}
}

func (a *service) wait(c *session.Session, args [][]byte) error {
	wanted, err := resp.Int(args[1])
	if err != nil {
		return err
	}
	ms, err := session.ParseTimeoutMs(args[2])
	if err == nil {
		copies := a.awaitCopies(c, wanted, ms, false)
		c.Reply().Int(copies)
	}
	return err
}

func (a *service) waitAOF(c *session.Session, args [][]byte) error {
	wantLocal, err := resp.IntBetween(args[1], 0, 1)
	if err != nil {
		return err
	}
	wanted, ok := resp.ParseInt(args[2])
	if !ok || wanted < 0 {
		return resp.Error("ERR value is out of range, must be positive")
	}
	ms, err := session.ParseTimeoutMs(args[3])
	if err != nil {
		return err
	}
	if wantLocal == 1 && !a.replica.Synced() {
		return resp.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	copies := a.awaitCopies(c, wanted, ms, true)
	out := c.Reply()
	out.Array(2)
	out.Flag(a.replica.Synced())
	out.Int(copies)
	return nil
}

const (
	askTimeout = 100 * time.Millisecond
	mostPause  = 100 * time.Millisecond
)

func (a *service) awaitCopies(c *session.Session, wanted, timeoutMs int64, synced bool) int {
	index := a.replica.Cluster.Status().AppliedIndex
	count := func() int {
		ctx, cancel := context.WithTimeout(a.sessions.Context(), askTimeout)
		defer cancel()
		applied, onDisk := a.replica.CountCopies(ctx, index)
		if synced {
			return onDisk
		}
		return applied
	}
	timeout, copies := session.After(timeoutMs), count()
	if int64(copies) >= wanted || c.InTransaction() {
		return copies
	}
	gone, resume := c.Suspend()
	defer resume()
	for pause := time.Millisecond; int64(copies) < wanted; pause = min(2*pause, mostPause) {
		select {
		case <-gone:
			return copies
		case <-timeout:
			return copies
		case <-time.After(pause):
			copies = max(copies, count())
		}
	}
	return copies
}
