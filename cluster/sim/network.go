package sim

import (
	"math/rand/v2"
	"sync"
	"time"
)

// retransmission is how long TCP waits before it sends a lost segment again.
const retransmission = 200 * time.Millisecond

// A Link is one direction between two addresses. The zero value delivers everything at once.
type Link struct {
	// Cut drops packets, and holds a stream's bytes until the link is mended.
	Cut bool
	// A message takes Delay, and up to Jitter more. Packets can overtake each other, and a stream's bytes cannot.
	Delay, Jitter time.Duration
	// Loss is the share of messages that are lost. A stream sends them again, late.
	Loss float64
	// BytesPerSecond limits each stream, unless it is zero.
	BytesPerSecond int
}

type route struct{ from, to string }

// Network joins hosts by their IP addresses. It uses no socket.
type Network struct {
	mu       sync.Mutex // guards the network, and all its hosts, ports and streams
	random   *rand.Rand
	usual    Link
	links    map[route]Link
	dark     map[string]bool // the addresses of machines that have no power
	ports    map[string]*port
	conns    []*conn // the ends that are open, oldest first
	lastPort int
	writes   map[route]int
}

// NewNetwork returns a network with no hosts. The seed decides its jitter and losses.
func NewNetwork(seed uint64) *Network {
	return &Network{
		random: rand.New(rand.NewPCG(seed, 0)), writes: map[route]int{},
		links: map[route]Link{}, dark: map[string]bool{}, ports: map[string]*port{}, lastPort: 1 << 15,
	}
}

// SetUsual sets the links that SetLink has not.
func (n *Network) SetUsual(link Link) {
	n.change(func() { n.usual = link })
}

// SetLink changes the link from one address to another. What is already on its way still arrives.
func (n *Network) SetLink(from, to string, link Link) {
	n.change(func() { n.links[route{from, to}] = link })
}

// Mend undoes SetLink.
func (n *Network) Mend(from, to string) {
	n.change(func() { delete(n.links, route{from, to}) })
}

// Reset breaks the streams between two addresses. Both ends get an error, and what was on its way is lost.
func (n *Network) Reset(a, b string) {
	n.change(func() {
		for _, c := range n.conns {
			if c.route == (route{a, b}) || c.route == (route{b, a}) {
				c.reset()
			}
		}
	})
}

// Writes counts the writes so far to streams from one address to another.
func (n *Network) Writes(from, to string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.writes[route{from, to}]
}

// change makes a change, and sends on whatever it has freed.
func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	for _, c := range n.conns {
		c.release()
	}
}

func (n *Network) link(r route) Link {
	link, set := n.links[r]
	if !set {
		link = n.usual
	}
	link.Cut = link.Cut || n.dark[r.to]
	return link
}

// travel returns how long a message takes, and whether it is lost.
func (n *Network) travel(link Link) (delay time.Duration, lost bool) {
	delay = link.Delay + time.Duration(n.random.Int64N(int64(link.Jitter)+1))
	return delay, link.Loss > 0 && n.random.Float64() < link.Loss
}
