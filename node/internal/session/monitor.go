package session

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/redact"
)

func monitorCommands() []Command {
	return []Command{
		{Name: "monitor", Arity: 1, Flags: command.Admin | command.NoScript | command.NoMulti, Run: startMonitor,
			Summary: "Shows the commands of this node's clients as they arrive."},
	}
}

// monitors are the connections that are shown this node's commands.
type monitors struct {
	mu   sync.Mutex
	list atomic.Pointer[[]*Session] // nil when there are none; replaced, never changed
}

func (m *monitors) change(edit func(list []*Session) []*Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var list []*Session
	if old := m.list.Load(); old != nil {
		list = slices.Clone(*old)
	}
	list = edit(list)
	if len(list) == 0 {
		m.list.Store(nil)
	} else {
		m.list.Store(&list)
	}
}

func (m *monitors) remove(c *Session) {
	if c.monitoring.Swap(false) {
		m.change(func(list []*Session) []*Session {
			return slices.DeleteFunc(list, func(other *Session) bool { return other == c })
		})
	}
}

func startMonitor(c *Session, _ [][]byte) error {
	if !c.monitoring.Swap(true) {
		c.srv.monitors.change(func(list []*Session) []*Session { return append(list, c) })
		c.Reply().OK()
	}
	return nil
}

func (c *Session) monitor(r *Row, args [][]byte) {
	if c.srv.monitors.list.Load() != nil {
		c.srv.show(r, args, c.db, c.conn.RemoteAddr().String())
	}
}

// show sends a command to the monitors.
func (s *Server) show(r *Row, args [][]byte, db int, sender string) {
	list := s.monitors.list.Load()
	if list == nil || r.Is(command.Admin) {
		return
	}
	micros := time.Now().UnixMicro()
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", micros/1e6, micros%1e6, db, sender)
	for _, arg := range withoutSecrets(r, args) {
		line = resp.AppendQuoted(append(line, ' '), arg)
	}
	line = append(line, '\r', '\n')
	for _, m := range *list {
		m.Push(line)
	}
}

// withoutSecrets hides the arguments of a command that can carry a password.
func withoutSecrets(r *Row, args [][]byte) [][]byte {
	if !Has(r, Secret) {
		return args
	}
	return redact.From(args, 1+strings.Count(r.Name, "|")) // a subcommand's name is shown too
}
