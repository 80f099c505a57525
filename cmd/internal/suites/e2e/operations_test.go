package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// faultyBinary has the test hooks, and one command of a newer level.
var faultyBinary = sync.OnceValues(func() (string, error) { return harness.BuildWithFaults(filepath.Dir(binary)) })

// newFaultyLab is newLab for nodes that have the test hooks.
func newFaultyLab(t *testing.T) *harness.Lab {
	t.Parallel()
	path, err := faultyBinary()
	must(t, err)
	return harness.ForTest(t, path)
}

// startPrepared starts a cluster whose nodes have each been through prepare.
func startPrepared(t *testing.T, lab *harness.Lab, size int, prepare func(*harness.Node) error) *harness.Cluster {
	t.Helper()
	c, err := lab.Cluster(size)
	must(t, err)
	for _, n := range c.Nodes {
		must(t, prepare(n))
	}
	must(t, c.Start())
	return c
}

// hasten divides a node's long waits.
func hasten(times int) func(*harness.Node) error {
	return func(n *harness.Node) error {
		n.Env = append(n.Env, fmt.Sprint("MAYFLY_FAULT_HASTE=", times))
		return nil
	}
}

func rolesOf(t *testing.T, c *harness.Cluster) trio {
	t.Helper()
	leader, err := c.Leader()
	must(t, err)
	followers := c.Others(leader)
	return trio{c, leader, followers[0], followers[1]}
}

// mayfly runs a command that must succeed, and returns what it printed.
func mayfly(t *testing.T, lab *harness.Lab, args ...string) string {
	t.Helper()
	p := lab.Mayfly(args[0]+"-"+rand.Text(), args...)
	must(t, errors.Join(p.Start(), p.Wait()))
	return p.Output()
}

func mayflyFails(t *testing.T, lab *harness.Lab, cause string, args ...string) {
	t.Helper()
	failsWith(t, lab.Mayfly(args[0]+"-"+rand.Text(), args...), cause)
}

// stopsWith waits for a running node to fail with a last line that matches cause.
func stopsWith(t *testing.T, n *harness.Node, cause string) {
	t.Helper()
	exit, _ := errors.AsType[*exec.ExitError](n.Wait())
	if exit == nil || exit.ExitCode() != 1 ||
		!regexp.MustCompile(`(?m)^mayfly: .*`+cause+`.*\n\z`).MatchString(n.Output()) {
		t.Fatalf("%s ended with %v; want status 1 and a last line with %q", n.Name, exit, cause)
	}
}

func memberOf(through, n *harness.Node) (harness.Member, error) {
	members, err := through.Members()
	i := slices.IndexFunc(members, func(m harness.Member) bool { return m.Name == n.Name })
	if i < 0 {
		return harness.Member{}, errors.Join(err, fmt.Errorf("%s is not among %+v", n.Name, members))
	}
	return members[i], nil
}

func awaitMember(t *testing.T, through, n *harness.Node, holds func(harness.Member) bool) {
	t.Helper()
	eventually(t, func() error {
		m, err := memberOf(through, n)
		if err == nil && !holds(m) {
			return fmt.Errorf("the member is %+v", m)
		}
		return err
	})
}

func TestStatusAndTransfer(t *testing.T) {
	lab := newLab(t)
	cluster, err := lab.StartCluster(3)
	must(t, err)
	c := rolesOf(t, cluster)
	at := "--addr=" + c.other.Addr
	load := startCounting(t, c.other)

	if out := mayfly(t, lab, "transfer", at, "--to", c.follower.Name); out != c.follower.Name+" is the leader\n" {
		t.Errorf("transfer printed %q", out)
	}
	must(t, c.follower.WaitInfo("raft_state", "leader"))
	load.advance(t)
	if out := mayfly(t, lab, "transfer", at); strings.HasPrefix(out, c.follower.Name) {
		t.Errorf("a transfer to any voter printed %q", out)
	}
	load.advance(t)
	load.finish(t)

	mayfly(t, lab, "transfer", at, "--to", c.other.Name)
	c.follower.Kill()
	mayflyFails(t, lab, "does not answer", "transfer", at, "--to", c.follower.Name)
	mayflyFails(t, lab, "no member has the name or ID", "transfer", at, "--to", "nobody")
	mayflyFails(t, lab, "connection refused", "status", "--addr", c.follower.Addr)

	table := mayfly(t, lab, "status", at)
	for n, row := range map[*harness.Node]string{
		c.other: "leader +serving", c.leader: "voter +serving", c.follower: "voter +unreachable",
	} {
		if !regexp.MustCompile(`(?m)^` + n.Name + ` +\w+ +` + row + ` +` + n.Addr).MatchString(table) {
			t.Errorf("%s is not %q in:\n%s", n.Name, row, table)
		}
	}
	var status struct {
		Leader  string
		Members []harness.Member
	}
	must(t, json.Unmarshal([]byte(mayfly(t, lab, "status", at, "--json")), &status))
	if status.Leader != c.other.Name || len(status.Members) != 3 {
		t.Errorf("the status is %+v", status)
	}
}

