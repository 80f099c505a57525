package cluster

import (
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/wait"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// Term is one spell of this node's leadership.
type Term struct {
	term   *consensus.Term
	leader *write.Leader
}

// Propose appends a command of the leader's own and waits until this node has applied it or the term has ended. It
// takes effect in this term or not at all, with a zero Origin and a stamp no earlier than any Now read before.
func (t *Term) Propose(payload []byte) error { return t.leader.Propose(t.term, payload) }

// ProposeShared is Propose for a command that can wait a moment. If members are writing, it shares a sync with their
// next entries.
func (t *Term) ProposeShared(payload []byte) error { return t.leader.ProposeShared(t.term, payload) }

func (c *Cluster) leaderChanged(v *consensus.View) {
	if v.Leader == "" {
		c.cfg.Logger.Info("no leader", "term", v.Term)
		return
	}
	c.cfg.Logger.Info("leader elected", "leader", c.directory.Member(v.Leader).Name, "term", v.Term)
	if v.Own != nil {
		c.work.Go(func() { c.lead(v.Own) })
	}
}

// lead opens a term in two steps: the clock is settled, then a command is committed and applied. After that it starts
// the leader's duties, which all end with the term.
func (c *Cluster) lead(t *consensus.Term) {
	// A node whose state differs may have the longest log, so that no other can win an election. It wins one only to
	// pass that log and the lead on.
	for c.folder.Identity().Diverged {
		c.changer.Resign()
		if !wait.Sleep(t.Ctx, consensus.CommitTimeout) {
			return
		}
	}
	if !c.timesync.Settle(t) {
		return
	}
	levelRisen, ok := c.appendOpening(t)
	if !ok {
		return
	}
	t.Open()
	c.work.Go(func() { c.openEachLevel(t, levelRisen) })
	c.work.Go(func() { c.timesync.Steer(t) })
	c.work.Go(func() { c.changer.Reconcile(t) })
	if c.cfg.AuditEvery > 0 {
		c.work.Go(func() { c.auditor.Lead(t) })
	}
	if c.cfg.Lead != nil {
		c.cfg.Lead(t.Ctx, &Term{term: t, leader: c.leader})
	}
}

// appendOpening commits and applies the opening command, and fails only if the term ends. It returns a channel that is
// closed once the cluster has left the level that the command was made for.
//
// A new leader that is still replaying its log may make the command for a level that the cluster has passed. It finds
// that out by applying the command, and then appends another, before it takes any write.
func (c *Cluster) appendOpening(t *consensus.Term) (levelRisen <-chan struct{}, ok bool) {
	for levelRisen == nil || wait.Closed(levelRisen) {
		levelRisen = c.progress.LevelRisen()
		var opening []byte
		if c.cfg.Opening != nil {
			opening = c.cfg.Opening()
		}
		if !wait.Retry(t.Ctx, consensus.RetryPause, func() error { return c.leader.Propose(t, opening) }) {
			return nil, false
		}
	}
	return levelRisen, true
}

// openEachLevel appends the opening command again whenever the level rises during the term. The state machine learns
// of a level only from an entry, and the command may hold more at the new one.
func (c *Cluster) openEachLevel(t *consensus.Term, levelRisen <-chan struct{}) {
	for leading := true; leading; {
		select {
		case <-levelRisen:
			levelRisen, leading = c.appendOpening(t)
		case <-t.Ctx.Done():
			return
		}
	}
}
