package members

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// Directory says who the members are, where, and how they are doing. It has no state of its own.
type Directory struct{ cfg Config }

// NewDirectory registers the handler for reports.
func NewDirectory(cfg Config) *Directory {
	d := &Directory{cfg: cfg}
	cfg.Net.Handle(peer.OpReport, func(peer.Request) ([]byte, error) { return json.Marshal(d.ownAnswer()) })
	return d
}

// Members describes the latest configuration.
func (d *Directory) Members() []Member {
	var members []Member
	for _, record := range d.cfg.Consensus.Members() {
		members = append(members, d.describe(record))
	}
	return members
}

// Member describes any node, as far as it is known.
func (d *Directory) Member(id string) Member {
	record, _ := d.cfg.Consensus.Member(id)
	return d.describe(record)
}

// describe prefers what gossip says, which is fresher than the record.
func (d *Directory) describe(record consensus.Member) Member {
	m := Member{
		ID: record.ID, Name: record.Name, PeerAddr: record.Addr,
		Voter: record.Voter, ReadReplica: record.ReadReplica, Meta: Meta{Level: record.Level},
	}
	if n, ok := d.cfg.Gossip.Node(m.ID); ok {
		m.Name, m.PeerAddr, m.Alive = n.Name, n.Addr, n.Alive
		m.Meta = Meta{
			ClientAddr: n.ClientAddr, HTTPAddr: n.HTTPAddr, SentinelAddr: n.SentinelAddr,
			ClusterAddr: n.ClusterAddr, Version: n.Version, Level: n.Level,
		}
	}
	return m
}

// GossipTargets lists where other nodes may be found.
func (d *Directory) GossipTargets() []string {
	targets := slices.Clone(d.cfg.Join)
	for _, m := range d.Members() {
		if !m.Alive {
			targets = append(targets, m.PeerAddr)
		}
	}
	return targets
}

// find returns the ID of the member that an operator has given by name or ID.
func (d *Directory) find(member string) (id string, err error) {
	var ids, names []string
	for _, m := range d.Members() {
		if m.ID == member {
			return m.ID, nil
		}
		names = append(names, m.Name)
		if m.Name == member {
			ids = append(ids, m.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("no member has the name or ID %.80q: the members are %q", member, names)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%d members are named %q: give one of the IDs %s", len(ids), member, strings.Join(ids, ", "))
}

// Report is what a node says of itself when asked. Unlike gossip, it proves that the node is there.
type Report struct {
	AppliedIndex uint64 `json:"applied"`
	// Serving is set while the node is healthy and is not stopping.
	Serving bool          `json:"serving"`
	Skew    time.Duration `json:"skew"`
	Audit   health.Audit  `json:"audit"`
}

// Answer is a node's report, with the record that it wants in the configuration.
type Answer struct {
	Report
	Record consensus.Member `json:"seat"`
}

func (d *Directory) ownAnswer() Answer {
	state := d.cfg.Health
	return Answer{Record: d.cfg.Self, Report: Report{
		AppliedIndex: d.cfg.Progress.Index(), Serving: state.Healthy() && !state.Leaving(),
		Skew: d.cfg.Skew(), Audit: state.Audit(),
	}}
}

// Survey asks the nodes at once. It returns their answers by ID, and leaves out those that do not answer promptly.
func (d *Directory) Survey(ctx context.Context, nodes []consensus.Member) map[string]Answer {
	ctx, cancel := context.WithTimeout(ctx, peer.CallTimeout)
	defer cancel()
	answers := map[string]Answer{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			answer, err := d.ask(ctx, node.ID)
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answers[node.ID] = answer
		})
	}
	asking.Wait()
	return answers
}

func (d *Directory) ask(ctx context.Context, id string) (answer Answer, err error) {
	if id == d.cfg.Self.ID {
		return d.ownAnswer(), nil
	}
	reply, err := d.cfg.Net.Call(ctx, id, peer.CallTimeout, peer.OpReport)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(reply, &answer)
	return answer, err
}
