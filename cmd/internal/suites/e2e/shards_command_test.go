package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/shard"
)

// operator runs commands against one node of a sharded cluster.
type operator struct {
	*harness.Sharded
	t   *testing.T
	lab *harness.Lab
	at  *harness.Node
}

// newOperator starts main, b and c, of one node each. Main has every slot, and 1,000 keys.
func newOperator(t *testing.T) operator {
	lab := newLab(t)
	s, err := lab.StartShards(1, []string{"b", "c"}, "--request-timeout", "30000")
	must(t, err)
	var pairs []any
	for i := range 1000 {
		pairs = append(pairs, fmt.Sprint("key", i), i)
	}
	must(t, s.Main.Nodes[0].Client().MSet(t.Context(), pairs...).Err())
	return operator{s, t, lab, s.Main.Nodes[0]}
}

// start gives each run a name, and so an output, of its own.
func (o operator) start(line string) *harness.Process {
	p := o.lab.Mayfly("operator-"+rand.Text()[:6], append(strings.Fields(line), "--addr", o.at.Addr)...)
	must(o.t, p.Start())
	return p
}

// run requires that the command succeeds or fails, and that its output matches each pattern.
func (o operator) run(line string, succeeds bool, patterns ...string) string {
	o.t.Helper()
	p := o.start(line)
	if err := p.Wait(); (err == nil) != succeeds {
		o.t.Fatalf("mayfly %s: %v\n%s", line, err, p.Output())
	}
	requireMatches(o.t, p.Output(), patterns...)
	return p.Output()
}

func requireMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Fatalf("want %s in:\n%s", pattern, text)
		}
	}
}

// guideCommands returns the lines of docs/how-to/shard.md that run "mayfly shards".
func guideCommands(t *testing.T) (lines []string) {
	page, err := os.ReadFile("../../../../docs/how-to/shard.md")
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^(?:\$ )?mayfly (shards.*)$`).FindAllSubmatch(page, -1) {
		lines = append(lines, string(match[1]))
	}
	return lines
}

func TestShardsCommandAsTheGuideHasIt(t *testing.T) {
	o := newOperator(t)
	ctx, c := t.Context(), o.at.Client()
	must(t, c.Rename(ctx, "key1", "key2").Err())
	must(t, o.at.WaitInfo("cross_slot_commands", "1"))
	o.run("shards", true, `^SHARD +STATE +SLOTS +KEYS`,
		`^main +up +16384 +999 .* n1 +1 of 1 +0-16383$`, `^b +up +0 +0 `)

	shown := map[string][]string{
		"shards rebalance --dry-run": {"1 so far", `^5461 slots from main to b: \d+-\d+$`},
		"shards rebalance":           {"1 so far", `^\[#+\] 1092\d of 1092\d slots$`, `^c +up +546\d +3\d\d `},
		"shards drain c":             {`^c +up +0 +0 `, `^b +up +8192 `},
		"shards forget c":            {`RANGES\nb .*\nmain .*\n\z`},
	}
	for _, line := range guideCommands(t) {
		if patterns, known := shown[line]; known {
			before := o.run("shards", true)
			o.run(line, true, patterns...)
			if strings.HasSuffix(line, "--dry-run") && o.run("shards", true) != before {
				t.Error("the dry run has changed something")
			}
			must(t, is(c.DBSize(ctx), 999))
			delete(shown, line)
		} else if line != "shards forget c --lose-keys" {
			t.Errorf("no test runs the guide's %q", line)
		}
	}
	if len(shown) > 0 {
		t.Errorf("the guide no longer has %v", shown)
	}
	o.run("shards rebalance --dry-run", true, "^No slot needs to move")
	o.run("shards drain nowhere", false, `no shard is named "nowhere": the shards are main, b`)
	o.run("shards forget b", false, "run 'mayfly shards drain b' first")
	o.run("shards forget main", false, "main cannot be forgotten")
	o.run("shards drain", false, "drain needs the name of a shard")
}

