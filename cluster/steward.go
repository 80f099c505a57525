package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// The leader looks over the members this often: briskly while one is catching up.
	membersInterval, joiningInterval = 2 * time.Second, 50 * time.Millisecond
	// A member is taken for dead after deadAfter of silence. One of an even number
	// of voters goes sooner, because the rest then survive one failure more.
	deadAfter, surplusDeadAfter = 5 * time.Minute, 15 * time.Second
	// leastVoters is the size below which silence alone never takes a cluster.
	leastVoters = 3
)

// A steward brings the configuration into line with the nodes that are there,
// for one term. Gossip only tells it whom to ask: every change rests on what
// the nodes have just answered, or failed to answer, to the leader itself.
type steward struct {
	*Term
	// goals holds, for each non-voter, the commit index of the last look at it.
	goals map[string]uint64
	// silent holds when each member that does not answer was first missed.
	silent map[string]time.Time
}

func (t *Term) keepMembers() {
	s := &steward{Term: t, goals: map[string]uint64{}, silent: map[string]time.Time{}}
	for {
		s.meetNewcomers()
		pause := faults.Hasten(membersInterval)
		if s.lookOver() {
			pause = joiningInterval
		}
		if !t.c.memberNews.waitAtMost(t.ctx, pause) {
			return
		}
	}
}

// meetNewcomers adds as non-voters, who cannot cost the quorum, the live nodes
// that are not members. Those that may not join are told why.
func (s *steward) meetNewcomers() {
	c := s.c
	seats, cluster := c.seats(), c.folder.Identity().Cluster
	var strangers []seat
	for _, n := range c.gossip.Nodes() {
		known := slices.ContainsFunc(seats, func(m seat) bool { return m.ID == n.ID })
		if !known && n.Alive && (n.Cluster == "" || n.Cluster == cluster) {
			strangers = append(strangers, seat{ID: n.ID})
		}
	}
	reports := c.survey(s.ctx, strangers)
	s.changing.Lock()
	defer s.changing.Unlock()
	for id, r := range reports {
		switch roster := c.applier.roster.Load(); {
		case roster.bars(id):
			s.dismiss(r.Seat, true, errRemoved)
		case roster.suits(r.Seat.Level) != nil:
			s.dismiss(r.Seat, false, roster.suits(r.Seat.Level))
		default:
			s.reseat("member added", r.Seat)
		}
	}
}

func (s *steward) dismiss(node seat, forGood bool, why error) {
	request := format.AppendBytes(format.AppendUints(nil, format.Flag(forGood)), []byte(why.Error()))
	// It stops as it answers, so a failure says nothing. If it lives on it is told again.
	_, _ = s.c.net.Call(s.ctx, node.ID, callTimeout, peer.OpDismiss, request)
	s.c.log.Info("node turned away", "node", node.Name, "told", why)
}

// lookOver reports whether a member should be looked at again soon.
func (s *steward) lookOver() (soon bool) {
	c := s.c
	asked := c.seats()
	reports := c.survey(s.ctx, asked)
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, m := range asked {
		r, answered := reports[m.ID]
		m, seated := c.seat(m.ID)
		switch {
		case !seated:
		case m.Barred:
			_ = s.unseat("member removed", m) // an earlier leader began this; it is tried at each look
		case answered:
			delete(s.silent, m.ID)
			soon = s.tend(m, r) || soon
		default:
			s.miss(m)
		}
	}
	return soon
}

// tend gives a live member the seat that it wants, and a vote once it has
// caught up. It reports whether it is waiting for that.
func (s *steward) tend(m seat, r report) bool {
	c := s.c
	want := r.Seat
	want.voter = m.voter
	if want != m && !s.reseat("member's details updated", want) {
		return false
	}
	switch {
	case m.voter && want.ReadReplica:
		s.demote(want)
		return false
	case m.voter:
		return false
	case want.ReadReplica:
		s.removePredecessors(want)
		return false
	}
	goal, seen := s.goals[m.ID]
	s.goals[m.ID] = c.raft.CommitIndex()
	if !seen || r.AppliedIndex < goal || !r.Serving {
		return true
	}
	delete(s.goals, m.ID)
	s.removePredecessors(want)
	return !s.change("member promoted to voter", want, c.raft.AddVoter(raft.ServerID(m.ID), want.address(), 0, 0))
}