func TestGrowToFiveAndShrinkToOneUnderLoad(t *testing.T) {
	lab := newLab(t)
	c, err := lab.StartCluster(1)
	must(t, err)
	first := c.Nodes[0]
	load := startCounting(t, first)
	for range 2 {
		for range 2 {
			_, err := c.Add()
			must(t, err)
		}
		must(t, first.WaitMembers(c.Nodes...))
		load.advance(t)
	}
	must(t, first.WaitInfo("raft_voters", "5"))

	for _, n := range c.Nodes[1:] {
		// Each is asked for its own removal while it leads, the hardest case.
		mayfly(t, lab, "transfer", "--addr", first.Addr, "--to", n.Name)
		mayfly(t, lab, "remove", "--addr", n.Addr, n.Name)
		stopsWith(t, n, "was removed from its cluster")
		must(t, first.WaitMembers(c.Others()...))
	}
	load.advance(t)
	total := load.finish(t)
	must(t, is(first.Client().Get(t.Context(), "counter"), total))
	mayflyFails(t, lab, "only voter", "remove", "--addr", first.Addr, first.Name)
}

func TestRemovalKeepsTheQuorumAndTheRemovedStayOut(t *testing.T) {
	lab := newLab(t)
	cluster, err := lab.StartCluster(3)
	must(t, err)
	c := rolesOf(t, cluster)
	dead, at := c.other, "--addr="+c.follower.Addr
	dead.Kill()
	for _, live := range c.Others() {
		mayflyFails(t, lab, "would cost the quorum", "remove", at, live.Name)
	}
	mayfly(t, lab, "remove", at, dead.Name)

	// The cluster remembers it through a snapshot and a restart.
	for _, n := range c.Others() {
		must(t, errors.Join(n.Client().Save(t.Context()).Err(), n.Restart(), n.WaitReady()))
	}
	must(t, dead.Start())
	stopsWith(t, dead, "was removed from its cluster")
	failsWith(t, dead.Process, "was removed from its cluster")
	must(t, c.leader.WaitMembers(c.leader, c.follower))

	must(t, errors.Join(dead.Wipe(), dead.Start(), c.leader.WaitMembers(c.Nodes...)))
}

func TestReadReplicaServesAndNeverVotes(t *testing.T) {
	lab, ctx := newLab(t), t.Context()
	c, err := lab.StartCluster(1)
	must(t, err)
	voter := c.Nodes[0]
	replica, err := c.Add("--read-replica")
	must(t, errors.Join(err, replica.WaitReady()))
	must(t, is(replica.Client().Incr(ctx, "n"), 1))
	must(t, is(voter.Client().Incr(ctx, "n"), 2))
	must(t, is(replica.Client().Get(ctx, "n"), "2"))

	// By the time a later node has been promoted, the replica would have been.
	later, err := c.Add()
	must(t, errors.Join(err, voter.WaitMembers(c.Nodes...)))
	isReplica := func(m harness.Member) bool { return m.Role == "read-replica" }
	awaitMember(t, voter, replica, isReplica)
	mayflyFails(t, lab, "is not a voter", "transfer", "--addr", voter.Addr, "--to", replica.Name)

	later.Args = append(later.Args, "--read-replica")
	must(t, later.Restart())
	awaitMember(t, voter, later, isReplica)
	must(t, errors.Join(replica.Wipe(), replica.Start(), voter.WaitMembers(c.Nodes...)))
	replica.Kill()
	later.Kill()
	must(t, is(voter.Client().Incr(ctx, "n"), 3))
}

func TestRollingUpgrade(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	newer, err := faultyBinary()
	must(t, err)
	// The leader goes first, and the node that is last is dead for a while.
	order := []*harness.Node{c.leader, c.follower, c.other}
	refused := func() {
		t.Helper()
		err := order[0].Client().Do(ctx, "fault.newer").Err()
		if err == nil || !strings.Contains(err.Error(), "until every member") {
			t.Fatalf("the newer command got %v", err)
		}
	}
	for i, n := range order {
		must(t, order[(i+1)%3].Client().Del(ctx, "counter").Err())
		load := startCounting(t, order[(i+1)%3])
		load.advance(t)
		must(t, n.Terminate())
		load.advance(t)
		if i > 0 {
			refused()
		}
		n.UseBinary(newer)
		must(t, errors.Join(n.Start(), n.WaitReady()))
		load.finish(t)
	}
	if !strings.Contains(c.leader.Output(), "handing over leadership") {
		t.Error("the leader did not hand over on SIGTERM")
	}
	for _, n := range c.Nodes {
		eventually(t, func() error { return n.Client().Do(ctx, "fault.newer").Err() })
	}

	// With a member dead, a node that has heard no gossip of it still knows its level.
	c.Kill()
	must(t, errors.Join(order[0].Start(), order[1].Start(), order[0].WaitReady()))
	must(t, order[0].Client().Do(ctx, "fault.newer").Err())

	order[2].UseBinary(binary)
	must(t, order[2].Start())
	stopsWith(t, order[2], "upgrade this node")
	newcomer, err := c.Add()
	must(t, err)
	stopsWith(t, newcomer, "upgrade this node")
	if m, err := memberOf(order[0], newcomer); err == nil {
		t.Errorf("an older build joined: %+v", m)
	}
}

func TestSigtermAnswersCommandsInFlight(t *testing.T) {
	c := startTrio(t)
	load := startCounting(t, c.leader)
	load.advance(t)
	must(t, c.leader.Terminate())
	if err := load.clients.Wait(); errors.As(err, new(interface{ RedisError() })) {
		t.Errorf("a client got the reply %q", err)
	}
	// Every increment that took effect was answered before its connection closed.
	must(t, is(c.follower.Client().Get(t.Context(), "counter"), fmt.Sprint(load.acknowledged.Load())))
}
