package session

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Options describe a server.
type Options struct {
	// LocalReads makes every connection read without a barrier.
	LocalReads bool
	// MostClients is the highest maxclients that the file descriptors allow, or zero for any.
	MostClients int
	// AskOthers, if set, returns what Server.AnswerPeer makes of a message on each other node that answers.
	AskOthers func(ctx context.Context, msg []byte) [][]byte
	// ClientIDBase, if set, returns the start of a range of client IDs that no other node uses.
	ClientIDBase func() int64
	Logger       *slog.Logger
	// Audit, if set, takes a line for each change to settings, users or members, and for each flush.
	Audit *slog.Logger
}

// Server holds what a node's sessions share.
type Server struct {
	// What the sessions have done, for whoever reports on it.
	Counters Counters
	Slowlog  stats.Slowlog
	Latency  stats.Latency
	Denials  stats.Denials
	// Memory is the budget of the sessions, which other ports may share.
	Memory wire.Memory

	backend  Backend
	events   *events.Hubs
	options  Options
	table    Table
	monitors monitors
	pause    pause
	taps     []*Tap
	// clusterPort is nil if the node has none.
	clusterPort *ClusterPort

	wires   []*wire.Server
	ctx     context.Context // ends when the server closes
	stop    context.CancelFunc
	running sync.WaitGroup

	idBase, lastID, lastWatch atomic.Int64
	// watchPrefix keeps the names of this run's watches apart from those of all other nodes.
	watchPrefix string
	sharded     atomic.Pointer[parsedDatabases]

	mu       sync.Mutex // guards sessions
	sessions map[int64]*Session
}

// NewServer returns a server for a backend that has applied nothing yet.
func NewServer(backend Backend, o Options) *Server {
	s := &Server{backend: backend, events: backend.Events(), options: o, sessions: map[int64]*Session{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.watchPrefix = strconv.FormatUint(rand.Uint64(), 36) + "."
	s.events.OnGap = s.dropSubscribers
	s.Memory.Limit = func() int64 { return backend.Settings().ClientMemoryLimit() }
	s.addBuiltIns()
	return s
}

// portKind is the way by which a client has come in.
type portKind uint8

const (
	ordinaryKind portKind = iota
	replicaKind
	clusterKind
)

// Serve begins to accept clients, once the backend has started. Those of replicaPorts may only read.
func (s *Server) Serve(listeners []net.Listener, replicaPorts ...net.Listener) {
	s.renewIDBase()
	port := wire.Port{Traffic: &s.Counters.Traffic, Memory: &s.Memory, Log: s.options.Logger}
	if s.options.MostClients > 0 {
		port.Sockets = make(chan struct{}, s.options.MostClients+wire.SpareSockets)
	}
	serve := func(kind portKind, listeners ...net.Listener) {
		port.Open = func(conn *wire.Conn) (wire.Handler, error) { return s.open(conn, kind) }
		for _, l := range listeners {
			s.wires = append(s.wires, wire.Serve(l, port))
		}
	}
	serve(ordinaryKind, listeners...)
	serve(replicaKind, replicaPorts...)
	if s.clusterPort != nil {
		serve(clusterKind, s.clusterPort.Listener)
	}
	s.running.Go(s.housekeep)
}

// Close answers the commands that have been read and closes every connection.
func (s *Server) Close() {
	s.stop()
	var closing sync.WaitGroup
	for _, w := range s.wires {
		closing.Go(func() { w.Close(s.RequestTimeout() + time.Second) })
	}
	closing.Wait()
	s.running.Wait()
}

// Context ends when the server begins to close.
func (s *Server) Context() context.Context { return s.ctx }

// Go runs a job in the background. Close waits for it, and a panic ends only the job.
func (s *Server) Go(job func()) {
	s.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.options.Logger.Error("a background job ended with an internal error",
					"error", cause, "stack", string(debug.Stack()))
			}
		}()
		job()
	})
}

// RequestTimeout is how long a command may wait for a quorum.
func (s *Server) RequestTimeout() time.Duration {
	return time.Duration(s.backend.Settings().RequestTimeoutMs) * time.Millisecond
}

const errProtected resp.Error = "DENIED Mayfly is running in protected mode: it has no password, so it serves " +
	"connections from the loopback interface only. Set a password with --requirepass, or, on a network that you " +
	"trust, start it with --protected-mode no or send CONFIG SET protected-mode no from the loopback interface."

// CheckProtectedMode returns the error for a client that protected mode keeps out.
func (s *Server) CheckProtectedMode(addr net.Addr) error {
	if _, local := addr.(*net.UnixAddr); local {
		return nil
	}
	peer, _ := addr.(*net.TCPAddr)
	if s.backend.Settings().ProtectedMode && s.Passwordless() && (peer == nil || !peer.IP.IsLoopback()) {
		return errProtected
	}
	return nil
}

func (s *Server) open(conn *wire.Conn, kind portKind) (wire.Handler, error) {
	if err := s.CheckProtectedMode(conn.RemoteAddr()); err != nil {
		s.Counters.Rejected.Add(1)
		return nil, err
	}
	settings := s.backend.Settings()
	conn.KeepAlive(time.Duration(settings.KeepAliveSeconds) * time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= settings.MaxClients {
		s.Counters.Rejected.Add(1)
		return nil, resp.Error("ERR max number of clients reached")
	}
	c := newSession(s, conn)
	c.replicaPort, c.clusterPort = kind == replicaKind, kind == clusterKind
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

// Subscribers counts the connections that have a subscription.
func (s *Server) Subscribers() (n int) {
	for _, c := range s.allSessions() {
		if c.subscribed.Load() {
			n++
		}
	}
	return n
}

func (s *Server) session(id int64) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

// allSessions returns the connections, oldest first.
func (s *Server) allSessions() []*Session {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b *Session) int { return cmp.Compare(a.id, b.id) })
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

// renewIDBase follows the members, on which the range depends.
func (s *Server) renewIDBase() {
	if s.options.ClientIDBase != nil {
		s.idBase.Store(s.options.ClientIDBase())
	}
}

// housekeep does what is due once a second.
func (s *Server) housekeep() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	users := s.backend.Users()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		s.renewIDBase()
		s.Memory.Enforce() // any node may have lowered the limit
		if now := s.backend.Users(); now != users {
			users = now
			s.EnforceUsers()
		}
		if limit := time.Duration(s.backend.Settings().IdleSeconds) * time.Second; limit > 0 {
			for _, c := range s.allSessions() {
				if c.idleFor() > limit && !c.subscribed.Load() && !c.monitoring.Load() {
					c.conn.Stop()
				}
			}
		}
	}
}
