package session

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// pause is CLIENT PAUSE's state: nil, or the pause in force or last ended.
type pause struct{ atomic.Pointer[pausing] }

type pausing struct {
	until time.Time
	all   bool
	// replaced is closed when another pause, or none, takes its place.
	replaced chan struct{}
}

func (p *pause) set(next *pausing) {
	if old := p.Swap(next); old != nil {
		close(old.replaced)
	}
}

// ParseTimeoutMs reads a timeout in milliseconds.
func ParseTimeoutMs(arg []byte) (int64, error) {
	ms, ok := resp.ParseInt(arg)
	if !ok {
		return 0, resp.Error("ERR timeout is not an integer or out of range")
	} else if ms < 0 {
		return 0, resp.Error("ERR timeout is negative")
	}
	return ms, nil
}

// inScope returns a handler that runs a query for its effect.
func inScope(query string) Handler {
	return func(c *Session, args [][]byte) error {
		_, err := c.survey(query, args)
		if err == nil {
			c.Reply().OK()
		}
		return err
	}
}

func pauseClients(s *Server, _ *Session, args [][]byte) (f finding, err error) {
	next := &pausing{all: true, replaced: make(chan struct{})}
	if len(args) > 4 {
		return f, reply.SubcommandSyntax(args)
	} else if len(args) == 4 {
		next.all, err = either(args[3], "all", "write")
		if err != nil {
			return f, resp.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
		}
	}
	ms, err := ParseTimeoutMs(args[2])
	if err != nil {
		return f, err
	}
	next.until = time.Now().Add(time.Duration(min(ms, 1<<40)) * time.Millisecond)
	// A second pause can only make the first longer or stricter.
	if old := s.pause.Load(); old != nil && time.Now().Before(old.until) {
		next.all = next.all || old.all
		if old.until.After(next.until) {
			next.until = old.until
		}
	}
	s.pause.set(next)
	return f, nil
}

func unpauseClients(s *Server, _ *Session, _ [][]byte) (finding, error) {
	s.pause.set(nil)
	return finding{}, nil
}

func (c *Session) awaitUnpause(r *Row) {
	for p := c.srv.pause.Load(); p != nil && time.Now().Before(p.until); p = c.srv.pause.Load() {
		writes := r.Replicated() || (r.Name == "exec" && slices.ContainsFunc(c.tx.commands, queuedCommand.Replicated))
		if (!p.all && !writes) || r.Name == "client|unpause" {
			return
		}
		c.runBatch()
		c.sendAndHold()
		select {
		case <-p.replaced:
		case <-time.After(time.Until(p.until)):
		case <-c.srv.ctx.Done():
			return
		}
	}
}
