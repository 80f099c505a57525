package cluster

import (
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/cluster/sim"
)

// simulate runs a test in virtual time. The nodes that are given network.attach use no socket.
func simulate(t *testing.T, test func(t *testing.T, network *fakeNetwork)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// This runs after the nodes have stopped, and lets the timers of their libraries run out.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t, &fakeNetwork{Network: sim.NewNetwork(1)})
	})
}

// fakeNetwork is a simulated network with the addresses that it has given out.
type fakeNetwork struct {
	*sim.Network
	ips []string
}

// attach gives a node an address of its own on the network.
func (f *fakeNetwork) attach(cfg *Config) {
	ip := fmt.Sprint("127.0.1.", len(f.ips)+1)
	f.ips = append(f.ips, ip)
	cfg.PeerListen, cfg.Network = ip+":7379", f.Host(ip)
}

// silence holds up all that goes to and from the nodes, as if their processes stood still.
func (f *fakeNetwork) silence(d time.Duration, nodes ...*testNode) {
	for _, n := range nodes {
		own, _, _ := net.SplitHostPort(n.PeerAddr())
		for _, other := range f.ips {
			f.SetLink(own, other, sim.Link{Cut: true})
			f.SetLink(other, own, sim.Link{Cut: true})
			time.AfterFunc(d, func() {
				f.Mend(own, other)
				f.Mend(other, own)
			})
		}
	}
}

// cutPower ends a node's connections with no word to their far ends. Its next start has the same address.
func (f *fakeNetwork) cutPower(n *testNode) {
	ip, _, _ := net.SplitHostPort(n.PeerAddr())
	n.conf.Network.(*sim.Host).CutPower()
	n.conf.Network = f.Host(ip)
}

func (f *fakeNetwork) limitRate(bytesPerSecond int) {
	f.SetUsual(sim.Link{BytesPerSecond: bytesPerSecond})
}

// newFakeClock is virtual time with an offset of the wall clock, at a rate of its own.
func newFakeClock(offset time.Duration, rate float64) Clock {
	c := sim.NewClock()
	c.SetOffset(offset)
	c.SetRate(rate)
	return c
}
