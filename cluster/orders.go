package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

const (
	// orderTimeout bounds one attempt of the leader at an order.
	orderTimeout = 10 * time.Second
	// handOverTimeout bounds how long a stopping leader looks for a successor.
	handOverTimeout = 3 * time.Second
	// stuckTransfer is far longer than Raft lets a transfer refuse writes.
	stuckTransfer = 20 * electionTimeout
)

var errRemoved = errors.New("this node was removed from its cluster: to join again as a new member, delete its data folder")

// declined is the leader's considered answer to an order. Any other error is
// worth another attempt.
type declined string

func (d declined) Error() string { return string(d) }

// An order asks the leader for a change. It names members by ID and describes
// the outcome, so it can be given again after a lost answer.
type order struct {
	// Remove is a member that is to go for good.
	Remove string `json:"remove,omitempty"`
	// Otherwise From is to lead no longer, and To, if given, is to lead.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Remove takes a member, given by name or ID, out of the cluster for good. It
// refuses if that would cost the quorum. The member stops when it hears of it.
func (c *Cluster) Remove(ctx context.Context, member string) error {
	c.ordering.RLock()
	defer c.ordering.RUnlock()
	id, err := c.find(member)
	if err != nil {
		return err
	}
	return c.give(ctx, order{Remove: id})
}

// Transfer makes a voter, given by name or ID, the leader. With no member it
// picks the one that is furthest ahead.
func (c *Cluster) Transfer(ctx context.Context, member string) (err error) {
	o := order{From: c.view.Load().leader}
	if member != "" {
		o.To, err = c.find(member)
	} else if o.From == "" {
		err = ErrNoQuorum
	}
	if err != nil {
		return err
	}
	return c.give(ctx, o)
}

// HandOver prepares for Close: the node is no longer chosen to lead, and if it
// leads now it passes that on. It goes on serving as a follower.
func (c *Cluster) HandOver() {
	c.leaving.Store(true)
	c.stepDown()
}

// Leaving reports whether HandOver has been called.
func (c *Cluster) Leaving() bool { return c.leaving.Load() }

func (c *Cluster) stepDown() {
	if c.view.Load().own == nil || len(c.voters()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, handOverTimeout)
	defer cancel()
	if err := c.give(ctx, order{From: c.origin.ID}); err != nil && c.ctx.Err() == nil {
		c.log.Info("leadership not handed over", "reason", err)
	}
}

func (c *Cluster) find(member string) (id string, err error) {
	var ids, names []string
	for _, m := range c.Status().Members {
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

// give takes an order to whoever leads, until one has carried it out or declined.
func (c *Cluster) give(ctx context.Context, o order) error {
	for {
		v, err := c.view.Load(), ErrNoQuorum
		switch {
		case v.leader == "":
		case o.Remove == "" && (v.leader == o.To || o.To == "" && v.leader != o.From):
			return nil
		case v.own != nil:
			err = v.own.obey(ctx, o)
		default:
			err = c.send(ctx, v.leader, o)
		}
		if _, final := errors.AsType[declined](err); final || err == nil && o.Remove != "" {
			return err
		}
		select {
		case <-v.ctx.Done():
		case <-time.After(retryPause):
		}
		if ctx.Err() != nil || c.ctx.Err() != nil {
			return errors.Join(errors.New("no leader confirmed the change in time"), err)
		}
	}
}

func (c *Cluster) send(ctx context.Context, leader string, o order) error {
	request, err := json.Marshal(o)
	if err != nil {
		return err
	}
	reply, err := c.net.Call(ctx, leader, orderTimeout, peer.OpOrder, request)
	if len(reply) > 0 {
		return declined(reply)
	}
	return err
}

func (c *Cluster) serveOrder(call peer.Request) ([]byte, error) {
	var o order
	if err := json.Unmarshal(call.Body, &o); err != nil {
		return nil, err
	}
	t := c.view.Load().own
	if t == nil {
		return nil, raft.ErrNotLeader
	}
	err := t.obey(t.ctx, o)
	if reason, final := errors.AsType[declined](err); final {
		return []byte(reason), nil
	}
	return nil, err
}

func (t *Term) obey(ctx context.Context, o order) error {
	c := t.c
	select {
	case <-t.opened:
	case <-t.ctx.Done():
		return raft.ErrNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
	if o.Remove == "" {
		if o.To == c.origin.ID || o.To == "" && o.From != c.origin.ID {
			return nil
		}
		return t.transfer(ctx, o.To)
	}
	t.changing.Lock()
	defer t.changing.Unlock()
	m, seated := c.seat(o.Remove)
	if !seated {
		return nil
	}
	if !m.Barred && m.ID != c.origin.ID {
		if err := t.canSpare(m); err != nil {
			return err
		}
		// Barred first, or the steward would take it for a newcomer.
		m.Barred = true
		if !t.reseat("member barred", m) {
			return errChangeFailed
		}
	}
	return t.unseat("member removed", m)
}

// transfer offers the lead to a voter that has just answered: Raft's own choice
// may be a dead one. It returns when this node has stopped leading.
func (t *Term) transfer(ctx context.Context, to string) error {
	c := t.c
	heirs := slices.DeleteFunc(c.seats(), func(s seat) bool {
		return !s.voter || s.Barred || s.ID == c.origin.ID || to != "" && s.ID != to
	})
	if to != "" && len(heirs) == 0 {
		return declined(c.member(to).Name + " is not a voter")
	}
	var heir *report
	for _, r := range c.survey(ctx, heirs) {
		if r.Serving && !r.Seat.ReadReplica && (heir == nil || r.AppliedIndex > heir.AppliedIndex) {
			heir = &r
		}
	}
	switch {
	case heir == nil && to != "":
		return declined(c.member(to).Name + " does not answer, or is not ready to lead")
	case heir == nil:
		return declined("no other voter is ready to lead")
	case t.ctx.Err() != nil:
		return raft.ErrNotLeader
	}
	c.log.Info("handing over leadership", "to", heir.Seat.Name)
	c.transferBegan.Store(new(time.Now()))
	return await(ctx, c.raft.LeadershipTransferToServer(raft.ServerID(heir.Seat.ID), heir.Seat.address()))
}

// checkTransfer stops a node whose Raft has been left believing in a transfer,
// since it would lead and refuse every write for ever.
func (c *Cluster) checkTransfer() {
	if began := c.transferBegan.Load(); began != nil && time.Since(*began) > stuckTransfer {
		c.fail(errors.New("a transfer of leadership never finished: start this node again"))
	}
}

// serveDismissal stops this node on the leader's word.
func (c *Cluster) serveDismissal(call peer.Request) ([]byte, error) {
	fields := format.NewReader(call.Body)
	forGood, why := fields.Uint() != 0, string(fields.Bytes())
	if err := fields.Err(); err != nil {
		return nil, err
	}
	// A node that has asked for its own removal gets its answer first.
	c.ordering.Lock()
	defer c.ordering.Unlock()
	if forGood {
		c.folder.Update(func(id *store.Identity) bool { id.Removed = true; return true })
	}
	c.fail(errors.New(why))
	return nil, nil
}
