package members

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
)

// A node cannot tell a restart from its last stop, and a scheduler that scales down stops several nodes at once. Five
// voters of which two have gone for good survive no further failure. So, above Config.ShrinkTo, every voter that stops
// gives up its vote first. If it comes back, it is promoted like any other member that has caught up.

// yieldTimeout bounds how long a node that is stopping tries to give up its vote.
const yieldTimeout = 10 * time.Second

// CheckShrinkTo returns an error unless size can be Config.ShrinkTo.
func CheckShrinkTo(size int) error {
	if size != 0 && size < leastVoters {
		return errors.New("shrink-to must be at least 3: to go below that, remove members")
	}
	return nil
}

// AwaitsVote reports whether this node is meant to vote, and has no vote in the latest configuration.
func (d *Directory) AwaitsVote() bool {
	record, _ := d.cfg.Consensus.Member(d.cfg.Self.ID)
	return !d.cfg.Self.ReadReplica && !record.Voter
}

// YieldVote gives up the vote of this node, which is leaving, if the cluster has more voters than it shrinks to.
func (a *Admin) YieldVote() {
	voters := a.cfg.Consensus.Voters()
	if a.cfg.ShrinkTo == 0 || len(voters) <= a.cfg.ShrinkTo || !slices.Contains(voters, a.cfg.Self.ID) {
		return
	}
	ctx, cancel := context.WithTimeout(a.ctx, yieldTimeout)
	defer cancel()
	if err := a.submit(ctx, request{Yield: a.cfg.Self.ID, Keep: a.cfg.ShrinkTo}); err != nil && a.ctx.Err() == nil {
		a.cfg.Log.Info("vote not given up", "reason", err)
	}
}

// takeVote demotes a voter that is stopping, unless no more than keep are left. Voters that do not answer go first,
// since they are of less use to the quorum than one that may be back in a moment.
func (c *Changer) takeVote(t *consensus.Term, id string, keep int) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	voters := slices.DeleteFunc(c.cfg.Consensus.Members(), func(m consensus.Member) bool { return !m.Voter })
	answers := c.directory.Survey(t.Ctx, voters)
	// A voter that was only slow would lose its vote in place of the one that is going, so the silent are asked again.
	missing := slices.DeleteFunc(slices.Clone(voters), func(m consensus.Member) bool {
		_, answered := answers[m.ID]
		return answered
	})
	maps.Copy(answers, c.directory.Survey(t.Ctx, missing))
	var silent, stopping []consensus.Member
	serving := 0
	for _, m := range voters {
		a, answered := answers[m.ID]
		switch {
		case !answered:
			silent = append(silent, m)
		case m.ID == id:
			stopping = append(stopping, m)
		case a.Serving:
			serving++
		}
	}
	// When the whole cluster stops, any majority of its voters must be able to start it again.
	if serving < consensus.Quorum(keep) {
		return declined("too few of the other voters are serving")
	}
	surplus := slices.Concat(silent, stopping)
	for _, m := range surplus[:min(len(surplus), max(0, len(voters)-keep))] {
		if err := c.takeOut(t, "vote taken from a member that is going", m, t.Demote); err != nil {
			return err
		}
	}
	return nil
}

// isSurplus reports whether a cluster of so many voters has the size that it shrinks to without the member.
func (cfg *Config) isSurplus(m consensus.Member, voters int) bool {
	if m.Voter {
		voters--
	}
	return cfg.ShrinkTo > 0 && !m.ReadReplica && voters >= cfg.ShrinkTo
}