func TestMovesGoOnWhenTheCommandIsKilled(t *testing.T) {
	o := newOperator(t)
	// The plan cannot end while one of its shards is down.
	o.Shards["c"].Kill()
	p := o.start("shards rebalance")
	must(t, p.WaitOutput("waiting for c"))
	p.Kill()
	o.run("shards", true, `^c +down +0 +- `, `^Moving [\d-]+ from main to c\. \d+ slots are still to move`)
	p = o.start("shards rebalance")
	must(t, errors.Join(p.WaitOutput("being moved already"), p.Signal(syscall.SIGINT)))
	must(t, p.WaitOutput("stopped waiting; the moves go on"))

	must(t, errors.Join(o.Start(), o.WaitMoved()))
	var overview shard.Overview
	must(t, json.Unmarshal([]byte(o.run("shards --json", true)), &overview))
	for _, s := range overview.Shards {
		if n := s.Slots.Len(); n != 5461 && n != 5462 {
			t.Errorf("%s has %d slots", s.Name, n)
		}
	}
	must(t, is(o.at.Client().DBSize(t.Context()), 1000))
}

func TestALostShardIsShownAndCanBeGivenUp(t *testing.T) {
	o := newOperator(t)
	must(t, o.Order("REBALANCE"))
	b := o.Shards["b"].Nodes[0]
	o.run("status", true, `^Shard main: Cluster \w+, term \d+, leader n1$`, `^n1 +\w+ +leader +serving`,
		`^Shard b: leader b1$`, `^b1 +\w+ +leader +alive +`+b.Addr, `^Shard c: leader c1$`)
	o.run("status --json", true, `^  "leader": "n1"`, `^  "shard": "main"`, `"name": "c1"`)
	o.run("remove b1", false, `"b1" is a member of the shard b: .* --addr `+b.Addr)
	o.run("transfer --to b1", false, `"b1" is a member of the shard b`)
	o.run("remove nobody", false, "no member has the name")

	must(t, is(b.Client().Exists(t.Context(), "key1", "key2", "key3", "key4"), 4))
	must(t, errors.Join(b.WaitInfo("db0", "keys=1000,expires=0,avg_ttl=0"), b.WaitInfo("shard_name", "b")))
	metrics, err := b.Get("/metrics")
	must(t, err)
	requireMatches(t, metrics, `^mayfly_raft_is_leader{shard="b"} 1$`, `^mayfly_shard_up{name="c",shard="b"} 1$`,
		`^mayfly_shard_slots{name="b",shard="b"} 546\d$`, `^mayfly_routed_commands_total{shard="b"} [1-9]`)

	overview, err := b.Overview()
	must(t, err)
	o.Shards["c"].Kill()
	o.run("status", true, `^Shard c: down`, `^c1 .* unreachable`)
	eventually(t, func() error {
		if metrics, err := o.at.Get("/metrics"); !strings.Contains(metrics, `mayfly_shard_up{name="c"} 0`) {
			return errors.Join(err, errors.New("c is still up"))
		}
		return nil
	})
	o.run("shards forget c", false, "whose keys would be lost")
	o.run("shards forget c --lose-keys", true, `RANGES\nb +up +8192 .*\nmain +up +8192 .*\n\z`)
	must(t, is(b.Client().DBSize(t.Context()), int64(overview.Shards[0].Keys+overview.Shards[2].Keys)))
}

func TestDevWithThreeShards(t *testing.T) {
	const nodes = 9
	d := dev{tmp: t.TempDir(), lab: newLab(t)}
	args := []string{"dev", "--shards", "3", "--dir", t.TempDir()}
	for _, flag := range []string{"--peer-port", "--http-port", "--sentinel-port", "--cluster-port", "--port"} {
		var err error
		d.port, err = d.lab.Ports(nodes)
		must(t, err)
		args = append(args, flag, strconv.Itoa(d.port))
	}
	d.Process = d.lab.Mayfly("dev", args...)
	for run := range 2 {
		d.start(t)
		for i := range nodes {
			must(t, is(d.client(i).Incr(t.Context(), "n"), int64(run*nodes+i+1)))
		}
		harness.MustExit(t, binary, []string{"shards", "--addr", harness.Loopback(d.port + nodes - 1)}, 0,
			"\nb      up     5461 ", "\nc      up     5461 ", "\nmain   up     5462 ", "3 of 3")
		must(t, d.Terminate())
	}
}
