package consensus

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// A View is a stretch of time in which this node's idea of the leader holds. It is replaced, never changed.
type View struct {
	Term uint64
	// Leader is a member's ID, or empty if there is no leader.
	Leader string
	// Own is set if the leader is this node.
	Own *Term
	// Ctx ends with the view, and so ends every call to that leader.
	Ctx    context.Context
	cancel context.CancelFunc
}

func (n *Node) newView(term uint64, leader string) *View {
	v := &View{Term: term, Leader: leader}
	v.Ctx, v.cancel = context.WithCancel(n.ctx)
	if leader == n.ID() {
		v.Own = newTerm(v.Ctx, n, term)
	}
	return v
}

// View returns the current view.
func (n *Node) View() *View { return n.view.Load() }

// AwaitLeader returns a view that has a leader, or nil once the node stops.
func (n *Node) AwaitLeader() *View {
	for n.ctx.Err() == nil {
		v := n.View()
		if v.Leader != "" {
			return v
		}
		<-v.Ctx.Done()
	}
	return nil
}

// watchLeader keeps the view in step with Raft.
func (n *Node) watchLeader(changed func(*View)) {
	news := wait.NewSignal()
	// The filter runs on Raft's main loop, where nothing may block. Raising a signal from it loses no change, as a
	// channel of observations could.
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		news.Raise()
		return false
	}))
	news.Raise()
	for news.Wait(n.ctx) {
		term, leader := n.Leader()
		old := n.View()
		if leader == old.Leader && (term == old.Term || leader == "") {
			continue
		}
		v := n.newView(term, leader)
		n.view.Store(v)
		old.cancel()
		changed(v)
	}
}

// Leader asks Raft for its term and that term's leader, if it knows one.
func (n *Node) Leader() (term uint64, id string) {
	for {
		term = n.raft.CurrentTerm()
		_, leader := n.raft.LeaderWithID()
		if n.raft.CurrentTerm() == term {
			return term, string(leader)
		}
	}
}
