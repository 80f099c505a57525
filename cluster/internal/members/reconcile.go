package members

import (
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// The leader checks the members this often: briskly while one is catching up.
	checkInterval, joiningInterval = 2 * time.Second, 50 * time.Millisecond
	// A member is taken for dead after deadAfter of silence. One of an even number of voters goes sooner, because the
	// rest then survive one failure more. So does one that the cluster is meant to shrink by.
	deadAfter, surplusDeadAfter = 5 * time.Minute, 15 * time.Second
	// leastVoters is the size below which silence alone never takes a cluster.
	leastVoters = 3
)

// A reconciler brings the configuration into line with the nodes that are there, for one term. Every change rests on
// what the nodes have just answered, or failed to answer, to the leader itself.
type reconciler struct {
	*Changer
	term *consensus.Term
	// goals holds, for each non-voter, the commit index at the last check of it.
	goals map[string]uint64
	// silent holds when each member that does not answer was first missed.
	silent map[string]time.Time
}

// Reconcile runs until the term ends.
func (c *Changer) Reconcile(t *consensus.Term) {
	r := &reconciler{Changer: c, term: t, goals: map[string]uint64{}, silent: map[string]time.Time{}}
	for {
		r.addNewcomers()
		catchingUp := r.checkMembers()
		pause := faults.Hasten(checkInterval)
		if catchingUp {
			pause = joiningInterval
		}
		if !c.news.WaitAtMost(t.Ctx, pause) {
			return
		}
	}
}

// addNewcomers adds as non-voters, who cannot cost the quorum, the live nodes that are not members. Those that may
// not join are told why.
func (r *reconciler) addNewcomers() {
	members, cluster := r.cfg.Consensus.Members(), r.cfg.Folder.Identity().Cluster
	var strangers []consensus.Member
	for _, n := range r.cfg.Gossip.Nodes() {
		known := slices.ContainsFunc(members, func(m consensus.Member) bool { return m.ID == n.ID })
		if !known && n.Alive && (n.Cluster == "" || n.Cluster == cluster) {
			strangers = append(strangers, consensus.Member{ID: n.ID})
		}
	}
	answers := r.directory.Survey(r.term.Ctx, strangers)
	r.changing.Lock()
	defer r.changing.Unlock()
	for id, a := range answers {
		admission := r.cfg.Progress.Admission()
		tooOld := admission.CheckLevel(a.Record.Level)
		switch {
		case admission.Bars(id):
			r.dismiss(a.Record, true, ErrRemoved)
		case tooOld != nil:
			r.dismiss(a.Record, false, tooOld)
		default:
			r.change("member added", a.Record, r.term.PutMember)
		}
	}
}

func (r *reconciler) dismiss(node consensus.Member, forGood bool, why error) {
	request := format.AppendBytes(format.AppendUints(nil, format.Flag(forGood)), []byte(why.Error()))
	// It stops as it answers, so a failure says nothing. If it lives on it is told again.
	_, _ = r.cfg.Net.Call(r.term.Ctx, node.ID, peer.CallTimeout, peer.OpDismiss, request)
	r.cfg.Log.Info("node turned away", "node", node.Name, "told", why)
}

// checkMembers reports whether a member is catching up, and should be checked again soon.
func (r *reconciler) checkMembers() (catchingUp bool) {
	asked := r.cfg.Consensus.Members()
	answers := r.directory.Survey(r.term.Ctx, asked)
	r.changing.Lock()
	defer r.changing.Unlock()
	for _, m := range asked {
		a, answered := answers[m.ID]
		m, stillMember := r.cfg.Consensus.Member(m.ID)
		switch {
		case !stillMember:
		case m.Barred:
			_ = r.remove(r.term, "member removed", m) // an earlier leader began this; it is tried at each check
		case answered:
			delete(r.silent, m.ID)
			catchingUp = r.checkLive(m, a) || catchingUp
		default:
			r.checkSilent(m)
		}
	}
	return catchingUp
}

// checkLive gives a live member the record that it wants, and a vote once it has caught up. It reports whether it is
// waiting for that.
func (r *reconciler) checkLive(m consensus.Member, a Answer) bool {
	want := a.Record
	want.Voter = m.Voter
	if want != m && !r.change("member's details updated", want, r.term.PutMember) {
		return false
	}
	switch {
	case m.Voter && want.ReadReplica:
		r.demote(want)
		return false
	case m.Voter:
		return false
	case want.ReadReplica:
		r.removePredecessors(want)
		return false
	}
	goal, seen := r.goals[m.ID]
	r.goals[m.ID] = r.cfg.Consensus.CommitIndex()
	if !seen || a.AppliedIndex < goal || !a.Serving {
		return true
	}
	delete(r.goals, m.ID)
	r.removePredecessors(want)
	return !r.change("member promoted to voter", want, r.term.Promote)
}

// demote takes the vote from a member that has come back as a read replica.
func (r *reconciler) demote(m consensus.Member) {
	switch {
	case r.canSpare(r.term, m) != nil:
	case m.ID == r.cfg.Self.ID:
		_ = r.transfer(r.term.Ctx, r.term, "") // tried again at the next check
	default:
		r.change("voter made a read replica", m, r.term.Demote)
	}
}

// removePredecessors removes the members whose name or address a new one has taken and that no longer answer: a wiped
// node's former selves.
func (r *reconciler) removePredecessors(successor consensus.Member) {
	for _, m := range r.cfg.Consensus.Members() {
		replaced := m.Addr == successor.Addr || m.Name != "" && m.Name == successor.Name
		// A read replica is no replacement for a voter.
		if !replaced || m.ID == successor.ID || m.Voter && successor.ReadReplica {
			continue
		}
		if len(r.directory.Survey(r.term.Ctx, []consensus.Member{m})) == 0 {
			_ = r.remove(r.term, "replaced member removed", m) // if that is not safe it stays, as a dead member
		}
	}
}

// checkSilent notes a member's silence, and removes it once that has lasted. If it comes back after all, it is added
// again.
func (r *reconciler) checkSilent(m consensus.Member) {
	since, missed := r.silent[m.ID]
	if !missed {
		r.silent[m.ID] = time.Now()
		r.cfg.Log.Warn("member does not answer", "member", m.Name, "address", m.Addr)
		return
	}
	limit, voters := deadAfter, len(r.cfg.Consensus.Voters())
	if m.Voter && voters%2 == 0 || r.cfg.isSurplus(m, voters) {
		limit = surplusDeadAfter
	}
	dead := time.Since(since) > faults.Hasten(limit) && !r.directory.Member(m.ID).Alive
	if !dead || m.Voter && voters <= leastVoters {
		return
	}
	if err := r.remove(r.term, "dead member removed", m); err == nil {
		delete(r.silent, m.ID)
		delete(r.goals, m.ID)
	}
}
