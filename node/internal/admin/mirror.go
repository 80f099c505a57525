package admin

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/session"
)

const (
	// maxMirrorLabelBytes bounds a mirror's name, and its note.
	maxMirrorLabelBytes = 512
	// maxWantedKeys bounds the keys that one MIRROR READ names.
	maxWantedKeys = 4096
)

func (a *service) mirrorCommands() []session.Command {
	const admin = command.Admin | command.NoScript | command.NoMulti
	return []session.Command{
		{Name: "mirror|keep", Arity: -3, Flags: admin, Traits: session.Waits, Run: a.mirrorKeep, Level: level.Two,
			Summary: "Has this node record changes for a mirror, and returns or replaces the mirror's note."},
		{Name: "mirror|read", Arity: -4, Flags: admin, Traits: session.Waits, Run: a.mirrorRead, Level: level.Two,
			Summary: "Sends a mirror what has changed since a place in the log."},
		{Name: "mirror|end", Arity: 3, Flags: admin, Run: a.mirrorEnd, Level: level.Two,
			Summary: "Has this node forget a mirror."},
	}
}

// mirrorKeep is MIRROR KEEP name [note lag].
func (a *service) mirrorKeep(c *session.Session, args [][]byte) error {
	if len(args) != 3 && len(args) != 5 {
		return resp.ErrSyntax
	}
	if slices.ContainsFunc(args, func(arg []byte) bool { return len(arg) > maxMirrorLabelBytes }) {
		return resp.Errorf("ERR a mirror's name and note may have at most %d bytes each", maxMirrorLabelBytes)
	}
	if err := a.replica.KeepJournal(time.Now().Add(a.sessions.RequestTimeout())); err != nil {
		return err
	}
	name, mirrors := string(args[2]), &a.replica.Mirrors
	if len(args) == 5 {
		lag, err := resp.IntBetween(args[4], 0, math.MaxInt64/int64(time.Millisecond))
		if err != nil {
			return err
		}
		if !mirrors.Set(name, string(args[3]), time.Duration(lag)*time.Millisecond) {
			return resp.Error("ERR this node knows too many mirrors: drop one with MIRROR END")
		}
	}
	c.Reply().BulkString(mirrors.Note(name))
	return nil
}

func (a *service) mirrorEnd(c *session.Session, args [][]byte) error {
	if a.replica.Mirrors.Forget(string(args[2])) == 0 {
		a.replica.Machine.DropJournal()
	}
	c.Reply().OK()
	return nil
}

// parseChangeRequest reads "index options [db key]...". The options have commas between them.
func parseChangeRequest(args [][]byte) (r fsm.ChangeRequest, err error) {
	after, err := resp.IntBetween(args[0], 0, math.MaxInt64)
	if err != nil {
		return r, err
	}
	r.After = uint64(after)
	for option := range strings.SplitSeq(string(args[1]), ",") {
		switch strings.ToLower(option) {
		case "":
		case "definitions":
			r.Definitions = true
		case "whole-streams":
			r.WholeStreams = true
		case "no-active-times":
			r.NoActiveTimes = true
		default:
			return r, resp.Errorf("ERR unknown option %.40q", option)
		}
	}
	if len(args)%2 != 0 {
		return r, resp.ErrSyntax
	}
	if len(args)/2-1 > maxWantedKeys {
		return r, resp.Errorf("ERR MIRROR READ may name at most %d keys", maxWantedKeys)
	}
	for rest := args[2:]; len(rest) > 0; rest = rest[2:] {
		db, err := resp.IntBetween(rest[0], 0, keyspace.MaxDatabases-1)
		if err != nil {
			return r, resp.ErrBadDB
		}
		r.Wanted = append(r.Wanted, fsm.WantedKey{DB: int(db), Name: bytes.Clone(rest[1])})
	}
	return r, nil
}

// mirrorRead never reads locally: a node that is cut off would tell the mirror that it is up to date.
func (a *service) mirrorRead(c *session.Session, args [][]byte) error {
	request, err := parseChangeRequest(args[2:])
	if err != nil {
		return err
	}
	deadline := time.Now().Add(a.sessions.RequestTimeout())
	now, err := a.replica.ReadTime(false, deadline)
	if err == nil {
		err = a.replica.KeepJournal(deadline)
	}
	if err != nil {
		return err
	}
	changes := a.replica.Machine.Changes(request, now)
	if changes == nil {
		return session.ErrLoading
	}
	c.Detach() // a push would land between the frames
	gone, resume := c.Suspend()
	defer resume()
	if err := changes.Send(slicingWriter{pacedWriter{c.Conn().Out, gone}}); err != nil {
		a.Logger.Warn("a mirror was cut off", "client", c.Conn().RemoteAddr(), "error", err)
		c.Conn().Stop()
	}
	return nil
}

// slicingWriter keeps a large frame from passing the client's output limit.
type slicingWriter struct{ to pacedWriter }

func (w slicingWriter) Write(p []byte) (written int, err error) {
	for slice := range slices.Chunk(p, syncBacklog) {
		if _, err := w.to.Write(slice); err != nil {
			return written, err
		}
		written += len(slice)
	}
	return written, nil
}
