package faults

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A network carries all traffic between nodes. Each node advertises a port of
// the network's in place of its own, so Raft, forwarding and gossip pass here.
//
// Faults apply to a link: one direction between one pair. A cut link drops
// packets and holds the bytes of a stream, as TCP would, so a message can
// arrive long after its sender gave up. A packet's sender is known by its port,
// and a stream's by the member ID in its greeting.
type network struct {
	ends []*endpoint
	// owner finds the node that has a member ID.
	owner func(id string) (node int, found bool)
	// blind is set if a stream never named its sender, and so could not be cut.
	blind atomic.Bool
	work  sync.WaitGroup

	mu      sync.Mutex
	mended  *sync.Cond
	links   map[link]condition
	streams map[*stream]bool
	closed  bool
}

type link struct{ from, to int }

type condition struct {
	cut bool
	// delay is the most by which a message is held up. Packets overtake each other.
	delay time.Duration
}

type endpoint struct {
	real netip.AddrPort
	tcp  net.Listener
	udp  *net.UDPConn
}

// A stream is one relayed connection. Its fields are under network.mu.
type stream struct {
	caller, callee net.Conn
	from, to       int // from is anonymous until the greeting has passed
	ended          bool
}

const (
	anonymous   = -1
	maxGreeting = 1024
)

var greeting = regexp.MustCompile(`"from":"([^"]+)"`)

// newNetwork relays from each front address to the real one at the same index.
func newNetwork(fronts, reals []string, owner func(string) (int, bool)) (*network, error) {
	n := &network{owner: owner, links: map[link]condition{}, streams: map[*stream]bool{}}
	n.mended = sync.NewCond(&n.mu)
	for i, front := range fronts {
		tcp, err := net.Listen("tcp", front)
		if err != nil {
			n.close()
			return nil, err
		}
		udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(front)))
		if err != nil {
			n.close()
			return nil, errors.Join(err, tcp.Close())
		}
		n.ends = append(n.ends, &endpoint{netip.MustParseAddrPort(reals[i]), tcp, udp})
	}
	for i := range n.ends {
		n.work.Go(func() { n.relayPackets(i) })
		n.work.Go(func() { n.accept(i) })
	}
	return n, nil
}

func (n *network) close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	for _, e := range n.ends {
		_, _ = e.tcp.Close(), e.udp.Close()
	}
	n.reset(func(link) bool { return true })
	n.work.Wait()
}

// change edits the condition of every link that is chosen.
func (n *network) change(chosen func(link) bool, edit func(*condition)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for from := range n.ends {
		for to := range n.ends {
			if l := (link{from, to}); from != to && chosen(l) {
				c := n.links[l]
				edit(&c)
				n.links[l] = c
			}
		}
	}
}

func (n *network) cut(chosen func(link) bool) {
	n.change(chosen, func(c *condition) { c.cut = true })
}

func (n *network) slow(chosen func(link) bool, delay time.Duration) {
	n.change(chosen, func(c *condition) { c.delay = delay })
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.links)
	n.mended.Broadcast()
}

// reset breaks the connections that were dialled over the chosen links. Whatever
// they had on its way is lost.
func (n *network) reset(chosen func(link) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for s := range n.streams {
		if chosen(link{s.from, s.to}) {
			n.end(s)
		}
	}
}

// end needs n.mu.
func (n *network) end(s *stream) {
	s.ended = true
	_, _ = s.caller.Close(), s.callee.Close()
	delete(n.streams, s)
	n.mended.Broadcast()
}

func (c condition) lag() time.Duration { return c.delay/2 + rand.N(c.delay/2+1) }

func (n *network) relayPackets(to int) {
	buf := make([]byte, 64<<10)
	for {
		size, source, err := n.ends[to].udp.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		from := slices.IndexFunc(n.ends, func(e *endpoint) bool { return e.real == source })
		n.mu.Lock()
		c := n.links[link{from, to}]
		n.mu.Unlock()
		if err != nil || from < 0 || c.cut {
			continue
		}
		packet := slices.Clone(buf[:size])
		// It leaves by the sender's front, so that an answer passes here too.
		time.AfterFunc(c.lag(), func() { _, _ = n.ends[from].udp.WriteToUDPAddrPort(packet, n.ends[to].real) })
	}
}

func (n *network) accept(to int) {
	for {
		caller, err := n.ends[to].tcp.Accept()
		if err != nil {
			return
		}
		n.work.Go(func() {
			callee, err := net.DialTimeout("tcp", n.ends[to].real.String(), time.Second)
			if err != nil {
				_ = caller.Close()
				return
			}
			s := &stream{caller: caller, callee: callee, from: anonymous, to: to}
			n.mu.Lock()
			n.streams[s] = true
			if n.closed {
				n.end(s)
			}
			n.mu.Unlock()
			n.work.Go(func() { n.pump(s, callee, caller, true) })
			n.pump(s, &introduction{n: n, s: s}, callee, false)
		})
	}
}

// pump copies one direction of a stream. The stream's end crosses a link as its bytes do.
func (n *network) pump(s *stream, source io.Reader, sink io.Writer, back bool) {
	buf := make([]byte, 32<<10)
	for continued := false; ; {
		size, err := source.Read(buf)
		c := n.awaitLink(s, back)
		// A long message pays the delay once.
		if !continued {
			time.Sleep(c.lag())
		}
		continued = size == len(buf)
		if err == nil {
			_, err = sink.Write(buf[:size])
		}
		if err != nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.end(s)
			return
		}
	}
}

func (n *network) awaitLink(s *stream, back bool) condition {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := link{s.from, s.to}
	if back {
		l = link{s.to, s.from}
	}
	for n.links[l].cut && !s.ended {
		n.mended.Wait()
	}
	return n.links[l]
}

// An introduction reads from a stream's caller, and learns on the way who that is.
type introduction struct {
	n     *network
	s     *stream
	heard []byte
	known bool
}

func (i *introduction) Read(p []byte) (int, error) {
	size, err := i.s.caller.Read(p)
	if i.known || err != nil {
		return size, err
	}
	i.heard = append(i.heard, p[:size]...)
	match := greeting.FindSubmatch(i.heard)
	if match == nil {
		if len(i.heard) > maxGreeting {
			i.n.blind.Store(true)
			return 0, errors.New("no greeting")
		}
		return size, nil
	}
	from, found := i.n.owner(string(match[1]))
	if !found {
		return 0, errors.New("the caller has been wiped")
	}
	i.n.mu.Lock()
	defer i.n.mu.Unlock()
	i.s.from, i.known = from, true
	return size, nil
}
