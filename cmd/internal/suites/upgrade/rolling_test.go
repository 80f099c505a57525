//go:build integration

package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/setting"
)

// snapshotBytes is low, so that a node that is down soon needs a snapshot.
const snapshotBytes = 64 << 10

// A shared setting that the previous release lacks, and a value that is not its default.
const sharedSetting, startUpValue = "script-work-limit", "1234567890"

// What nodes of both builds log.
var (
	snapshotLoaded  = regexp.MustCompile(`snapshot loaded.*index=(\d+)`)
	differenceFound = regexp.MustCompile(`states? differ`)
)

// rollout is a cluster of three under load, whose nodes change builds.
type rollout struct {
	*harness.Cluster
	t    *testing.T
	load *load
}

func TestUpgradeOneNodeAtATime(t *testing.T) {
	mayfly := build(t, "mayfly", "./cmd/mayfly")
	// The long timeout is for a busy machine. A client still sees any refusal or lost connection.
	cluster, err := harness.ForTest(t, mayfly.previous).StartCluster(3,
		"--snapshot-bytes", strconv.Itoa(snapshotBytes), "--request-timeout", "30000")
	must(t, err)
	a, b, c := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	r := rollout{cluster, t, newLoad(t, a)}
	previousLevel, previousSettings := r.level(a), r.settings(a)

	t.Log("an old leader sends a new node a snapshot")
	r.lead(b)
	r.restartFarBehind(a, mayfly.current)
	r.check(previousLevel)

	t.Log("a new node leads two old ones, and sends one a snapshot")
	r.lead(a)
	r.restartFarBehind(b, mayfly.previous)
	r.check(previousLevel)
	r.awaitAgreement()

	t.Log("two nodes are new, and what the third would not know is refused")
	r.restart(b, mayfly.current)
	added := r.settings(a)
	maps.DeleteFunc(added, func(name, _ string) bool {
		_, known := previousSettings[name]
		s := setting.Find(name)
		return known || s == nil || s.AtStart // CONFIG SET never takes the last two kinds
	})
	r.checkRefused(a, added)
	r.storeRefusals(a)
	r.check(previousLevel)

	t.Log("the upgrade is taken back, from snapshots and logs that the new build wrote")
	for _, n := range []*harness.Node{a, b} {
		must(t, n.Client().Save(t.Context()).Err())
		r.restart(n, mayfly.previous)
		r.check(previousLevel)
	}

	t.Log("the upgrade is made, and the level waits for the last node")
	for _, n := range []*harness.Node{c, a} {
		n.Args = append(n.Args, "--"+sharedSetting, startUpValue)
		r.lead(n)
		r.restart(n, mayfly.current)
		r.check(previousLevel)
	}
	r.lead(a)
	r.restart(b, mayfly.current)
	r.check(level.Newest)
	r.awaitStartUpValue(b)
	for name, value := range added {
		must(t, b.Client().ConfigSet(t.Context(), name, value).Err())
	}
	r.restartFarBehind(a, mayfly.current)
	r.check(level.Newest)

	t.Log("the old build refuses the upgraded folder, and leaves it fit for the new one")
	r.load.during(t, r.Others(c), func() {
		must(t, c.Terminate())
		c.Args = c.Args[:len(c.Args)-2] // the setting, at which the old build would stop sooner
		c.UseBinary(mayfly.previous)
		must(t, c.Start())
		if err := c.Wait(); err == nil || c.Running() {
			t.Fatalf("the old build did not fail: %v", err)
		}
		must(t, c.WaitOutput("folder format 2 is unknown to this build"))
		r.start(c, mayfly.current)
	})
	r.check(level.Newest)
}

// lead moves leadership to the node.
func (r rollout) lead(n *harness.Node) {
	r.t.Helper()
	r.load.during(r.t, r.Nodes, func() {
		must(r.t, harness.Poll(func() error {
			leader, err := r.Leader()
			if err != nil || leader == n {
				return err
			}
			err = leader.Client().Do(r.t.Context(), "MAYFLY", "TRANSFER", n.Name).Err()
			return errors.Join(errors.New(leader.Name+" leads"), err)
		}))
	})
}

func (r rollout) start(n *harness.Node, binary string) {
	r.t.Helper()
	n.UseBinary(binary)
	must(r.t, n.Start())
	must(r.t, n.WaitReady())
}

// restart stops a node as an operator would, and starts it with the binary.
func (r rollout) restart(n *harness.Node, binary string) {
	r.t.Helper()
	r.load.during(r.t, r.Others(n), func() {
		must(r.t, n.Terminate())
		r.load.advance(r.t)
		r.start(n, binary)
	})
}

