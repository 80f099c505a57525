package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	minNodes, maxNodes = 3, 5
	// snapshotBytes is small, so that a run of seconds compacts its log many times.
	snapshotBytes = 64 << 10
	// haste shortens the nodes' long waits, but leaves the limit on a hung disk
	// above the longest freeze.
	haste = 5
)

// A testbed is a cluster behind a network. It has places for maxNodes nodes,
// of which the members are in use; the others are stopped and empty.
type testbed struct {
	lab   *harness.Lab
	net   *network
	nodes []*node

	mu      sync.Mutex
	members []*node
}

type node struct {
	*harness.Node
	index int
	// lives counts the node's wipes, each of which makes it a new member.
	lives atomic.Int32
}

// newTestbed is wireTestbed for nodes that have the test hooks, and settings that bring faults out.
func newTestbed(lab *harness.Lab, size int, o options) (*testbed, error) {
	t, err := wireTestbed(lab, size)
	if err != nil {
		return nil, err
	}
	for _, n := range t.nodes {
		n.Args = append(n.Args,
			"--reads", o.reads, "--snapshot-bytes", strconv.Itoa(snapshotBytes), "--log-level", "debug")
		n.Env = append(n.Env, "MAYFLY_FAULT_HASTE="+strconv.Itoa(haste))
		if o.noDedup {
			n.Env = append(n.Env, "MAYFLY_FAULT_NO_DEDUP=1")
		}
		if err := n.SetClock(0); err != nil {
			t.net.close()
			return nil, err
		}
	}
	return t, nil
}

// wireTestbed starts nothing but the network.
func wireTestbed(lab *harness.Lab, size int) (*testbed, error) {
	t := &testbed{lab: lab}
	port, err := lab.Ports(maxNodes)
	if err != nil {
		return nil, err
	}
	var fronts, reals []string
	for i := range maxNodes {
		fronts = append(fronts, harness.Loopback(port+i))
	}
	for i, front := range fronts {
		n, err := lab.Node("n"+strconv.Itoa(i+1), "--peer-advertise", front, "--join", strings.Join(fronts, ","))
		if err != nil {
			return nil, err
		}
		if i < size {
			n.Args = append(n.Args, "--bootstrap-expect", strconv.Itoa(size))
		}
		t.nodes, reals = append(t.nodes, &node{Node: n, index: i}), append(reals, n.PeerAddr)
	}
	t.members = slices.Clone(t.nodes[:size])
	t.net, err = newNetwork(fronts, reals, t.owner)
	return t, err
}

// Distant prepares three nodes with default settings, whose messages to each other take the given time on average.
// The caller starts them, and calls unplug once it has done with them.
func Distant(lab *harness.Lab, oneWay time.Duration) (c *harness.Cluster, unplug func(), err error) {
	t, err := wireTestbed(lab, minNodes)
	if err != nil {
		return nil, nil, err
	}
	t.net.slow(everyLink, oneWay*4/3) // a message takes between half of this and all of it
	return t.cluster(), t.net.close, nil
}

func (t *testbed) owner(id string) (int, bool) {
	for _, n := range t.nodes {
		var identity struct{ Node struct{ ID string } }
		data, _ := os.ReadFile(filepath.Join(n.Dir, "node.json")) // an unused place has none
		if json.Unmarshal(data, &identity) == nil && identity.Node.ID == id {
			return n.index, true
		}
	}
	return 0, false
}

func (t *testbed) current() []*node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.members)
}

func (t *testbed) reachable() (members []Member) {
	for _, n := range t.current() {
		members = append(members, n)
	}
	return members
}

// Dial implements Member.
func (n *node) Dial() (net.Conn, error) { return net.DialTimeout("tcp", n.Addr, time.Second) }

// Life implements Member.
func (n *node) Life() string { return fmt.Sprintf("%s/%d", n.Name, n.lives.Load()) }

func (t *testbed) setMembers(members []*node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.members = members
}

func (t *testbed) cluster() *harness.Cluster {
	c := &harness.Cluster{}
	for _, n := range t.current() {
		c.Nodes = append(c.Nodes, n.Node)
	}
	return c
}

func (t *testbed) leader() (*node, error) {
	leader, err := t.cluster().Leader()
	if err != nil {
		return nil, err
	}
	return t.nodes[slices.IndexFunc(t.nodes, func(n *node) bool { return n.Node == leader })], nil
}

func (n *node) wipe() error {
	err := n.Wipe()
	n.lives.Add(1)
	return err
}

func each(nodes []*node, act func(*node) error) error {
	var errs []error
	for _, n := range nodes {
		errs = append(errs, act(n))
	}
	return errors.Join(errs...)
}

// alive fails if a member has stopped by itself.
func (t *testbed) alive() error {
	return each(t.current(), func(n *node) error {
		if !n.Running() {
			return fmt.Errorf("%s stopped by itself (%v)", n.Name, n.Wait())
		}
		return nil
	})
}

// settle waits until every member sees all members, and no others, vote and serve.
func (t *testbed) settle() error {
	members := t.current()
	var died error
	err := harness.Poll(func() error {
		died = t.alive()
		if died != nil {
			return nil
		}
		for _, n := range members {
			if err := n.seesOnly(members); err != nil {
				return fmt.Errorf("the cluster has not recovered: %s: %w", n.Name, err)
			}
		}
		return nil
	})
	return errors.Join(died, err)
}

func (n *node) seesOnly(members []*node) error {
	text, err := n.ask("MAYFLY", "STATUS")
	if err != nil {
		return err
	}
	var status struct {
		Leader  string
		Members []struct{ Name, Role, State string }
	}
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		return err
	}
	serving := 0
	for _, m := range status.Members {
		wanted := slices.ContainsFunc(members, func(n *node) bool { return n.Name == m.Name })
		if wanted && m.State == "serving" && (m.Role == "voter" || m.Role == "leader") {
			serving++
		}
	}
	if status.Leader == "" || serving != len(members) || serving != len(status.Members) {
		return fmt.Errorf("want %d serving voters, have %+v", len(members), status)
	}
	return nil
}

// alarms are what no log may hold. A node whose state differs mends itself, so
// the final digests alone would not show it.
var alarms = []string{"state differs", "states differ", "panic:", "fatal error:", "DATA RACE"}

// CheckLog fails if a node's log holds an alarm.
func CheckLog(log string) error {
	for line := range strings.Lines(log) {
		if slices.ContainsFunc(alarms, func(alarm string) bool { return strings.Contains(line, alarm) }) {
			return fmt.Errorf("%w: a node logged %q", errViolation, line)
		}
	}
	return nil
}
