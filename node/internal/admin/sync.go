package admin

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/wire"
)

const (
	// syncBacklog is how much of a backup may wait for its client.
	syncBacklog = 1 << 20
	// syncPatience is how long the client may read nothing. Until it is cut off,
	// the node keeps the old copy of whatever is written.
	syncPatience = time.Minute
)

var errClientGone = errors.New("the connection has ended")

func (a *service) syncCommands() []session.Command {
	const admin = command.Admin | command.NoScript
	return []session.Command{
		{Name: "sync", Arity: -1, Flags: admin | command.NoMulti, Traits: session.Waits, Run: a.sendBackup,
			Summary: "Sends the data as an RDB file, and closes the connection."},
		{Name: "replconf", Arity: -1, Flags: admin, Run: replconf,
			Summary: "Accepts the options that come before a SYNC."},
		// On any other error a Redis replica would fall back to SYNC, and repeat it for ever.
		{Name: "psync", Arity: -3, Flags: admin,
			Run: session.Refuse("NOMASTERLINK Mayfly has no stream of writes to follow: " +
				"use 'mayfly mirror', 'mayfly backup' or 'redis-cli --rdb'"),
			Summary: "Is refused, with what to do instead."},
	}
}

func replconf(c *session.Session, args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.ErrSyntax
	}
	for i := 1; i < len(args); i += 2 {
		switch option := args[i]; {
		case resp.Is(option, "ack"), resp.Is(option, "getack"):
			return nil // these have no reply
		case resp.Is(option, "capa"), resp.Is(option, "rdb-only"), resp.Is(option, "listening-port"),
			resp.Is(option, "ip-address"):
		default:
			return resp.Errorf("ERR Unrecognized REPLCONF option: %.128s", option)
		}
	}
	c.Reply().OK()
	return nil
}

// syncOptions are those of SYNC [RDB-VERSION n] [USERS] [SETTINGS] [PART].
type syncOptions struct {
	version               int64
	users, settings, part bool
}

// parseSync lets the connection have no more in a file than it could ask for with other commands.
func (a *service) parseSync(c *session.Session, args [][]byte) (o syncOptions, err error) {
	for i := 1; i < len(args) && err == nil; i++ {
		switch {
		case resp.Is(args[i], "rdb-version") && i+1 < len(args):
			i++
			o.version, err = resp.IntBetween(args[i], rdb.OldestVersion, rdb.NewestVersion)
			if err != nil {
				err = resp.Errorf("ERR the RDB version must be from %d to %d", rdb.OldestVersion, rdb.NewestVersion)
			}
		case resp.Is(args[i], "users"):
			o.users, err = true, a.requirePermission(c, "acl list")
		case resp.Is(args[i], "settings"):
			o.settings, err = true, a.requirePermission(c, "config get *")
		case resp.Is(args[i], "part"):
			o.part = true
		default:
			err = resp.ErrSyntax
		}
	}
	return o, err
}

func (a *service) requirePermission(c *session.Session, line string) error {
	args := bytes.Fields([]byte(line))
	row, err := a.sessions.Table().Resolve(args)
	if err != nil {
		return err
	}
	if u := (*a.replica.Users())[c.UserName()]; u == nil || u.Check(&row.Spec, args) != nil {
		return resp.Errorf("NOPERM User %s has no permissions to run the '%s' command", c.UserName(), row.Name)
	}
	return nil
}

func (a *service) sendBackup(c *session.Session, args [][]byte) error {
	o, err := a.parseSync(c, args)
	if err != nil {
		return err
	}
	now, err := a.replica.ReadTime(c.ReadsLocally(), time.Now().Add(a.sessions.RequestTimeout()))
	if err != nil {
		return err
	}
	backup, loaded := a.replica.Machine.Backup(now)
	if !loaded {
		return session.ErrLoading
	}
	defer backup.Release()
	if backup.Part() != nil && !o.part {
		return errOneShard
	}
	if o.users {
		backup.IncludeUsers()
	}
	if o.settings {
		backup.IncludeSettings()
	}
	c.Detach() // a push would land inside the file
	gone, resume := c.Suspend()
	defer resume()
	out := pacedWriter{c.Conn().Out, gone}
	size, err := out.awaitPlan(a.sessions, backup, int(o.version))
	if err != nil {
		return resp.Errorf("ERR %v", err)
	}
	c.Conn().Out.Send(fmt.Appendf(nil, "$%d\r\n", size))
	err = backup.Save(out)
	if err == nil {
		err = out.drainTo(0) // a closing connection is less patient
	}
	if err != nil {
		a.Logger.Warn("a backup was not sent in full", "client", c.Conn().RemoteAddr(), "error", err)
	}
	c.Conn().Stop()
	return nil
}

// pacedWriter writes no faster than its client reads.
type pacedWriter struct {
	out  *wire.Outbox
	gone <-chan struct{}
}

// awaitPlan sends empty lines meanwhile, as Redis does while it saves.
func (w pacedWriter) awaitPlan(jobs *session.Server, backup *fsm.Backup, version int) (size int64, err error) {
	err = errors.New("internal error: see the node's log") // it stays if Plan panics
	planned := make(chan struct{})
	jobs.Go(func() {
		defer close(planned)
		size, err = backup.Plan(version)
	})
	for gone := w.gone; ; {
		select {
		case <-planned:
			return size, err
		case <-gone:
			gone = nil
			backup.Release()
		case <-time.After(time.Second):
			w.out.Send([]byte("\n"))
		}
	}
}

func (w pacedWriter) Write(p []byte) (int, error) {
	if err := w.drainTo(syncBacklog); err != nil {
		return 0, err
	}
	select {
	case <-w.gone:
		return 0, errClientGone
	default:
		w.out.Send(p)
		return len(p), nil
	}
}

func (w pacedWriter) drainTo(backlog int) error {
	for start := time.Now(); w.out.Backlog() > backlog; {
		select {
		case <-w.gone:
			return errClientGone
		case <-time.After(time.Millisecond):
		}
		if time.Since(start) > syncPatience {
			return errors.New("the client has stopped reading")
		}
	}
	return nil
}
