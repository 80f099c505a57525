package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

func TestMoreFreshNodesThanExpectedFormOneCluster(t *testing.T) {
	t.Parallel()
	// Each node knows one other, chosen at random, so views differ as they form.
	nodes := []*testNode{newNode(t, "n0", expecting(2)).start()}
	for i := 1; i < 5; i++ {
		known := nodes[rand.N(len(nodes))]
		nodes = append(nodes, newNode(t, fmt.Sprint("n", i), expecting(3), joining(known)).start())
	}
	for _, n := range nodes {
		n.ready().write("k")
	}
	awaitVoters(t, nodes[0], nodes...)
	if got := requireSameState(t, nodes...).Counts["k"]; got != len(nodes) {
		t.Errorf("counted %d writes", got)
	}
}

func TestNodeFindsAPeerThatStartsLaterByName(t *testing.T) {
	t.Parallel()
	late := newNode(t, "late", expecting(2)).start()
	late.stop()
	_, port, _ := net.SplitHostPort(late.PeerAddr())
	late.conf.PeerListen, late.conf.PeerAdvertise = late.PeerAddr(), "localhost:"+port
	early := newNode(t, "early", expecting(2), func(cfg *Config) {
		cfg.Join = []string{late.conf.PeerAdvertise}
		cfg.Meta = Meta{ClientAddr: "early:6379", Level: 4}
	}).start()
	eventually(t, "the first attempt has failed", func() bool { return early.gossip.Tried(early.conf.Join) })
	late.start().ready()
	early.ready()
	want := Member{
		ID: early.origin.ID, Name: "early", PeerAddr: early.PeerAddr(), Voter: true, Alive: true, Meta: early.conf.Meta,
	}
	if got := late.Status().Members; len(got) != 2 || !slices.Contains(got, want) {
		t.Errorf("members are %+v", got)
	}
}

func TestPledgeHoldsUntilItsCoordinatorDropsThePlan(t *testing.T) {
	t.Parallel()
	coordinator := newNode(t, "coordinator", expecting(3)).start()
	coordinator.stop()
	n := newNode(t, "pledged", expecting(3)).start()
	founders := []store.Founder{{ID: coordinator.origin.ID}, {ID: n.origin.ID}, {ID: "third"}}
	n.folder.Update(func(id *store.Identity) bool {
		id.Pledge = &store.Plan{Cluster: "first", Founders: founders}
		return true
	})
	n.stop()
	n.start()
	rival := impersonate(t, "rival", "", n)
	pledgeToRival := func() error {
		plan := `{"cluster":"second","founders":[{"id":"rival"},{"id":"b"},{"id":"c"}]}`
		_, err := rival.CallGuest(n.origin.ID, peer.OpPledge, []byte(plan))
		return err
	}
	if err := pledgeToRival(); err == nil || n.former.Admit("second") {
		t.Fatal("a restart freed the node for a second cluster")
	}
	joining(n)(&coordinator.conf)
	coordinator.start()
	eventually(t, "the pledge is released", func() bool { return n.folder.Identity().Pledge == nil })
	if err := pledgeToRival(); err != nil {
		t.Errorf("a released node refused to pledge: %v", err)
	}
}

func TestFreshNodesThatMeetAClusterJoinItBySnapshot(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1, func(cfg *Config) { cfg.SnapshotBytes = 8 << 10 })[0]
	for range 100 {
		first.write("k")
	}
	eventually(t, "the log is compacted", func() bool { index, _ := first.folder.Log.FirstIndex(); return index > 1 })
	second := newNode(t, "n2", expecting(2), joining(first)).start()
	third := newNode(t, "n3", expecting(2), joining(first, second)).start()
	for _, n := range []*testNode{second, third} {
		n.ready()
		if _, restores := n.sm.stats(); restores == 0 || n.Status().ClusterID != first.Status().ClusterID {
			t.Errorf("%s restored %d snapshots: %+v", n.conf.Name, restores, n.Status())
		}
	}
	awaitVoters(t, second, first, second, third)
	requireSameState(t, first, second, third)
	first.crash()
	if got := third.write("k"); got != 101 {
		t.Errorf("the count after the founder's loss is %d", got)
	}
}

