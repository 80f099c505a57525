package session

import (
	"cmp"
	"net"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Tap is shown a random share of the commands that clients have run. It starts closed.
type Tap struct {
	every atomic.Uint32
	take  func(Sample)
}

// NewTap is called before Serve. take runs on the goroutines of the connections, and must keep no part of a Sample.
func (s *Server) NewTap(take func(Sample)) *Tap {
	t := &Tap{take: take}
	s.taps = append(s.taps, t)
	return t
}

// SetEvery makes the tap take one command in n, or with zero none.
func (t *Tap) SetEvery(n uint32) { t.every.Store(n) }

// Sample is a command that has run.
type Sample struct {
	// Weight is how many commands it stands for.
	Weight int
	Row    *Row
	Args   [][]byte
	DB     int
	Took   time.Duration
	Client Identity
	Reply  Span
}

// Span is a reply's place in a Writer. It is empty for a command that the node serves itself.
type Span struct {
	In       *resp.Writer
	From, To int
}

// Identity says whose a connection is.
type Identity struct {
	ID                            int64
	Addr                          net.Addr
	Name, User, Library, Revision string
}

// identity is for the connection's own goroutine, or one that holds mu.
func (c *Session) identity() Identity {
	return Identity{c.id, c.conn.RemoteAddr(), c.name, cmp.Or(c.user, "default"), c.libName, c.libVersion}
}

// sample offers a command to the taps. Each is chosen on its own, since taking every nth would fall in step with
// a client's loop. The generator is a linear congruential one, which costs a multiplication.
func (c *Session) sample(r *Row, args [][]byte, db int, took time.Duration, reply Span) {
	for _, t := range c.srv.taps {
		every := uint64(t.every.Load())
		if every == 0 {
			continue
		}
		c.dice = c.dice*6364136223846793005 + 1442695040888963407
		if (c.dice>>32)*every>>32 == 0 {
			t.take(Sample{int(every), r, args, db, took, c.identity(), reply})
		}
	}
}

// Connection describes a client at one moment.
type Connection struct {
	Identity
	Age, Idle           time.Duration
	LastCommand         string
	Blocked, Subscribed bool
	// InputBytes and OutputBytes wait in its buffers, and are part of MemoryBytes.
	InputBytes, OutputBytes, MemoryBytes int
}

// Connections describes every client, oldest first.
func (s *Server) Connections(yield func(Connection) bool) {
	for _, c := range s.allSessions() {
		memory := c.conn.Memory
		d := Connection{Age: c.age(), Idle: c.idleFor(), Subscribed: c.subscribed.Load(), MemoryBytes: memory.Total(),
			InputBytes:  memory.Held(wire.Input) + memory.Held(wire.Commands) + memory.Held(wire.Transaction),
			OutputBytes: memory.Held(wire.Replies) + memory.Held(wire.Backlog)}
		c.edit(func() { d.Identity, d.Blocked = c.identity(), c.blocked })
		if r := c.lastCommand.Load(); r != nil {
			d.LastCommand = r.Name
		}
		if !yield(d) {
			return
		}
	}
}

// Kill closes a connection as CLIENT KILL does, and reports whether there was one with that ID.
func (s *Server) Kill(id int64) bool {
	c := s.session(id)
	if c != nil {
		c.conn.Stop()
	}
	return c != nil
}
