package members

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

var errChangeFailed = errors.New("the change of membership was not committed")

// declined is the leader's considered answer to a request. Any other error is worth another attempt.
type declined string

func (d declined) Error() string { return string(d) }

// Changer is the leader's side of membership: the changes that it makes, each with its check of safety.
type Changer struct {
	cfg       Config
	directory *Directory
	// news wakes the reconciler.
	news wait.Signal
	// changing is held from the reading of the configuration to a change of it.
	changing wait.Mutex
}

// NewChanger returns a changer. news is raised when gossip has changed.
func NewChanger(cfg Config, directory *Directory, news wait.Signal) *Changer {
	return &Changer{cfg: cfg, directory: directory, news: news, changing: wait.NewMutex()}
}

// change makes one change and logs it as what. It reports whether the change was committed.
func (c *Changer) change(what string, m consensus.Member, commit func(consensus.Member) error) bool {
	if err := commit(m); err != nil {
		c.cfg.Log.Debug("change of membership failed", "member", m.Name, "error", err)
		return false
	}
	c.cfg.Log.Info(what, "member", m.Name, "id", m.ID)
	return true
}

// canSpare returns an error unless the other voters, going by who answers now, have a quorum among themselves.
func (c *Changer) canSpare(t *consensus.Term, m consensus.Member) error {
	if !m.Voter {
		return nil
	}
	rest := slices.DeleteFunc(c.cfg.Consensus.Members(), func(other consensus.Member) bool {
		return !other.Voter || other.ID == m.ID
	})
	if len(rest) == 0 {
		return declined(m.Name + " is the only voter")
	}
	if live := len(c.directory.Survey(t.Ctx, rest)); live < consensus.Quorum(len(rest)) {
		const reason = "removing %s would cost the quorum: only %d of the other %d voters answer"
		return declined(fmt.Sprintf(reason, m.Name, live, len(rest)))
	}
	return nil
}

// remove takes a member out of the configuration if that is safe.
func (c *Changer) remove(t *consensus.Term, what string, m consensus.Member) error {
	return c.takeOut(t, what, m, t.Remove)
}

// takeOut commits a removal or a demotion if that is safe. A leader first gives up its lead, and leaves its own to
// the next.
func (c *Changer) takeOut(
	t *consensus.Term, what string, m consensus.Member, commit func(consensus.Member) error,
) error {
	if err := c.canSpare(t, m); err != nil {
		return err
	}
	if m.ID == c.cfg.Self.ID {
		if err := c.transfer(t.Ctx, t, ""); err != nil {
			return err
		}
		return consensus.ErrNotLeader
	}
	if !c.change(what, m, commit) {
		return errChangeFailed
	}
	c.news.Raise()
	return nil
}

// removeForGood is an operator's removal.
func (c *Changer) removeForGood(t *consensus.Term, id string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	m, found := c.cfg.Consensus.Member(id)
	if !found {
		return nil
	}
	if !m.Barred && m.ID != c.cfg.Self.ID {
		if err := c.canSpare(t, m); err != nil {
			return err
		}
		// Barred first, or the reconciler would take it for a newcomer.
		m.Barred = true
		if !c.change("member barred", m, t.PutMember) {
			return errChangeFailed
		}
	}
	return c.remove(t, "member removed", m)
}

// Resign passes the lead on, if this node has it, because its state differs from the majority's. The term need not
// have opened, and the successor need not be serving: until there is a fit leader, no node can catch up.
func (c *Changer) Resign() {
	t := c.cfg.Consensus.View().Own
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(t.Ctx, stepDownTimeout)
	defer cancel()
	if c.transfer(ctx, t, "") == nil {
		return
	}
	err := c.transferIf(ctx, t, "", func(a Answer) bool { return a.Audit.Verdict != health.Differs })
	if err != nil && t.Ctx.Err() == nil {
		c.cfg.Log.Info("leadership not handed over", "reason", err)
	}
}

// transfer is transferIf for a voter that is serving.
func (c *Changer) transfer(ctx context.Context, t *consensus.Term, to string) error {
	return c.transferIf(ctx, t, to, func(a Answer) bool { return a.Serving })
}

// transferIf offers the lead to a fit voter that has just answered: Raft's own choice may be a dead one. With no ID it
// picks the one that is furthest ahead. It returns when this node has stopped leading.
func (c *Changer) transferIf(ctx context.Context, t *consensus.Term, to string, fit func(Answer) bool) error {
	candidates := slices.DeleteFunc(c.cfg.Consensus.Members(), func(m consensus.Member) bool {
		return !m.Voter || m.Barred || m.ID == c.cfg.Self.ID || to != "" && m.ID != to
	})
	if to != "" && len(candidates) == 0 {
		return declined(c.directory.Member(to).Name + " is not a voter")
	}
	var best *Answer
	for _, a := range c.directory.Survey(ctx, candidates) {
		if fit(a) && !a.Record.ReadReplica && (best == nil || a.AppliedIndex > best.AppliedIndex) {
			best = &a
		}
	}
	switch {
	case best == nil && to != "":
		return declined(c.directory.Member(to).Name + " does not answer, or is not ready to lead")
	case best == nil:
		return declined("no other voter is ready to lead")
	case t.Ctx.Err() != nil:
		return consensus.ErrNotLeader
	}
	c.cfg.Log.Info("handing over leadership", "to", best.Record.Name)
	return t.Transfer(ctx, best.Record)
}
