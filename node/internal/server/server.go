// Package server is the Redis front end of a node: connection state, the
// batching of commands, and the commands that need no replicated state.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Options describe a server.
type Options struct {
	Version string
	Dir     string
	// LocalReads makes every connection read without a barrier.
	LocalReads bool
	Logger     *slog.Logger
	// Shutdown asks the node to stop, and does not wait.
	Shutdown func()
}

// Server serves Redis clients from one replica.
type Server struct {
	*replica.Replica
	Options
	Counters Counters
	Slowlog  stats.Slowlog

	table    *table
	latency  stats.Latency
	denials  denials
	monitors monitors
	pause    pause
	addr     *net.TCPAddr
	started  time.Time
	runID    string

	saving, saveFailed atomic.Bool
	savedAt            atomic.Int64

	wires   []*wire.Server
	ctx     context.Context // ends when the server closes
	stop    context.CancelFunc
	running sync.WaitGroup

	lastID, lastWatch atomic.Int64

	mu       sync.Mutex
	sessions map[int64]*session
}

// New returns a server for a replica that has not started yet.
func New(r *replica.Replica, o Options) *Server {
	s := &Server{Replica: r, Options: o, table: newTable(), started: time.Now(), runID: newRunID(), sessions: map[int64]*session{}}
	s.Counters.commands = make([]stats.Command, len(s.table.Rows()))
	s.ctx, s.stop = context.WithCancel(context.Background())
	r.Gap = s.dropSubscribers
	return s
}

// Serve begins to accept clients, once the replica has started.
func (s *Server) Serve(listeners []net.Listener) {
	s.addr, _ = listeners[0].Addr().(*net.TCPAddr)
	for _, l := range listeners {
		s.wires = append(s.wires, wire.Serve(l, &s.Counters.Traffic, s.Logger, s.open))
	}
	s.running.Go(s.housekeep)
}

// Close answers the commands that have begun and closes every connection.
func (s *Server) Close() {
	s.stop()
	var closing sync.WaitGroup
	for _, w := range s.wires {
		closing.Go(func() { w.Close(s.requestTimeout() + time.Second) })
	}
	closing.Wait()
	s.running.Wait()
}

func (s *Server) requestTimeout() time.Duration {
	return time.Duration(s.Settings().RequestTimeoutMs) * time.Millisecond
}

const errProtected resp.Error = "DENIED Mayfly is running in protected mode: it has no password, so it serves " +
	"connections from the loopback interface only. Set a password with --requirepass, or, on a network that you " +
	"trust, start it with --protected-mode no or send CONFIG SET protected-mode no from the loopback interface."

// Screen returns the error for a client that protected mode keeps out.
func (s *Server) Screen(addr net.Addr) error {
	if peer, _ := addr.(*net.TCPAddr); s.Settings().ProtectedMode && s.Passwordless() && (peer == nil || !peer.IP.IsLoopback()) {
		return errProtected
	}
	return nil
}

func (s *Server) open(conn *wire.Conn) (wire.Handler, error) {
	if err := s.Screen(conn.RemoteAddr()); err != nil {
		s.Counters.Rejected.Add(1)
		return nil, err
	}
	settings := s.Settings()
	conn.KeepAlive(time.Duration(settings.KeepAliveSeconds) * time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= settings.MaxClients {
		s.Counters.Rejected.Add(1)
		return nil, resp.Error("ERR max number of clients reached")
	}
	c := newSession(s, conn)
	s.sessions[c.id] = c
	s.Counters.Connections.Add(1)
	return c, nil
}

// Clients counts the connections.
func (s *Server) Clients() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

func (s *Server) session(id int64) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

// allSessions returns the connections, oldest first.
func (s *Server) allSessions() []*session {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b *session) int { return cmp.Compare(a.id, b.id) })
	return all
}

// dropSubscribers disconnects clients that have missed messages, which is the
// only way the protocol has to tell them.
func (s *Server) dropSubscribers() {
	for _, c := range s.allSessions() {
		if c.subscribed.Load() {
			c.conn.Stop()
		}
	}
}

// housekeep does what is due once a second.
func (s *Server) housekeep() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	users := s.Machine.Users()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		s.sample()
		if now := s.Machine.Users(); now != users {
			users = now
			s.enforceUsers()
		}
		if limit := time.Duration(s.Settings().IdleSeconds) * time.Second; limit > 0 {
			for _, c := range s.allSessions() {
				if c.idleFor() > limit && !c.subscribed.Load() && !c.monitoring.Load() {
					c.conn.Stop()
				}
			}
		}
	}
}
