package harness

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Cluster is a set of nodes that join each other. Methods that ask the nodes
// pass over those that are not running.
type Cluster struct {
	Nodes []*Node

	lab    *Lab
	prefix string   // of the nodes' names
	flags  []string // for every node, a later one included
}

// Cluster prepares nodes n1, n2, ... that will form one cluster, without
// starting them. Each gets the given flags.
func (l *Lab) Cluster(size int, flags ...string) (*Cluster, error) {
	return l.cluster("n", size, flags)
}

func (l *Lab) cluster(prefix string, size int, flags []string) (*Cluster, error) {
	c := &Cluster{lab: l, prefix: prefix, flags: flags}
	for range size {
		if _, err := c.prepare("--bootstrap-expect", strconv.Itoa(size)); err != nil {
			return nil, err
		}
	}
	for _, n := range c.Nodes {
		n.Args = append(n.Args, c.joinFlag())
	}
	return c, nil
}

// StartCluster starts a new cluster and waits until every node is a ready voter.
func (l *Lab) StartCluster(size int, flags ...string) (*Cluster, error) {
	c, err := l.Cluster(size, flags...)
	if err != nil {
		return nil, err
	}
	return c, c.startVoters()
}

func (c *Cluster) startVoters() error {
	if err := c.Start(); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		if err := n.WaitInfo("raft_voters", strconv.Itoa(len(c.Nodes))); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) prepare(flags ...string) (*Node, error) {
	n, err := c.lab.Node(c.prefix+strconv.Itoa(len(c.Nodes)+1), slices.Concat(c.flags, flags)...)
	if err != nil {
		return nil, err
	}
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

func (c *Cluster) joinFlag() string {
	var peers []string
	for _, n := range c.Nodes {
		peers = append(peers, n.PeerAddr)
	}
	return "--join=" + strings.Join(peers, ",")
}

// Add starts one more node that joins the others. It does not wait for it.
func (c *Cluster) Add(flags ...string) (*Node, error) {
	n, err := c.prepare(append([]string{c.joinFlag()}, flags...)...)
	if err != nil {
		return nil, err
	}
	return n, n.Start()
}

// Start starts the nodes that are not running and waits until all are ready.
func (c *Cluster) Start() error {
	for _, n := range c.Nodes {
		if n.Running() {
			continue
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes {
		if err := n.WaitReady(); err != nil {
			return err
		}
	}
	return nil
}

// Kill is kill -9 for every node.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// Others returns the running nodes other than the given ones.
func (c *Cluster) Others(except ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool {
		return !n.Running() || slices.Contains(except, n)
	})
}

// Leader waits for a node that leads in the highest term known to any node
// that answers. The nodes given are not asked, which saves the time that a
// frozen one takes not to answer.
func (c *Cluster) Leader(except ...*Node) (*Node, error) {
	var leader *Node
	err := Poll(func() error {
		leader = nil
		var highest int64
		problems := []error{errors.New("no leader")}
		for _, n := range c.Others(except...) {
			info, err := n.Info()
			if err != nil {
				problems = append(problems, err)
				continue
			}
			term, err := info.Int("raft_term")
			if err != nil {
				return err
			}
			if term > highest {
				highest, leader = term, nil
			}
			if term == highest && info["raft_state"] == "leader" {
				leader = n
			}
		}
		if leader == nil {
			return errors.Join(problems...)
		}
		return nil
	})
	return leader, err
}

// WaitConverged waits until the running nodes have equal digests.
func (c *Cluster) WaitConverged() error {
	return Poll(func() error {
		holders := map[string][]string{}
		for _, n := range c.Others() {
			digest, err := n.Digest()
			if err != nil {
				return err
			}
			holders[digest] = append(holders[digest], n.Name)
		}
		if len(holders) != 1 {
			return fmt.Errorf("want one digest, have %v", holders)
		}
		return nil
	})
}