// restartFarBehind is restart with a pause in which the leader drops the log that the node needs.
func (r rollout) restartFarBehind(n *harness.Node, binary string) {
	t := r.t
	t.Helper()
	r.load.during(t, r.Others(n), func() {
		must(t, n.Terminate())
		leader, err := r.Leader()
		must(t, err)
		missed, err := leader.InfoInt("raft_commit_index")
		must(t, err)
		client := leader.Client()
		for range 32 {
			must(t, client.Set(t.Context(), "filler", strings.Repeat("x", snapshotBytes), 0).Err())
		}
		for _, other := range r.Others() {
			must(t, other.Client().Save(t.Context()).Err())
		}
		r.start(n, binary)

		must(t, harness.Poll(func() error {
			for _, match := range snapshotLoaded.FindAllStringSubmatch(n.Output(), -1) {
				if index, _ := strconv.ParseInt(match[1], 10, 64); index > missed {
					return nil
				}
			}
			return fmt.Errorf("%s has loaded no snapshot past entry %d", n.Name, missed)
		}))
	})
}

func (r rollout) level(n *harness.Node) uint32 {
	r.t.Helper()
	status, err := n.Status()
	must(r.t, err)
	return status.Level
}

func (r rollout) settings(n *harness.Node) map[string]string {
	r.t.Helper()
	values, err := n.Client().ConfigGet(r.t.Context(), "*").Result()
	must(r.t, err)
	return values
}

// checkRefused checks that none of the settings gets into the log.
func (r rollout) checkRefused(n *harness.Node, settings map[string]string) {
	r.t.Helper()
	client := n.Client()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		want := "ERR CONFIG SET failed (possibly related to argument '" + name + "') - " +
			"not available until every member of the cluster has been upgraded"
		if slices.Contains(setting.Redis(), setting.Find(name)) {
			want = fmt.Sprint(nil) // it has that value already, so the old node need not hear of it
		}
		if err := client.ConfigSet(r.t.Context(), name, settings[name]).Err(); fmt.Sprint(err) != want {
			r.t.Fatalf("CONFIG SET %s: got %v, want %s", name, err, want)
		}
	}
}

// storeRefusals has a script call each command that the node serves outside the state machine, and store
// the replies. A build that knows one more such command must not give the script another error for it.
func (r rollout) storeRefusals(n *harness.Node) {
	r.t.Helper()
	const script = `for _ = 1, 4 do
		redis.call('rpush', 'refusals', cmsgpack.pack(redis.pcall(unpack(ARGV))))
		table.insert(ARGV, '0')
	end
	return 1`
	client, ctx := n.Client(), r.t.Context()
	names, err := client.CommandList(ctx, nil).Result()
	must(r.t, err)
	for _, name := range names {
		if previousCommands.Named([]byte(name)) == nil {
			must(r.t, client.Eval(ctx, script, nil, strings.Split(name, "|")).Err())
		}
	}
}

// awaitAgreement waits for an audit in which every member agrees, whatever its build.
func (r rollout) awaitAgreement() {
	r.t.Helper()
	must(r.t, harness.Poll(func() error {
		members, err := r.Nodes[0].Members()
		if slices.ContainsFunc(members, func(m harness.Member) bool { return m.Digest != "agreed" }) {
			return fmt.Errorf("not all have agreed: %+v", members)
		}
		return err
	}))
}

// awaitStartUpValue waits until the leader's value of the new setting has reached a node that was not given it.
func (r rollout) awaitStartUpValue(n *harness.Node) {
	r.t.Helper()
	must(r.t, harness.Poll(func() error {
		if got := r.settings(n)[sharedSetting]; got != startUpValue {
			return fmt.Errorf("%s has %s %s, want %s", n.Name, sharedSetting, got, startUpValue)
		}
		return nil
	}))
}

// checkRules checks that the level decides what a script means, whatever the node's build.
func (r rollout) checkRules(n *harness.Node, clusterLevel uint32) {
	r.t.Helper()
	const script = `local n = 0 while true do if false then n = 100 end n = n + 1 if n > 2 then break end end
	redis.call('rpush', 'loops', n) return n`
	want := 3
	if clusterLevel < level.Two {
		want = 1 // the first release miscompiles it
	}
	if got, err := n.Client().Eval(r.t.Context(), script, nil).Int(); got != want {
		r.t.Fatalf("at level %d, the script gave %d (%v) on %s, want %d", clusterLevel, got, err, n.Name, want)
	}
}

// check checks that the nodes are at the level and hold the same, right data.
func (r rollout) check(want uint32) {
	t := r.t
	t.Helper()
	for _, n := range r.Nodes {
		r.load.checkTallies(t, n)
		must(t, harness.Poll(func() error {
			if got := r.level(n); got != want {
				return fmt.Errorf("%s is at level %d, want %d", n.Name, got, want)
			}
			return nil
		}))
		r.checkRules(n, want)
		// Otherwise a node that went wrong could be mended without the test knowing.
		if output := n.Output(); differenceFound.MatchString(output) {
			t.Fatalf("an audit found a difference:\n%s", output)
		}
	}
	must(t, r.WaitConverged())
}
