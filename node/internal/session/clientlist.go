package session

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// describe returns the connection's line of CLIENT LIST. Fields that mean
// nothing here are present, for clients that parse them, and zero.
func (c *Session) describe() string {
	memory := c.conn.Memory
	c.mu.Lock()
	defer c.mu.Unlock()
	var flags []byte
	for i, set := range []bool{c.monitoring.Load(), c.subscribed.Load(), c.queued >= 0, c.blocked,
		c.tracking.on, c.tracking.broadcast, c.readOnly, memory.NoEvict.Load(), c.noTouch} {
		if set {
			flags = append(flags, "OPxbtBreT"[i])
		}
	}
	last, protocol := "NULL", 2
	if r := c.lastCommand.Load(); r != nil {
		last = r.Name
	}
	if c.RESP3() {
		protocol = 3
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d "+
		"multi=%d watch=%d qbuf=%d qbuf-free=0 argv-mem=%d multi-mem=%d rbs=%d rbp=0 obl=0 oll=0 omem=%d "+
		"tot-mem=%d events=r cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=0\n",
		c.id, c.conn.RemoteAddr(), c.conn.LocalAddr(), c.name, c.age()/time.Second, c.idleFor()/time.Second,
		cmp.Or(string(flags), "N"), c.db, len(c.subscriptions[pubsub.Channel]), len(c.subscriptions[pubsub.Pattern]),
		len(c.subscriptions[pubsub.Shard]), c.queued, c.watched,
		memory.Held(wire.Input), memory.Held(wire.Commands), memory.Held(wire.Transaction),
		memory.Held(wire.Replies), memory.Held(wire.Backlog), memory.Total(),
		last, cmp.Or(c.user, "default"), c.tracking.redirection(), protocol, c.libName, c.libVersion)
}

func (c *Session) age() time.Duration { return stats.Clock() - c.created }

// UserName may be called from any goroutine.
func (c *Session) UserName() (name string) {
	c.edit(func() { name = cmp.Or(c.user, "default") })
	return name
}

func clientInfo(c *Session, _ [][]byte) error {
	c.Reply().Text(c.describe())
	return nil
}

type clientFilter func(other *Session) bool

func typeFilter(name []byte) (clientFilter, error) {
	switch string(bytes.ToLower(name)) {
	case "normal":
		return func(o *Session) bool { return !o.subscribed.Load() }, nil
	case "pubsub":
		return func(o *Session) bool { return o.subscribed.Load() }, nil
	case "master", "replica", "slave":
		return func(*Session) bool { return false }, nil
	}
	return nil, resp.Errorf("ERR Unknown client type '%s'", name)
}

func clientList(c *Session, args [][]byte) error {
	lines, err := c.survey("list", args)
	if err == nil {
		c.Reply().Text(string(bytes.Join(lines.Names, nil)))
	}
	return err
}

func listClients(s *Server, _ *Session, args [][]byte) (f finding, err error) {
	var wanted clientFilter
	switch {
	case len(args) == 2:
	case len(args) == 4 && resp.Is(args[2], "type"):
		wanted, err = typeFilter(args[3])
		if err != nil {
			return f, err
		}
	case len(args) > 3 && resp.Is(args[2], "id"):
		ids := map[int64]bool{}
		for _, arg := range args[3:] {
			id, ok := resp.ParseInt(arg)
			if !ok {
				return f, resp.Error("ERR Invalid client ID")
			}
			ids[id] = true
		}
		wanted = func(o *Session) bool { return ids[o.id] }
	default:
		return f, resp.ErrSyntax
	}
	for _, other := range s.allSessions() {
		if wanted == nil || wanted(other) {
			f.Names = append(f.Names, []byte(other.describe()))
		}
	}
	return f, nil
}

func killFilter(option, arg []byte) (clientFilter, error) {
	n, isNumber := resp.ParseInt(arg)
	switch string(bytes.ToLower(option)) {
	case "id":
		if !isNumber || n < 1 {
			return nil, resp.Error("ERR client-id should be greater than 0")
		}
		return func(o *Session) bool { return o.id == n }, nil
	case "maxage":
		if !isNumber {
			return nil, resp.Error("ERR maxage is not an integer or out of range")
		} else if n < 1 {
			return nil, resp.Error("ERR maxage should be greater than 0")
		}
		return func(o *Session) bool { return int64(o.age()/time.Second) >= n }, nil
	case "type":
		return typeFilter(arg)
	case "addr":
		return func(o *Session) bool { return o.conn.RemoteAddr().String() == string(arg) }, nil
	case "laddr":
		return func(o *Session) bool { return o.conn.LocalAddr().String() == string(arg) }, nil
	case "user":
		return func(o *Session) bool { return o.UserName() == string(arg) }, nil
	}
	return nil, resp.ErrSyntax
}

func killClients(s *Server, caller *Session, args [][]byte) (finding, error) {
	options, skipSelf := args[2:], true
	if len(args) == 3 {
		options, skipSelf = [][]byte{[]byte("addr"), args[2]}, false
	}
	var filters []clientFilter
	for ; len(options) > 0; options = options[2:] {
		var err error
		if len(options) == 1 {
			err = resp.ErrSyntax
		} else if resp.Is(options[0], "skipme") {
			skipSelf, err = either(options[1], "yes", "no")
		} else {
			var filter clientFilter
			filter, err = killFilter(options[0], options[1])
			filters = append(filters, filter)
		}
		if err != nil {
			return finding{}, err
		}
	}
	killed := 0
	for _, other := range s.allSessions() {
		spared := slices.ContainsFunc(filters, func(f clientFilter) bool { return !f(other) })
		if !spared && (other != caller || !skipSelf) {
			other.conn.Stop()
			killed++
		}
	}
	return finding{Counts: []int{killed}}, nil
}

func clientKill(c *Session, args [][]byte) error {
	killed, err := c.survey("kill", args)
	switch {
	case err != nil:
		return err
	case len(args) > 3:
		c.Reply().Int(killed.Counts[0])
	case killed.Counts[0] == 0:
		return resp.Error("ERR No such client")
	default:
		c.Reply().OK()
	}
	return nil
}
