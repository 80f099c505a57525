// Package sentinel answers the Sentinel protocol, so that a client that is given
// several addresses finds a live node. It names the Raft leader as the master.
// It watches nothing and decides nothing: Raft has done that.
package sentinel

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// MasterName is the name under which clients ask for the cluster.
const MasterName = "mayfly"

// Options describe a Sentinel port.
type Options struct {
	Status func() cluster.Status
	// CheckProtectedMode returns the error for a client that protected mode keeps out.
	CheckProtectedMode func(peer net.Addr) error
	// Password is the port's own, as in Redis. It may be empty.
	Password     string
	RedisVersion string
	// MaxClients is how many connections the port takes, and Memory is their budget.
	MaxClients int
	Memory     *wire.Memory
	Logger     *slog.Logger
}

// Server is a node's Sentinel port.
type Server struct {
	Options
	table   command.Table[handler]
	hub     pubsub.Hub
	wire    *wire.Server
	stop    context.CancelFunc
	running sync.WaitGroup
	// subscribed wakes the watch, which sleeps while nobody listens.
	subscribed chan struct{}

	mu      sync.Mutex
	master  cluster.Member // the latest known leader
	clients int
}

// Serve starts serving.
func Serve(l net.Listener, o Options) *Server {
	s := &Server{Options: o, subscribed: make(chan struct{}, 1)}
	for _, c := range commands {
		s.table.Add(command.Spec{Name: c.name, Arity: c.arity}, c.run)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.watch(ctx) })
	s.wire = wire.Serve(l, wire.Port{
		Traffic: new(wire.Traffic), Memory: o.Memory, Log: o.Logger, Open: s.open,
		Sockets: make(chan struct{}, o.MaxClients+wire.SpareSockets),
	})
	return s
}

// Close stops serving.
func (s *Server) Close() error {
	s.stop()
	s.running.Wait()
	s.look() // a leader that has handed over says so as it goes
	s.wire.Close(time.Second)
	return nil
}

const watchInterval = 10 * time.Millisecond

func (s *Server) watch(ctx context.Context) {
	for {
		var again <-chan time.Time
		if s.hub.Listening() {
			s.look()
			again = time.After(watchInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.subscribed:
		case <-again:
		}
	}
}

// look returns the cluster's state and the master, and announces a new one.
// During an election the master is still the last leader. Its ID is empty only
// before the first.
func (s *Server) look() (cluster.Status, cluster.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.Status()
	for _, m := range status.Members {
		if m.ID != status.LeaderID || m.Meta.ClientAddr == "" {
			continue
		}
		if old := s.master.Meta.ClientAddr; old != "" && old != m.Meta.ClientAddr {
			words := append(append([]string{MasterName}, hostAndPort(old)...), hostAndPort(m.Meta.ClientAddr)...)
			s.hub.NextRound()
			s.hub.Publish([]byte("+switch-master"), []byte(strings.Join(words, " ")), false)
		}
		s.master = m
	}
	return status, s.master
}

func hostAndPort(addr string) []string {
	host, port, _ := net.SplitHostPort(addr) // each node checks its own addresses
	return []string{host, port}
}
