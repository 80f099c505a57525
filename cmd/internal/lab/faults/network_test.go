package faults

import (
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A rig is a network with the test's own sockets in place of three nodes.
type rig struct {
	*network
	t      *testing.T
	fronts []string
	tcp    []net.Listener
	udp    []net.PacketConn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	port, err := harness.ForTest(t, "").Ports(6)
	must(t, err)
	r := &rig{t: t}
	var reals []string
	for i := range 3 {
		r.fronts, reals = append(r.fronts, harness.Loopback(port+i)), append(reals, harness.Loopback(port+3+i))
		tcp, err := net.Listen("tcp", reals[i])
		must(t, err)
		udp, err := net.ListenPacket("udp", reals[i])
		must(t, err)
		t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
		r.tcp, r.udp = append(r.tcp, tcp), append(r.udp, udp)
	}
	r.network, err = newNetwork(r.fronts, reals, func(id string) (int, bool) {
		i, err := strconv.Atoi(id)
		return i, err == nil
	})
	must(t, err)
	t.Cleanup(r.close)
	return r
}

func (r *rig) connect(from, to int) (caller, callee net.Conn) {
	caller, err := net.Dial("tcp", r.fronts[to])
	must(r.t, err)
	callee, err = r.tcp[to].Accept()
	must(r.t, err)
	r.t.Cleanup(func() { _, _ = caller.Close(), callee.Close() })
	r.passes(caller, callee, `{"from":"`+strconv.Itoa(from)+`"}`)
	return caller, callee
}

func (r *rig) passes(from, to net.Conn, text string) {
	r.t.Helper()
	_, err := io.WriteString(from, text)
	must(r.t, err)
	r.receives(to, text)
}

func (r *rig) receives(c net.Conn, want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	must(r.t, c.SetReadDeadline(time.Now().Add(harness.Patience)))
	if _, err := io.ReadFull(c, got); err != nil || string(got) != want {
		r.t.Fatalf("received %q, %v; want %q", got, err, want)
	}
}

func (r *rig) holds(from, to net.Conn, text string) {
	r.t.Helper()
	_, err := io.WriteString(from, text)
	must(r.t, errors.Join(err, to.SetReadDeadline(time.Now().Add(100*time.Millisecond))))
	if _, err := to.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		r.t.Fatalf("a read across a cut link gave %v", err)
	}
}

func zeroToOne(l link) bool { return l == link{0, 1} }

func TestCutHoldsOneDirectionOfOnePair(t *testing.T) {
	r := newRig(t)
	dialled0, accepted1 := r.connect(0, 1)
	dialled1, accepted0 := r.connect(1, 0)
	dialled2, other1 := r.connect(2, 1)
	r.cut(zeroToOne)
	r.holds(dialled0, accepted1, "request")
	r.holds(accepted0, dialled1, "reply")
	r.passes(accepted1, dialled0, "back")
	r.passes(dialled1, accepted0, "back")
	r.passes(dialled2, other1, "aside")
	r.heal()
	r.receives(accepted1, "request")
	r.receives(dialled1, "reply")
}

func TestResetLosesWhatWasHeld(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect(0, 1)
	r.cut(zeroToOne)
	r.holds(caller, callee, "request")
	r.reset(zeroToOne)
	r.heal()
	must(t, callee.SetReadDeadline(time.Now().Add(harness.Patience)))
	if got, err := io.ReadAll(callee); len(got) > 0 || err != nil {
		t.Errorf("received %q, %v; want only the end", got, err)
	}
}

func TestDelay(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect(0, 1)
	r.slow(zeroToOne, 100*time.Millisecond)
	start := time.Now()
	r.passes(caller, callee, "slow")
	if time.Since(start) < 50*time.Millisecond {
		t.Errorf("it took only %v", time.Since(start))
	}
}

func TestCutDropsPackets(t *testing.T) {
	r := newRig(t)
	r.cut(zeroToOne)
	front, err := net.ResolveUDPAddr("udp", r.fronts[1])
	must(t, err)
	buf := make([]byte, 16)
	must(t, r.udp[1].SetReadDeadline(time.Now().Add(harness.Patience)))
	for range 10 {
		for _, from := range []int{0, 2} {
			_, err := r.udp[from].WriteTo([]byte{byte(from)}, front)
			must(t, err)
		}
		_, source, err := r.udp[1].ReadFrom(buf)
		must(t, err)
		if buf[0] != 2 || source.String() != r.fronts[2] {
			t.Fatalf("received node %d's packet from %v; want node 2's from %s", buf[0], source, r.fronts[2])
		}
	}
}
