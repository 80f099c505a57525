package cluster

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/write"
)

// requestTimeout is a node's default.
const requestTimeout = 2500 * time.Millisecond

func (n *testNode) writeInTime(payload string) error {
	return n.Propose(&Proposal{Payload: []byte(payload)}, time.Now().Add(requestTimeout))
}

// beginLongApply returns once every node has been applying one entry for a second.
func beginLongApply(t *testing.T, origin *testNode, took time.Duration) {
	var proposing sync.WaitGroup
	t.Cleanup(proposing.Wait)
	proposing.Go(func() {
		if err := origin.writeInTime("sleep " + took.String()); err != nil {
			t.Errorf("the long write failed: %v", err)
		}
	})
	time.Sleep(time.Second)
}

func TestPiecesOfALargeWriteShareNoDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		_, followers := roles(t, startCluster(t, 3, network.attach))
		n := followers[0]
		network.limitRate(2 * write.MaxEntryBytes)
		began, queued := time.Now(), make(chan error)
		go func() {
			time.Sleep(time.Millisecond)
			queued <- n.writeInTime("behind")
		}()
		err := errors.Join(n.writeInTime("large "+strings.Repeat("x", 6*write.MaxEntryBytes)), <-queued)
		if err != nil {
			t.Error(err)
		}
		if took := time.Since(began); took < 2*requestTimeout {
			t.Errorf("the write took only %v, which tests nothing", took)
		}
	})
}

func TestRequestsOutwaitALongApply(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		nodes := startCluster(t, 3, network.attach)
		beginLongApply(t, nodes[0], 4*requestTimeout)
		if err := nodes[1].TryBarrier(time.Second); !errors.Is(err, ErrNoQuorum) {
			t.Errorf("a barrier with a fixed timeout returned %v", err)
		}
		var clients sync.WaitGroup
		for _, n := range nodes {
			clients.Go(func() {
				if err := n.writeInTime("k"); err != nil {
					t.Errorf("a write on %s: %v", n.conf.Name, err)
				}
			})
			clients.Go(func() {
				if _, err := n.Barrier(time.Now().Add(requestTimeout)); err != nil {
					t.Errorf("a read on %s: %v", n.conf.Name, err)
				}
			})
		}
		clients.Wait()
		if got := requireSameState(t, nodes...).Counts["k"]; got != 3 {
			t.Errorf("counted %d writes", got)
		}
	})
}

func TestApplyThatNeverEndsFailsOnlyTheRequestsBehindIt(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		n := startCluster(t, 1, network.attach)[0]
		beginLongApply(t, n, 3*time.Minute)
		began := time.Now()
		if err := n.writeInTime("queued"); !errors.Is(err, ErrNotApplied) {
			t.Errorf("a queued write returned %v", err)
		}
		if _, err := n.Barrier(time.Now().Add(requestTimeout)); !errors.Is(err, ErrNoQuorum) {
			t.Errorf("a barrier returned %v", err)
		}
		if took, want := time.Since(began), 2*(time.Minute+requestTimeout); took != want {
			t.Errorf("the two took %v to fail, want %v", took, want)
		}
		time.Sleep(time.Minute)
		if got := n.read().Counts; got["sleep"] != 1 || got["queued"] != 0 {
			t.Errorf("applied %v", got)
		}
	})
}

func TestSilenceDuringHeavyWorkCausesNoElection(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		nodes := startCluster(t, 3, network.attach)
		leader, _ := roles(t, nodes)
		term := leader.Status().Term
		beginLongApply(t, leader, 5*time.Second)
		network.silence(3*time.Second, leader)
		time.Sleep(10 * time.Second)
		for _, n := range nodes {
			if got := n.Status(); got.Term != term || got.LeaderID != leader.origin.ID {
				t.Errorf("%s is in term %d under %q, want term %d", got.Name, got.Term, got.LeaderName, term)
			}
		}
	})
}

func TestLostLeaderIsReplacedInTime(t *testing.T) {
	for name, c := range map[string]struct {
		busy, exits bool
		within      time.Duration
	}{
		"it falls silent":                   {within: 800 * time.Millisecond},
		"it exits during heavy work":        {busy: true, exits: true, within: 450 * time.Millisecond},
		"it falls silent during heavy work": {busy: true, within: 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *fakeNetwork) {
				leader, followers := roles(t, startCluster(t, 3, network.attach))
				if c.busy {
					beginLongApply(t, followers[0], 20*time.Second)
				}
				if c.exits {
					leader.net.Close()
				} else {
					network.silence(30*time.Second, leader)
				}
				time.Sleep(c.within)
				if got := followers[0].Status(); got.LeaderID == "" || got.LeaderID == leader.origin.ID {
					t.Errorf("the leader is %q", got.LeaderName)
				}
				if !c.exits && leader.Status().State == "leader" {
					t.Error("the old leader has not stepped down")
				}
				time.Sleep(30 * time.Second)
			})
		})
	}
}
