package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestNodeThatReturnsChangedNeedsNoOperator(t *testing.T) {
	lab := newFaultyLab(t)
	c := rolesOf(t, startPrepared(t, lab, 3, hasten(10)))
	load := startCounting(t, c.follower)
	n := c.other
	rename := func() {
		n.Name += "x"
		n.Args = append(n.Args, "--id", n.Name)
	}
	move := func() {
		port, err := lab.Ports(1)
		must(t, err)
		n.PeerAddr = harness.Loopback(port)
		n.Args = append(n.Args, "--peer-listen", n.PeerAddr)
	}
	wipe := func() { must(t, n.Wipe()) }
	for _, changes := range [][]func(){{rename}, {move}, {wipe}, {wipe, move}, {wipe, rename}, {wipe, rename, move}} {
		n.Kill()
		for _, change := range changes {
			change()
		}
		must(t, errors.Join(n.Start(), c.follower.WaitMembers(c.Nodes...)))
	}
	total := load.finish(t)
	must(t, is(n.Client().Get(t.Context(), "counter"), total))
}

func TestDeadVoterGoesOnlyWhileThreeRemain(t *testing.T) {
	c := startPrepared(t, newFaultyLab(t), 4, hasten(200))
	leader, err := c.Leader()
	must(t, err)
	followers := c.Others(leader)
	followers[0].Kill()
	must(t, leader.WaitMembers(c.Others()...))

	// A read replica that dies after the next voter is removed, and the voter is not.
	replica, err := c.Add("--read-replica")
	must(t, errors.Join(err, replica.WaitReady()))
	followers[1].Kill()
	eventually(t, func() error {
		if m, err := memberOf(leader, followers[1]); m.State != "unreachable" {
			return fmt.Errorf("the dead voter is %+v (%v)", m, err)
		}
		return nil
	})
	replica.Kill()
	eventually(t, func() error {
		if members, err := leader.Members(); len(members) != 3 {
			return fmt.Errorf("the members are %+v (%v)", members, err)
		}
		return nil
	})
	must(t, leader.WaitInfo("raft_voters", "3"))

	must(t, errors.Join(c.Start(), leader.WaitMembers(c.Nodes...)))
	must(t, leader.WaitInfo("raft_voters", "4"))
}

// Each side is frozen in turn until the other has given it up, which leaves
// both as a long partition would.
func TestGossipHealsAfterBothSidesHaveGivenUp(t *testing.T) {
	c := startPrepared(t, newFaultyLab(t), 1, hasten(200))
	voter := c.Nodes[0]
	replica, err := c.Add("--read-replica", "--log-level", "debug")
	must(t, errors.Join(err, hasten(200)(replica), replica.Restart(), replica.WaitReady()))

	must(t, errors.Join(replica.Freeze(), voter.WaitOutput("dead member removed")))
	must(t, voter.Client().Set(t.Context(), "missed", "v", 0).Err())
	must(t, errors.Join(voter.Freeze(), replica.Thaw(), replica.WaitOutput("as failed"), voter.Thaw()))
	must(t, voter.WaitMembers(voter, replica))
	eventually(t, func() error { return is(replica.Client().Get(t.Context(), "missed"), "v") })
}

func TestTwoClustersNeverMerge(t *testing.T) {
	lab, ctx := newLab(t), t.Context()
	a, err := lab.StartNode("a")
	must(t, err)
	b, err := lab.StartNode("b")
	must(t, err)
	both := "--join=" + a.PeerAddr + "," + b.PeerAddr
	for _, n := range []*harness.Node{a, b} {
		must(t, n.Client().Set(ctx, "home", n.Name, 0).Err())
		n.Args = append(n.Args, both)
		must(t, errors.Join(n.Restart(), n.WaitReady()))
	}
	between, err := lab.StartNode("between", both)
	must(t, err)
	chosen, other := a, b
	if between.Client().Get(ctx, "home").Val() == b.Name {
		chosen, other = b, a
	}
	must(t, errors.Join(chosen.WaitMembers(chosen, between), other.WaitOutput("belongs to another cluster"),
		other.WaitMembers(other)))
	for n, home := range map[*harness.Node]string{a: "a", b: "b", between: chosen.Name} {
		must(t, is(n.Client().Get(ctx, "home"), home))
	}
}

func TestBadDiskTakesOutOnlyItsNode(t *testing.T) {
	c := startPrepared(t, newFaultyLab(t), 3, func(n *harness.Node) error {
		n.Args = append(n.Args, "--fsync", "never")
		return errors.Join(hasten(10)(n), n.SetDisk(""))
	})
	for state, cause := range map[string]string{
		"full": "no space left on device", "fail": "input/output error", "hang": "has hung",
	} {
		c := rolesOf(t, c)
		must(t, c.follower.Client().Del(t.Context(), "counter").Err())
		load := startCounting(t, c.follower)
		load.advance(t)
		must(t, c.leader.SetDisk(state))
		load.advance(t)
		total := load.finish(t)
		stopsWith(t, c.leader, "data folder .*"+cause)
		must(t, errors.Join(c.leader.SetDisk(""), c.Start()))
		must(t, is(c.leader.Client().Get(t.Context(), "counter"), total))
	}
}

