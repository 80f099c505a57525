// Package peer is a node's one port for other nodes. It authenticates and
// encrypts connections, checks who is at each end, and carries requests.
//
//	dialer:   opening -> TLS, if there is a secret -> hello -> request, reply, request, reply ...
//	listener: opening -> TLS                       -> check -> one goroutine answers them in turn
//
// It promises that a request reaches only the node that it names, in the caller's own cluster, and at most once. It
// assumes that whoever holds the secret, or can reach a port on loopback, is honest.
//
// A connection belongs to one goroutine from Acquire to Release. Net.mu guards the pool.
package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// warnEvery is how often one kind of mismatch is logged, however often it is met.
const warnEvery = 10 * time.Minute

// Request is one call from a peer.
type Request struct {
	// From is the calling node's ID, or an operator's address.
	From string
	// Body belongs to the handler.
	Body []byte
	// Stream holds the bytes that follow a request made with Upload, and takes
	// those that answer one made with Download.
	Stream io.ReadWriter
}

// Handler answers a request. An error reaches the caller as a Refusal.
type Handler func(Request) ([]byte, error)

// Hooks connect a Net to the rest of the node.
type Hooks struct {
	// Shard is empty for the first. Only OpShard passes between nodes of different shards.
	Shard string
	// Cluster returns this node's cluster ID, empty until it has one.
	Cluster func() string
	// Admit reports whether a member of this cluster may call.
	Admit func(cluster string) bool
	// Resolve returns a node's address, or "".
	Resolve func(id string) string
}

// Net is a bound peer port and the connections to and from it.
type Net struct {
	id        string
	advertise string
	log       *slog.Logger
	network   host.Network
	tcp       net.Listener
	udp       net.PacketConn
	keys      atomic.Pointer[keyring]
	gossip    chan net.Conn
	hooks     Hooks
	handlers  [opCount]Handler
	ctx       context.Context
	cancel    context.CancelFunc
	serving   sync.WaitGroup

	mu     sync.Mutex
	open   map[*Conn]struct{}
	idle   map[string][]*Conn
	warned map[mismatch]time.Time
}

// Listen binds TCP and UDP on one port. Nothing is accepted until Serve.
func Listen(network host.Network, listen, advertise, secret string, log *slog.Logger) (*Net, error) {
	addr, err := resolveListen(network, listen)
	if err != nil {
		return nil, fmt.Errorf("peer address %q: %w", listen, err)
	}
	secrets := Secrets{Own: secret}
	if err := secrets.checkFor(addr.IP, listen); err != nil {
		return nil, err
	}
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, err
	}
	n := &Net{
		network: network,
		log:     log,
		gossip:  make(chan net.Conn),
		open:    map[*Conn]struct{}{},
		idle:    map[string][]*Conn{},
		warned:  map[mismatch]time.Time{},
	}
	n.keys.Store(keys)
	if err := n.bind(addr); err != nil {
		return nil, fmt.Errorf("peer port: %w", err)
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.advertise, err = n.chooseAdvertised(advertise)
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// resolveListen prefers IPv4 where a name has several addresses, as net.Listen does.
func resolveListen(network host.Network, listen string) (*net.TCPAddr, error) {
	name, port, err := net.SplitHostPort(listen)
	if _, notIP := netip.ParseAddr(name); err == nil && name != "" && notIP != nil {
		ips, err := network.LookupIP(context.Background(), name)
		if err != nil {
			return nil, err
		}
		firstV4 := slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil })
		listen = net.JoinHostPort(ips[max(firstV4, 0)].String(), port)
	}
	return net.ResolveTCPAddr("tcp", listen)
}

func (n *Net) bind(addr *net.TCPAddr) (err error) {
	// A port that the kernel picks as free for TCP may be taken for UDP.
	for range 20 {
		n.tcp, err = n.network.Listen(addr)
		if err != nil {
			return err
		}
		port := n.tcp.Addr().(*net.TCPAddr).Port
		n.udp, err = n.network.ListenPacket(&net.UDPAddr{IP: addr.IP, Port: port, Zone: addr.Zone})
		if err == nil {
			return nil
		}
		_ = n.tcp.Close()
		if addr.Port != 0 {
			break
		}
	}
	return err
}

func (n *Net) chooseAdvertised(given string) (string, error) {
	if given != "" {
		name, port, err := net.SplitHostPort(given)
		number, _ := strconv.ParseUint(port, 10, 16)
		if err != nil || name == "" || number == 0 || net.ParseIP(name).IsUnspecified() {
			return "", fmt.Errorf("advertised peer address %q is not a host:port that a peer could dial", given)
		}
		return given, nil
	}
	return net.JoinHostPort(n.LocalIP().String(), strconv.Itoa(n.tcp.Addr().(*net.TCPAddr).Port)), nil
}