func TestWipedNodeIsANewMemberAndReplacesItsFormerSelf(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	leader, followers := roles(t, nodes)
	wiped := followers[0]
	wiped.write("k")
	former := wiped.Origin()
	wiped.crash()
	wiped.conf.Dir, wiped.conf.PeerListen = t.TempDir(), wiped.PeerAddr()
	joining(leader)(&wiped.conf)
	wiped.start().ready()
	if wiped.Origin().ID == former.ID {
		t.Fatal("a wiped node kept its identity")
	}
	awaitVoters(t, leader, nodes...)
	if got := requireSameState(t, nodes...); got.Counts["k"] != 1 || !slices.Equal(got.Forgotten, []Origin{former}) {
		t.Errorf("the state is %+v", got)
	}
}

func TestWholeClusterRestartsAtNewAddresses(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, func(cfg *Config) { cfg.NoSync = false })
	nodes[0].write("k")
	if err := nodes[1].SnapshotNow(); err != nil {
		t.Fatal(err)
	}
	nodes[2].write("k")
	before := requireSameState(t, nodes...)
	for _, n := range nodes {
		n.crash()
	}
	for i, n := range nodes {
		joining(nodes[:i]...)(&n.conf)
		n.start()
	}
	for _, n := range nodes {
		if got := n.ready().sm.ledger(); got.Digest != before.Digest || n.Origin().Boot != 2 {
			t.Errorf("boot %d of %s caught up to %+v, want %+v", n.Origin().Boot, n.conf.Name, got, before)
		}
	}
	if got := nodes[0].read().Forgotten; len(got) != 3 {
		t.Errorf("forgot %v, want every first boot", got)
	}
	eventually(t, "the configuration has the new addresses", func() bool {
		return !slices.ContainsFunc(nodes, func(n *testNode) bool {
			record, _ := nodes[0].consensus.Member(n.origin.ID)
			return record.Addr != n.PeerAddr()
		})
	})
}

func TestDeposedLeaderWithAStaleTailCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, func(cfg *Config) { cfg.SnapshotBytes = 1 })
	old, followers := roles(t, nodes)
	term := old.consensus.View().Own
	old.net.Close()
	// These entries reach past the snapshot that the others will take.
	for range 30 {
		term.Submit([]byte("never committed"))
	}
	old.stop()
	for range 12 {
		followers[0].write("k")
	}
	for _, n := range followers {
		n.read()
		if err := n.SnapshotNow(); err != nil {
			t.Fatal(err)
		}
	}
	joining(followers...)(&old.conf)
	old.conf.SnapshotBytes = 0
	old.start()
	eventually(t, "the old leader is up to date", func() bool { return old.sm.ledger().Counts["k"] == 12 })
	if _, restores := old.sm.stats(); restores == 0 {
		t.Error("the old leader was sent no snapshot")
	}
	old.ready()
	requireSameState(t, nodes...)
}

func TestStrangersAreKeptOutWithOneLogLine(t *testing.T) {
	t.Parallel()
	secret := func(s string) func(*Config) { return func(cfg *Config) { cfg.Secret = s } }
	home := startCluster(t, 1, secret("right"))[0]
	other := startCluster(t, 1, secret("right"))[0]
	other.stop()
	joining(home)(&other.conf)
	for n, line := range map[*testNode]string{
		newNode(t, "wrong", secret("wrong"), joining(home)).start(): "cluster secret differs",
		newNode(t, "none", joining(home)).start():                   "cluster secret differs",
		other.start(): "belongs to another cluster",
	} {
		for range 5 {
			if _, err := n.net.DialGossip(home.PeerAddr(), patient); err == nil {
				t.Fatalf("%s got in", n.conf.Name)
			}
		}
		for _, side := range []*testNode{n, home} {
			warnings := func() (count int) {
				for entry := range strings.Lines(side.logs.String()) {
					if strings.Contains(entry, "level=WARN") && strings.Contains(entry, line) {
						count++
					}
				}
				return count
			}
			eventually(t, "it is logged", func() bool { return warnings() > 0 })
			if warnings() != 1 {
				t.Errorf("%s logged %q %d times", side.conf.Name, line, warnings())
			}
		}
	}
	if got := home.gossip.Nodes(); len(got) != 1 {
		t.Errorf("gossip let in %+v", got)
	}
}
