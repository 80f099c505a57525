package cluster

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

func TestReadsSeeEveryAcknowledgedWriteAcrossChangesOfLeader(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	var acknowledged atomic.Int64
	var stop atomic.Bool
	var clients sync.WaitGroup
	clients.Go(func() {
		for i := 0; !stop.Load(); i++ {
			acknowledged.Store(int64(nodes[i%3].write("k")))
		}
	})
	for _, n := range nodes {
		clients.Go(func() {
			for !stop.Load() {
				floor := acknowledged.Load()
				if got := n.read().Counts["k"]; int64(got) < floor {
					t.Errorf("%s read %d after %d was acknowledged", n.conf.Name, got, floor)
					return
				}
			}
		})
	}
	for range 4 {
		goal := acknowledged.Load() + 30
		eventually(t, "writes go on", func() bool { return acknowledged.Load() > goal })
		leader, _ := roles(t, nodes)
		if err := leader.Transfer(t.Context(), ""); err != nil {
			t.Log("transfer:", err)
		}
	}
	stop.Store(true)
	clients.Wait()
	if got := requireSameState(t, nodes...).Counts["k"]; int64(got) != acknowledged.Load() {
		t.Errorf("%d writes were acknowledged and %d applied", acknowledged.Load(), got)
	}
}

func TestBarrierWaitsForTheLocalStateMachine(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		leader, followers := roles(t, startCluster(t, 3, network.attach))
		slow := followers[0]
		slow.sm.delay.Store(int64(150 * time.Millisecond))
		leader.write("k")
		if _, err := slow.Barrier(time.Now().Add(100 * time.Millisecond)); !errors.Is(err, ErrNoQuorum) {
			t.Errorf("a barrier on a node that is behind returned %v", err)
		}
		if got := slow.read().Counts["k"]; got != 1 {
			t.Errorf("read %d", got)
		}
	})
}

func TestOnlyVotersInTheSameTermConfirmALeader(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	learner := newNode(t, "learner", joining(nodes...), readReplica).start().ready()
	leader, followers := roles(t, nodes)
	term := leader.consensus.View().Own

	port := impersonate(t, learner.origin.ID, leader.Status().ClusterID, leader)
	askAsLearner := func(stated uint64) error {
		_, err := port.Call(t.Context(), leader.origin.ID, patient, peer.OpReadIndex, format.AppendUints(nil, stated))
		return err
	}
	for _, stated := range []uint64{term.Number - 1, term.Number + 1} {
		if askAsLearner(stated) == nil {
			t.Errorf("the leader of term %d served a follower in term %d", term.Number, stated)
		}
	}
	if err := askAsLearner(term.Number); err != nil {
		t.Fatalf("a non-voter cannot read from a healthy cluster: %v", err)
	}
	followers[0].net.Close()
	followers[1].net.Close()
	if askAsLearner(term.Number) == nil {
		t.Error("a non-voter's own word confirmed the leader")
	}
}

func TestLeaseLapsesWithoutAMajorityOfVoters(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	newNode(t, "learner", joining(nodes...), readReplica).start().ready()
	leader, followers := roles(t, nodes)
	term := leader.consensus.View().Own
	eventually(t, "the leader has a lease", func() bool { return leader.reader.Leased(term) })
	followers[0].net.Close()
	followers[1].net.Close()
	eventually(t, "the lease lapses", func() bool { return !leader.reader.Leased(term) })
	if _, err := leader.Barrier(time.Now().Add(50 * time.Millisecond)); !errors.Is(err, ErrNoQuorum) {
		t.Errorf("a barrier with only a non-voter in reach returned %v", err)
	}
}

func TestLeaderWithNoLeaseAsksForEachRead(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, func(cfg *Config) { cfg.NoLease = true })
	newNode(t, "learner", joining(nodes...), readReplica).start().ready()
	leader, followers := roles(t, nodes)
	leader.write("k")
	leader.read()
	followers[0].net.Close()
	followers[1].net.Close()
	if _, err := leader.Barrier(time.Now().Add(50 * time.Millisecond)); !errors.Is(err, ErrNoQuorum) {
		t.Errorf("a barrier with no voter in reach returned %v", err)
	}
}

// Raft's own news of a commit takes consensus.CommitTimeout or more, every time, so one
// quicker delivery in many tries shows the notice at work on any machine.
func TestCommitNoticeReachesAnIdleFollower(t *testing.T) {
	t.Parallel()
	leader, followers := roles(t, startCluster(t, 3))
	for range 30 {
		start := time.Now()
		want := leader.write("k")
		eventually(t, "the followers apply it", func() bool {
			return followers[0].sm.ledger().Counts["k"] == want && followers[1].sm.ledger().Counts["k"] == want
		})
		if want > 5 && time.Since(start) < consensus.CommitTimeout/2 {
			return
		}
	}
	t.Error("followers always waited for Raft to tell them of the commit")
}

func TestOneWrongWallClockDoesNotMoveClusterTime(t *testing.T) {
	t.Parallel()
	skews := map[string]*atomic.Int64{"n1": {}, "n2": {}, "n3": {}}
	reads := map[string]*atomic.Int64{"n1": {}, "n2": {}, "n3": {}}
	skews["n1"].Store(int64(time.Hour))
	nodes := startCluster(t, 3, func(cfg *Config) {
		name := cfg.Name
		cfg.WallClock = func() time.Time {
			reads[name].Add(1)
			return time.Now().Add(time.Duration(skews[name].Load()))
		}
	})
	skewOf := func(n *testNode) time.Duration { return time.Until(time.UnixMilli(n.Now())) }
	expectTrueTime := func(when string) {
		t.Helper()
		polls := reads["n2"].Load()
		eventually(t, "the clocks are polled", func() bool { return reads["n2"].Load() >= polls+2 })
		nodes[0].write("k")
		for _, n := range nodes {
			stamp := time.Until(time.UnixMilli(n.read().Time))
			if skewOf(n).Abs() > time.Minute || stamp.Abs() > time.Minute {
				t.Errorf("%s: %s is off by %v, and its log time by %v", when, n.conf.Name, skewOf(n), stamp)
			}
		}
	}
	expectTrueTime("after a cold start")

	leader, _ := roles(t, nodes)
	skews["n1"].Store(0)
	skews[leader.conf.Name].Store(int64(time.Hour))
	expectTrueTime("with the leader an hour ahead")

	for _, skew := range skews {
		skew.Store(int64(time.Hour))
	}
	for _, n := range nodes {
		eventually(t, "cluster time follows the majority", func() bool { return skewOf(n) > 59*time.Minute })
	}
}

func TestTimeDoesNotGoBackAfterARestartWithAnEarlierClock(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1)[0]
	n.write("k")
	before := n.read().Time
	n.stop()
	n.conf.WallClock = func() time.Time { return time.Now().Add(-time.Hour) }
	n.start().ready()
	now, err := n.Barrier(soon())
	if err != nil || now < before {
		t.Errorf("time went from %d to %d, %v", before, now, err)
	}
	eventually(t, "time runs on", func() bool { return n.Now() > now+20 })
}