// LocalIP is the bound address or, if that is every address, the first routable one.
func (n *Net) LocalIP() net.IP {
	if ip := n.tcp.Addr().(*net.TCPAddr).IP; !ip.IsUnspecified() {
		return ip
	}
	addrs, _ := net.InterfaceAddrs() // with none, only loopback is left
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP
		}
	}
	return net.IPv4(127, 0, 0, 1)
}

// Addr is the address at which peers reach this node.
func (n *Net) Addr() string { return n.advertise }

// Context ends when the Net is closed.
func (n *Net) Context() context.Context { return n.ctx }

// UDP is the socket for gossip packets.
func (n *Net) UDP() net.PacketConn { return n.udp }

// LookupIP resolves a name on the node's network.
func (n *Net) LookupIP(ctx context.Context, name string) ([]net.IP, error) {
	return n.network.LookupIP(ctx, name)
}

// GossipStreams delivers incoming gossip connections.
func (n *Net) GossipStreams() <-chan net.Conn { return n.gossip }

// Identify says who this node is. It must precede every dial, and Serve.
func (n *Net) Identify(id string, hooks Hooks) { n.id, n.hooks = id, hooks }

// Handle sets the handler of an Op. It must precede Serve.
func (n *Net) Handle(op Op, h Handler) { n.handlers[op] = h }

// Serve starts accepting connections.
func (n *Net) Serve() {
	n.serving.Go(func() {
		for wait.Sleep(n.ctx, sweepEvery) {
			n.sweep()
		}
	})
	n.serving.Go(func() {
		for n.ctx.Err() == nil {
			tcp, err := n.tcp.Accept()
			if err != nil {
				// Out of descriptors, most likely; an immediate retry would spin.
				wait.Sleep(n.ctx, 50*time.Millisecond)
				continue
			}
			if c := n.track(tcp); c != nil {
				n.serving.Go(func() { n.serveConn(c) })
			}
		}
	})
}

func (n *Net) serveConn(c *Conn) {
	h, err := c.welcome()
	if err != nil {
		n.complain(err, c.tcp.RemoteAddr().String())
	} else if h.Lane != laneGossip {
		n.answer(c, h)
	} else {
		select {
		case n.gossip <- gossipConn{c.stream, c}:
			return
		case <-n.ctx.Done():
		}
	}
	c.close()
}

func (n *Net) answer(c *Conn, h hello) {
	limit := uint32(maxGuestFrame)
	if h.Lane == laneMember {
		limit = MaxFrame
		n.noteCaller(c, h.From)
	}
	if h.Lane == laneShard {
		limit = MaxFrame
	}
	if h.Lane == laneOperator {
		h.From = c.tcp.RemoteAddr().String()
	}
	for {
		op, body, err := c.read(limit)
		if err != nil {
			return
		}
		if op >= opCount || n.handlers[op] == nil || !h.Lane.carries(op) {
			_ = c.write(opRefusal, fmt.Appendf(nil, "request %d is not served", op)) // the connection ends either way
			return
		}
		reply, err := n.handlers[op](Request{From: h.From, Body: body, Stream: steady{c}})
		switch {
		case op == OpNotice:
		case err != nil:
			err = c.write(opRefusal, []byte(err.Error()))
		default:
			err = c.write(opReply, reply)
		}
		if err != nil {
			return
		}
	}
}

// complain logs a failed handshake: as a warning if an operator must act.
func (n *Net) complain(err error, addr string) {
	kind, ok := errors.AsType[mismatch](err)
	// The dialer checks the key first, so a listener learns of a wrong secret from its alert.
	if remote, is := errors.AsType[*net.OpError](err); is && remote.Op == "remote error" {
		kind, ok = errSecret, true
	}
	if !ok {
		n.log.Debug("peer handshake failed", "peer", addr, "error", err)
		return
	}
	n.mu.Lock()
	due := time.Since(n.warned[kind]) > warnEvery
	if due {
		n.warned[kind] = time.Now()
	}
	n.mu.Unlock()
	if due {
		n.log.Warn(string(kind), "peer", addr)
	}
}

// track registers a socket so that Close ends it. After Close it returns nil.
func (n *Net) track(tcp net.Conn) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		_ = tcp.Close()
		return nil
	}
	c := &Conn{net: n, tcp: tcp}
	n.open[c] = struct{}{}
	return c
}

// Close closes the port and every connection. Nothing is sent after it returns.
func (n *Net) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cancel()
	_ = n.tcp.Close()
	_ = n.udp.Close()
	for c := range n.open {
		_ = c.tcp.Close()
	}
}

// Wait returns once every handler has, after Close.
func (n *Net) Wait() { n.serving.Wait() }
