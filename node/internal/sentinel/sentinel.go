// Package sentinel answers the Sentinel protocol, so that a client that is given
// several addresses finds a live node.
//
//	client --> Server --> Monitor <-- probes, each with its sender's choice --> the other nodes' Monitors
//
// # Promises
//
// Any node takes writes, while a client that hears of a new master drops its connections and
// may send a write twice. So the master stays for as long as it is healthy, whoever leads.
// One that is stopping names its successor only after its clients have had their replies.
//
// # Assumptions
//
// None that the data depends on. Ports that disagree for a moment send clients to different
// nodes, which is safe, so the choice needs no place in the log.
//
// # Goroutines
//
// Monitor.Run probes and chooses, the peer port calls Monitor.Answer, and Server.watch publishes.
// Each client has a goroutine. Server.mu is taken before Monitor.mu.
package sentinel

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Options describe a Sentinel port.
type Options struct {
	Monitor *Monitor
	// Names are those under which clients ask for the cluster.
	Names []string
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

	mu        sync.Mutex
	announced string // the address of the latest master
	clients   int
}

// Serve starts serving.
func Serve(l net.Listener, o Options) *Server {
	s := &Server{Options: o}
	for _, c := range commands {
		s.table.Add(command.Spec{Name: c.name, Arity: c.arity, Summary: c.summary}, c.run)
	}
	s.table.Add(command.Spec{Name: "sentinel|help", Arity: 2, Summary: "Lists the subcommands."}, help)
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
	s.look() // a master that has resigned says so as it goes
	s.wire.Close(time.Second)
	return nil
}

func (s *Server) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.look().news:
		}
	}
}

// look returns the cluster's state, and announces a new master.
func (s *Server) look() *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.Monitor.view()
	addr := v.master.Meta.ClientAddr
	if addr == "" || addr == s.announced {
		return v
	}
	if s.announced != "" {
		move := strings.Join(append(hostAndPort(s.announced), hostAndPort(addr)...), " ")
		for _, name := range s.Names {
			s.hub.NextRound()
			s.hub.Publish([]byte("+switch-master"), []byte(name+" "+move), false)
		}
	}
	s.announced = addr
	return v
}

// maxHold bounds the wait of a client that asks for the master while one is about to be named.
const maxHold = time.Second

// lookSettled is look for such a client. The address of a stopping master would only get it refused.
func (s *Server) lookSettled() *view {
	timeout := time.After(maxHold)
	for {
		v := s.look()
		if v.settled() {
			return v
		}
		select {
		case <-v.news:
		case <-timeout:
			return s.look()
		}
	}
}

func hostAndPort(addr string) []string {
	host, port, _ := net.SplitHostPort(addr) // each node checks its own addresses
	return []string{host, port}
}
