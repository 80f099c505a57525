package cluster

import (
	"bytes"
	"context"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// simulate runs a test in virtual time. The nodes that are given network.attach use no socket.
func simulate(t *testing.T, test func(t *testing.T, network *fakeNetwork)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// This runs after the nodes have stopped, and lets the timers of their libraries run out.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t, &fakeNetwork{ports: map[string]*fakePort{}, silentUntil: map[string]time.Time{}})
	})
}

// fakeNetwork joins nodes in memory.
type fakeNetwork struct {
	mu          sync.Mutex
	hosts       byte
	ports       map[string]*fakePort
	silentUntil map[string]time.Time
	perByte     time.Duration
}

// attach gives a node an address of its own on the network.
func (f *fakeNetwork) attach(cfg *Config) {
	f.hosts++
	cfg.PeerListen = (&net.TCPAddr{IP: net.IPv4(127, 0, 1, f.hosts), Port: 7379}).String()
	cfg.Network = fakeHost{f, cfg.PeerListen}
}

// silence holds up all streams to and from the nodes, as if their processes stood still.
func (f *fakeNetwork) silence(d time.Duration, nodes ...*testNode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range nodes {
		f.silentUntil[n.PeerAddr()] = time.Now().Add(d)
	}
}

func (f *fakeNetwork) limitRate(bytesPerSecond int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.perByte = time.Second / time.Duration(bytesPerSecond)
}

func (f *fakeNetwork) delay(size int, a, b string) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(time.Until(f.silentUntil[a]), time.Until(f.silentUntil[b]), time.Duration(size)*f.perByte)
}

func (f *fakeNetwork) port(addr string) *fakePort {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ports[addr]
}

// carry is one direction of a stream. It gives the buffering that net.Pipe lacks.
func (f *fakeNetwork) carry(from, to net.Conn, a, b string) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		time.Sleep(f.delay(n, a, b))
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

// fakeHost implements Network for the node at addr.
type fakeHost struct {
	network *fakeNetwork
	addr    string
}

func (h fakeHost) Listen(addr *net.TCPAddr) (net.Listener, error) {
	p := &fakePort{
		network: h.network, addr: addr, streams: make(chan net.Conn), packets: make(chan fakePacket, 64),
	}
	p.open, p.close = context.WithCancel(context.Background())
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.network.ports[h.addr] = p
	return p, nil
}

func (h fakeHost) ListenPacket(*net.UDPAddr) (net.PacketConn, error) {
	return h.network.port(h.addr), nil
}

func (fakeHost) LookupIP(_ context.Context, name string) ([]net.IP, error) {
	return []net.IP{net.ParseIP(name)}, nil
}

func (h fakeHost) Dial(_ context.Context, addr string) (net.Conn, error) {
	p := h.network.port(addr)
	if p == nil {
		return nil, syscall.ECONNREFUSED
	}
	client, near := net.Pipe()
	far, server := net.Pipe()
	select {
	case p.streams <- server:
	case <-p.open.Done():
		return nil, syscall.ECONNREFUSED
	}
	go h.network.carry(near, far, h.addr, addr)
	go h.network.carry(far, near, h.addr, addr)
	return client, nil
}

type fakePacket struct {
	data []byte
	from net.Addr
}

// fakePort is both a net.Listener and a net.PacketConn.
type fakePort struct {
	net.PacketConn // nil: the methods that a node does not use
	network        *fakeNetwork
	addr           *net.TCPAddr
	streams        chan net.Conn
	packets        chan fakePacket
	open           context.Context
	close          context.CancelFunc
}

func (p *fakePort) Addr() net.Addr { return p.addr }

func (p *fakePort) Close() error {
	p.close()
	return nil
}

func (p *fakePort) Accept() (net.Conn, error) {
	select {
	case conn := <-p.streams:
		return conn, nil
	case <-p.open.Done():
		return nil, os.ErrClosed
	}
}

func (p *fakePort) ReadFrom(buf []byte) (int, net.Addr, error) {
	select {
	case packet := <-p.packets:
		return copy(buf, packet.data), packet.from, nil
	case <-p.open.Done():
		return 0, nil, os.ErrClosed
	}
}

func (p *fakePort) WriteTo(data []byte, to net.Addr) (int, error) {
	if far := p.network.port(to.String()); far != nil && p.open.Err() == nil {
		select {
		case far.packets <- fakePacket{bytes.Clone(data), &net.UDPAddr{IP: p.addr.IP, Port: p.addr.Port}}:
		default:
		}
	}
	return len(data), nil
}

// fakeClock is virtual time with an offset of the wall clock, at a rate of its own.
type fakeClock struct {
	started time.Time
	offset  time.Duration
	rate    float64
}

func newFakeClock(offset time.Duration, rate float64) Clock {
	return fakeClock{time.Now(), offset, rate}
}

func (c fakeClock) Wall() time.Time { return c.started.Add(c.offset + c.Elapsed()) }

func (c fakeClock) Elapsed() time.Duration {
	return time.Duration(float64(time.Since(c.started)) * c.rate)
}

func (c fakeClock) After(d time.Duration) <-chan time.Time {
	return time.After(time.Duration(float64(d) / c.rate))
}