// spoil changes every copy of a text in the files that match a pattern.
func spoil(t *testing.T, pattern, text string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	spoiled := false
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		spoiled = spoiled || strings.Contains(string(data), text)
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(data), text, strings.ToUpper(text))), 0o600))
	}
	if !spoiled {
		t.Fatalf("none of %v holds %q", paths, text)
	}
}

// awaitSegments waits until a node has moved its log to the format of level 2.
func awaitSegments(t *testing.T, n *harness.Node) {
	t.Helper()
	eventually(t, func() error {
		if _, err := os.Stat(filepath.Join(n.Dir, "log.db")); err == nil {
			return errors.New("log.db is still there")
		}
		return nil
	})
}

func TestDamagedFilesAreNeverServed(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	n := c.follower
	for _, file := range []string{"log/*.wal", "snapshots/*/state.bin"} {
		awaitSegments(t, n)
		must(t, n.Client().Set(ctx, "key", "precious", 0).Err())
		// Damage to the last write would make the node set its files aside instead.
		must(t, n.Client().Set(ctx, "later", "v", 0).Err())
		must(t, errors.Join(n.Client().Save(ctx).Err(), n.Terminate()))
		spoil(t, filepath.Join(n.Dir, file), "precious")
		failsWith(t, n.Process, "is damaged")
		must(t, errors.Join(n.Wipe(), n.Start(), c.leader.WaitMembers(c.Nodes...)))
		must(t, is(n.Client().Get(ctx, "key"), "precious"))
	}
}

// lapsesOnTime sets a brief TTL, steps clocks, and sees the key go, not before its time.
func lapsesOnTime(t *testing.T, n *harness.Node, step func()) {
	t.Helper()
	const ttl = 1500 * time.Millisecond
	client, began := n.Client(), time.Now()
	must(t, client.Set(t.Context(), "brief", "v", ttl).Err())
	step()
	eventually(t, func() error { return isNil(client.Get(t.Context(), "brief")) })
	if lived := time.Since(began); lived < ttl-10*time.Millisecond {
		t.Errorf("a key with a TTL of %v lived for %v", ttl, lived)
	}
}

func TestSteppedClocksAreReportedAndMoveNoDeadline(t *testing.T) {
	c := rolesOf(t, startPrepared(t, newFaultyLab(t), 3, func(n *harness.Node) error { return n.SetClock(0) }))
	client := c.other.Client()
	must(t, client.Set(t.Context(), "lasting", "v", 30*time.Minute).Err())
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		lapsesOnTime(t, c.other, func() { must(t, c.leader.SetClock(step)) })
		awaitMember(t, c.other, c.leader, func(m harness.Member) bool {
			return (time.Duration(m.SkewMs)*time.Millisecond - step).Abs() < time.Minute
		})
	}
	must(t, c.leader.WaitOutput("clock is off cluster time"))

	// A node that starts with a wrong clock, and then leads.
	must(t, errors.Join(c.leader.SetClock(0), c.follower.SetClock(time.Hour),
		c.follower.Restart(), c.follower.WaitReady()))
	must(t, client.Do(t.Context(), "mayfly", "transfer", c.follower.Name).Err())

	lapsesOnTime(t, c.other, func() {
		for _, n := range c.Nodes {
			must(t, n.SetClock(-time.Hour))
		}
	})
	left, err := client.TTL(t.Context(), "lasting").Result()
	if err != nil || left < 20*time.Minute || left >= 30*time.Minute {
		t.Errorf("of 30 minutes, %v are left (%v)", left, err)
	}
}

func TestNodeThatDiffersReloadsFromTheMajority(t *testing.T) {
	c := rolesOf(t, startPrepared(t, newFaultyLab(t), 3, hasten(200)))
	ctx := t.Context()
	must(t, c.other.Client().Set(ctx, "key", "v", 0).Err())
	loseAndRegain := func(n *harness.Node) {
		must(t, n.Client().Do(ctx, "fault.lose", "key").Err())
		must(t, errors.Join(n.WaitOutput("it serves no data until"), n.WaitOutput("state reloaded"), n.WaitReady()))
		must(t, is(n.Client().Get(ctx, "key"), "v"))
		awaitMember(t, c.other, n, func(m harness.Member) bool { return m.Digest == "agreed" })
	}
	loseAndRegain(c.follower)

	load := startCounting(t, c.other)
	loseAndRegain(c.leader)
	total := load.finish(t)
	must(t, errors.Join(c.leader.Restart(), c.leader.WaitReady(), c.WaitConverged()))
	must(t, is(c.leader.Client().Get(ctx, "counter"), total))
	if strings.Contains(c.other.Output(), "it serves no data") {
		t.Error("a sound node was told that it differs")
	}
}
