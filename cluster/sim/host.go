package sim

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// backlog is how many connections, or packets, wait at a port before more are turned away.
const backlog = 128

// Host is one process's access to a Network. It implements cluster.Network.
type Host struct {
	network *Network
	ip      string
	dead    bool
}

// Host returns the access of a new process at an IP address, whose machine then has power.
func (n *Network) Host(ip string) *Host {
	n.change(func() { delete(n.dark, ip) })
	return &Host{network: n, ip: ip}
}

// Kill ends the process. Its streams close and its ports refuse, as the kernel would see to.
func (h *Host) Kill() { h.end(false) }

// CutPower ends the process in silence. Peers learn of it only when they send to a later process at its address.
func (h *Host) CutPower() { h.end(true) }

func (h *Host) end(silently bool) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if h.dead {
		return
	}
	h.dead = true
	n.dark[h.ip] = silently
	for _, p := range n.ports {
		if p.host == h {
			delete(n.ports, p.key) // its goroutines wait on, as if they were gone
		}
	}
	for _, c := range slices.Clone(n.conns) {
		if c.host == h {
			c.close(silently)
		}
	}
}

// LookupIP parses an IP address. There are no names.
func (*Host) LookupIP(_ context.Context, name string) ([]net.IP, error) {
	ip := net.ParseIP(name)
	if ip == nil {
		return nil, &net.DNSError{Name: name, Err: "no such host", IsNotFound: true}
	}
	return []net.IP{ip}, nil
}

// Listen accepts streams at the host's own address.
func (h *Host) Listen(addr *net.TCPAddr) (net.Listener, error) { return h.bind("tcp", addr.Port) }

// ListenPacket sends and receives packets at the host's own address.
func (h *Host) ListenPacket(addr *net.UDPAddr) (net.PacketConn, error) {
	return h.bind("udp", addr.Port)
}

// address picks a free port for 0.
func (h *Host) address(number int) *net.TCPAddr {
	if number == 0 {
		h.network.lastPort++
		number = h.network.lastPort
	}
	return &net.TCPAddr{IP: net.ParseIP(h.ip), Port: number}
}

func (h *Host) bind(protocol string, number int) (*port, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	p := &port{
		host: h, addr: h.address(number),
		streams: make(chan *conn, backlog), packets: make(chan packet, backlog), closed: make(chan struct{}),
	}
	p.key = protocol + p.addr.String()
	switch {
	case h.dead:
		return nil, net.ErrClosed
	case n.ports[p.key] != nil:
		return nil, syscall.EADDRINUSE
	}
	n.ports[p.key] = p
	return p, nil
}

// Dial opens a stream, which takes a round trip. Across a cut it keeps trying until ctx ends.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	ip, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	for {
		pause, answered := h.roundTrip(ip)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
		if answered {
			return h.connect(addr)
		}
	}
}

func (h *Host) roundTrip(ip string) (pause time.Duration, answered bool) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, link := range []Link{n.link(route{h.ip, ip}), n.link(route{ip, h.ip})} {
		delay, lost := n.travel(link)
		if !h.dead && (lost || link.Cut) {
			return retransmission, false
		}
		pause += delay
	}
	return pause, true
}

func (h *Host) connect(addr string) (net.Conn, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.ports["tcp"+addr]
	if h.dead || p == nil || len(p.streams) == backlog {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	near, far := newConn(h, h.address(0), p.host.ip), newConn(p.host, p.addr, h.ip)
	near.peer, far.peer = far, near
	n.conns = append(n.conns, near, far)
	p.streams <- far
	return near, nil
}

type packet struct {
	data []byte
	from net.Addr
}

// A port is a net.Listener or a net.PacketConn.
type port struct {
	host    *Host
	addr    *net.TCPAddr
	key     string
	streams chan *conn
	packets chan packet
	closed  chan struct{}
}

func (p *port) Addr() net.Addr      { return p.addr }
func (p *port) LocalAddr() net.Addr { return &net.UDPAddr{IP: p.addr.IP, Port: p.addr.Port} }

func (*port) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*port) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*port) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func (p *port) Close() error {
	n := p.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if wait.Closed(p.closed) {
		return net.ErrClosed
	}
	close(p.closed)
	if n.ports[p.key] == p {
		delete(n.ports, p.key)
	}
	for {
		select {
		case unaccepted := <-p.streams:
			unaccepted.close(false)
		default:
			return nil
		}
	}
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case c := <-p.streams:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) ReadFrom(buf []byte) (int, net.Addr, error) {
	select {
	case got := <-p.packets:
		return copy(buf, got.data), got.from, nil
	case <-p.closed:
		return 0, nil, net.ErrClosed
	}
}

func (p *port) WriteTo(data []byte, to net.Addr) (int, error) {
	n := p.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ports[p.key] != p {
		return 0, net.ErrClosed
	}
	far := n.ports["udp"+to.String()]
	if far == nil {
		return len(data), nil
	}
	link := n.link(route{p.host.ip, far.host.ip})
	if delay, lost := n.travel(link); !lost && !link.Cut {
		sent := packet{bytes.Clone(data), p.LocalAddr()}
		time.AfterFunc(delay, func() {
			select {
			case far.packets <- sent:
			default:
			}
		})
	}
	return len(data), nil
}
