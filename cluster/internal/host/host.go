// Package host names what a node takes from the machine that it runs on, apart from the disk: the network and the
// clocks. A simulator hands in its own.
package host

import (
	"context"
	"net"
	"time"
)

// Network is one node's access to the others. Everything that a node sends to a peer goes through it.
type Network interface {
	// Listen accepts streams. Port 0 picks a free one. The listener's Addr is a *net.TCPAddr.
	Listen(addr *net.TCPAddr) (net.Listener, error)
	// ListenPacket sends and receives gossip's packets, whose addresses are of type *net.UDPAddr.
	ListenPacket(addr *net.UDPAddr) (net.PacketConn, error)
	// Dial opens a stream to host:port, where the host may be a name. Streams must honour deadlines and, as TCP
	// does, take a short write before the far end reads.
	Dial(ctx context.Context, addr string) (net.Conn, error)
	// LookupIP resolves a name, or parses an IP address.
	LookupIP(ctx context.Context, host string) ([]net.IP, error)
}

// Clock is one node's pair of clocks. Everything whose correctness rests on time reads it: cluster time, the leader's
// lease and a voter's hold on its vote. Mere timeouts use package time, as Raft and memberlist do, and
// testing/synctest can replace that.
type Clock interface {
	// Wall reads the wall clock, which may be wrong and may be stepped.
	Wall() time.Time
	// Elapsed reads the monotonic clock, from any fixed moment.
	Elapsed() time.Duration
	// After delivers a value once Elapsed has advanced by d.
	After(d time.Duration) <-chan time.Time
}

// SystemNetwork is TCP, UDP and the system's resolver.
type SystemNetwork struct{}

// Listen implements Network.
func (SystemNetwork) Listen(addr *net.TCPAddr) (net.Listener, error) {
	return net.Listen("tcp", addr.String())
}

// ListenPacket implements Network.
func (SystemNetwork) ListenPacket(addr *net.UDPAddr) (net.PacketConn, error) {
	return net.ListenPacket("udp", addr.String())
}

// Dial implements Network.
func (SystemNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// LookupIP implements Network.
func (SystemNetwork) LookupIP(ctx context.Context, host string) ([]net.IP, error) {
	return net.DefaultResolver.LookupIP(ctx, "ip", host)
}

// SystemClock returns the machine's clocks.
func SystemClock() Clock { return systemClock{started: time.Now()} }

type systemClock struct{ started time.Time }

func (systemClock) Wall() time.Time                        { return time.Now() }
func (c systemClock) Elapsed() time.Duration               { return time.Since(c.started) }
func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }
