package server

import (
	"context"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

// An acknowledged write is already on a majority. These commands ask the other
// members, so they can also tell whether it is on more.
func waitCommands() []local {
	return []local{
		{"wait", 3, command.Blocking, waits, wait, "Waits until other members have applied the writes so far."},
		{"waitaof", 4, command.Blocking, waits, waitAOF, "Waits until members have the writes so far synced to disk."},
	}
}

func wait(c *session, args [][]byte) error {
	wanted, err := resp.Int(args[1])
	if err != nil {
		return err
	}
	ms, err := parseTimeoutMs(args[2])
	if err == nil {
		holders := c.awaitHolders(wanted, ms, false)
		c.reply().Int(holders)
	}
	return err
}

func waitAOF(c *session, args [][]byte) error {
	wantLocal, err := resp.IntBetween(args[1], 0, 1)
	if err != nil {
		return err
	}
	wanted, ok := resp.ParseInt(args[2])
	if !ok || wanted < 0 {
		return resp.Error("ERR value is out of range, must be positive")
	}
	ms, err := parseTimeoutMs(args[3])
	if err != nil {
		return err
	}
	if wantLocal == 1 && !c.srv.Synced() {
		return resp.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	holders := c.awaitHolders(wanted, ms, true)
	out := c.reply()
	out.Array(2)
	out.Flag(c.srv.Synced())
	out.Int(holders)
	return nil
}

const (
	askTimeout = 100 * time.Millisecond
	mostPause  = 100 * time.Millisecond
)

func (c *session) awaitHolders(wanted, timeoutMs int64, synced bool) int {
	index := c.srv.Cluster.Status().AppliedIndex
	count := func() int {
		ctx, cancel := context.WithTimeout(c.srv.ctx, askTimeout)
		defer cancel()
		applied, onDisk := c.srv.Holders(ctx, index)
		if synced {
			return onDisk
		}
		return applied
	}
	timeout, holders := after(timeoutMs), count()
	if int64(holders) >= wanted || c.queued >= 0 {
		return holders
	}
	gone, resume := c.suspend()
	defer resume()
	for pause := time.Millisecond; int64(holders) < wanted; pause = min(2*pause, mostPause) {
		select {
		case <-gone:
			return holders
		case <-timeout:
			return holders
		case <-time.After(pause):
			holders = max(holders, count())
		}
	}
	return holders
}