// demote takes the vote from a member that has come back as a read replica.
func (s *steward) demote(m seat) {
	switch {
	case s.canSpare(m) != nil:
	case m.ID == s.c.origin.ID:
		_ = s.transfer(s.ctx, "") // tried again at the next look
	default:
		s.change("voter made a read replica", m, s.c.raft.DemoteVoter(raft.ServerID(m.ID), 0, 0))
	}
}

// removePredecessors removes the members whose name or address a new one has
// taken and that no longer answer: a wiped node's former selves.
func (s *steward) removePredecessors(successor seat) {
	for _, m := range s.c.seats() {
		replaced := m.Addr == successor.Addr || m.Name != "" && m.Name == successor.Name
		// A read replica is no replacement for a voter.
		if replaced && m.ID != successor.ID && (!m.voter || !successor.ReadReplica) && len(s.c.survey(s.ctx, []seat{m})) == 0 {
			_ = s.unseat("replaced member removed", m) // if that is not safe it stays, as a dead member
		}
	}
}

// miss notes a member's silence, and removes it once that has lasted. If it
// comes back after all, it is added again.
func (s *steward) miss(m seat) {
	since, missed := s.silent[m.ID]
	if !missed {
		s.silent[m.ID] = time.Now()
		s.c.log.Warn("member does not answer", "member", m.Name, "address", m.Addr)
		return
	}
	patience, voters := deadAfter, len(s.c.voters())
	if m.voter && voters%2 == 0 {
		patience = surplusDeadAfter
	}
	dead := time.Since(since) > faults.Hasten(patience) && !s.c.member(m.ID).Alive
	if dead && (!m.voter || voters > leastVoters) && s.unseat("dead member removed", m) == nil {
		delete(s.silent, m.ID)
		delete(s.goals, m.ID)
	}
}

// canSpare returns an error unless the other voters, going by who answers now,
// have a quorum among themselves.
func (t *Term) canSpare(m seat) error {
	if !m.voter {
		return nil
	}
	rest := slices.DeleteFunc(t.c.seats(), func(s seat) bool { return !s.voter || s.ID == m.ID })
	if len(rest) == 0 {
		return declined(m.Name + " is the only voter")
	}
	if live := len(t.c.survey(t.ctx, rest)); live <= len(rest)/2 {
		return declined(fmt.Sprintf("removing %s would cost the quorum: only %d of the other %d voters answer", m.Name, live, len(rest)))
	}
	return nil
}

var errChangeFailed = errors.New("the change of membership was not committed")

// unseat removes a member if that is safe. A leader first gives up its lead,
// and leaves the removal to the next.
func (t *Term) unseat(what string, m seat) error {
	if err := t.canSpare(m); err != nil {
		return err
	}
	if m.ID == t.c.origin.ID {
		if err := t.transfer(t.ctx, ""); err != nil {
			return err
		}
		return raft.ErrNotLeader
	}
	if !t.change(what, m, t.c.raft.RemoveServer(raft.ServerID(m.ID), 0, 0)) {
		return errChangeFailed
	}
	t.c.memberNews.raise()
	return nil
}

// reseat adds a non-voter, or rewrites a member's seat. It leaves a voter a voter.
func (t *Term) reseat(what string, m seat) bool {
	return t.change(what, m, t.c.raft.AddNonvoter(raft.ServerID(m.ID), m.address(), 0, 0))
}

func (t *Term) change(what string, m seat, future raft.IndexFuture) bool {
	if err := await(t.ctx, future); err != nil {
		t.c.log.Debug("change of membership failed", "member", m.Name, "error", err)
		return false
	}
	t.c.log.Info(what, "member", m.Name, "id", m.ID)
	return true
}
