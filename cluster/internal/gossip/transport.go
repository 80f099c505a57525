package gossip

import (
	"bytes"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// transport runs memberlist over the shared peer port.
type transport struct {
	net     *peer.Net
	packets chan *memberlist.Packet
	// socket is this node's address as an IP and port, which memberlist insists on.
	socket *net.UDPAddr
}

func newTransport(n *peer.Net, work *sync.WaitGroup) *transport {
	t := &transport{net: n, packets: make(chan *memberlist.Packet), socket: ownSocket(n)}
	work.Go(t.receive)
	return t
}

func ownSocket(n *peer.Net) *net.UDPAddr {
	sockets, _ := resolve(n, n.Addr())
	return chooseSocket(n.Addr(), sockets, n.LocalIP())
}

// chooseSocket picks one of the sockets that the advertised address resolves to. If its name does not
// resolve yet, gossip uses the local address; all other traffic still dials the name. So it does if the
// name resolves to loopback, as a Debian host's own does: peers would send their probes to themselves.
func chooseSocket(advertised string, sockets []*net.UDPAddr, local net.IP) *net.UDPAddr {
	host, portText, _ := net.SplitHostPort(advertised) // checked by peer.Listen
	meansLoopback := host == "localhost" || net.ParseIP(host) != nil || local.IsLoopback()
	for _, socket := range sockets {
		if socket.IP.Equal(local) {
			return socket
		}
	}
	for _, socket := range sockets {
		if meansLoopback || !socket.IP.IsLoopback() {
			return socket
		}
	}
	port, _ := strconv.Atoi(portText)
	return &net.UDPAddr{IP: local, Port: port}
}

func (t *transport) receive() {
	ctx := t.net.Context()
	buf := make([]byte, 64<<10)
	for ctx.Err() == nil {
		size, from, err := t.net.UDP().ReadFrom(buf)
		if err != nil || size == 0 {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buf[:size]), From: from, Timestamp: time.Now()}:
		case <-ctx.Done():
		}
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	if ip := t.socket.IP.To4(); ip != nil {
		return ip, t.socket.Port, nil
	}
	return t.socket.IP, t.socket.Port, nil
}

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, err = t.net.UDP().WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	return t.net.DialGossip(addr, timeout)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.net.GossipStreams() }
func (t *transport) Shutdown() error                     { return nil }
