package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Member is one row of MAYFLY STATUS.
type Member struct {
	Name, ID, Role, State, Digest string
	Level                         uint32
	PeerAddr                      string `json:"peer_addr"`
	SkewMs                        int64  `json:"clock_skew_ms"`
}

// Status is the reply to MAYFLY STATUS.
type Status struct {
	Level   uint32
	Members []Member
}

// Status returns the cluster as the node sees it.
func (n *Node) Status() (Status, error) {
	var status Status
	text, err := n.ask("MAYFLY", "STATUS")
	if err == nil {
		err = json.Unmarshal([]byte(text), &status)
	}
	return status, err
}

// Members returns the members as the node sees them.
func (n *Node) Members() ([]Member, error) {
	status, err := n.Status()
	return status.Members, err
}

// WaitMembers waits until the members are exactly the given nodes, all serving
// at their present addresses, and none still to be promoted.
func (n *Node) WaitMembers(nodes ...*Node) error {
	var want []string
	for _, node := range nodes {
		want = append(want, node.Name+" "+node.PeerAddr+" serving")
	}
	slices.Sort(want)
	return n.poll(func() error {
		members, err := n.Members()
		var have []string
		for _, m := range members {
			if m.Role == "joining" {
				m.State = m.Role
			}
			have = append(have, m.Name+" "+m.PeerAddr+" "+m.State)
		}
		slices.Sort(have)
		if err == nil && !slices.Equal(have, want) {
			return fmt.Errorf("%s has the members %q, want %q", n.Name, have, want)
		}
		return err
	})
}

// WaitOutput waits until the process has printed the text.
func (p *Process) WaitOutput(text string) error {
	return Poll(func() error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("%s has not printed %q", p.Name, text)
		}
		return nil
	})
}
