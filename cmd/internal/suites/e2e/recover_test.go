package e2e

import (
	"errors"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestRecoverFromOneSurvivor(t *testing.T) {
	lab, ctx := newLab(t), t.Context()
	c, err := lab.StartCluster(3)
	must(t, err)
	survivor, lost := c.Nodes[0], c.Nodes[1:]
	client, dir := survivor.Client(), "--dir="+survivor.Dir
	must(t, errors.Join(client.Set(ctx, "saved", "v", 0).Err(), client.Save(ctx).Err(),
		client.Set(ctx, "logged", "v", 0).Err()))
	mayflyFails(t, lab, "locked by another running node", "recover", dir, "--yes")
	mayflyFails(t, lab, "no such file", "recover", "--dir", survivor.Dir+"-absent", "--yes")
	c.Kill()

	trial := lab.Mayfly("trial", "recover", dir)
	must(t, trial.Start())
	if trial.Wait() == nil || !strings.Contains(trial.Output(), "What may be lost") ||
		!strings.Contains(trial.Output(), "nothing was changed") {
		t.Errorf("without --yes it printed %q", trial.Output())
	}
	mayfly(t, lab, "recover", dir, "--yes")
	must(t, errors.Join(survivor.Start(), survivor.WaitReady()))
	must(t, is(survivor.Client().Exists(ctx, "saved", "logged"), 2))

	// A member of the old cluster stays out until it is wiped.
	must(t, errors.Join(lost[0].Start(), lost[0].WaitOutput("belongs to another cluster"),
		survivor.WaitMembers(survivor)))
	for _, n := range lost {
		must(t, errors.Join(n.Wipe(), n.Start()))
	}
	must(t, survivor.WaitMembers(c.Nodes...))
	must(t, is(lost[1].Client().Exists(ctx, "saved", "logged"), 2))
}

func TestPowerCutsWithAnUnsyncedLog(t *testing.T) {
	lab, ctx := newFaultyLab(t), t.Context()
	c, err := lab.StartCluster(3, "--fsync", "never")
	must(t, err)
	first := c.Nodes[0]
	must(t, first.Client().Set(ctx, "key", "v", 0).Err())

	first.CutPower()
	must(t, errors.Join(c.Start(), first.WaitMembers(c.Nodes...)))
	must(t, is(first.Client().Get(ctx, "key"), "v"))

	// However often they all lose power, they form no empty cluster.
	for range 2 {
		for _, n := range c.Nodes {
			n.CutPower()
		}
		for _, n := range c.Nodes {
			must(t, errors.Join(n.Start(), n.WaitListening()))
		}
	}
	first.Kill()
	mayfly(t, lab, "recover", "--dir", first.Dir, "--yes")
	must(t, errors.Join(c.Start(), first.WaitMembers(c.Nodes...)))
	for _, n := range c.Nodes {
		must(t, is(n.Client().Get(ctx, "key"), "v"))
	}
}

func TestLoneNodeKeepsItsFolderAfterAPowerCut(t *testing.T) {
	lab, ctx := newFaultyLab(t), t.Context()
	n, err := lab.StartNode("alone", "--fsync", "never")
	must(t, err)
	awaitSegments(t, n)
	must(t, errors.Join(n.Client().Set(ctx, "early", "v", 0).Err(),
		n.Client().Set(ctx, "late", "torn by the cut", 0).Err()))
	n.CutPower()
	spoil(t, filepath.Join(n.Dir, "log/*.wal"), "torn by the cut")
	failsWith(t, n.Process, "run 'mayfly recover'")

	if out := mayfly(t, lab, "recover", "--dir", n.Dir, "--yes"); !strings.Contains(out, "may be lost") {
		t.Errorf("recover did not mention the damage:\n%s", out)
	}
	must(t, errors.Join(n.Start(), n.WaitReady(), n.WaitMembers(n)))
	must(t, is(n.Client().Get(ctx, "early"), "v"))
	must(t, isNil(n.Client().Get(ctx, "late")))
}

func TestRecoverPastAnEntryThatHangs(t *testing.T) {
	lab, ctx := newFaultyLab(t), t.Context()
	c := startPrepared(t, lab, 1, hasten(10))
	n := c.Nodes[0]
	must(t, n.Client().Set(ctx, "before", "v", 0).Err())
	conn, err := net.Dial("tcp", n.Addr)
	must(t, err)
	_, err = conn.Write([]byte("SET neighbour hunter2\r\nFAULT.HANG culprit\r\n"))
	must(t, errors.Join(err, n.WaitOutput("stuck in a log entry"), conn.Close()))
	n.Kill()
	stuck := regexp.MustCompile(`index=(\d+) commands="SET, FAULT.HANG"`).FindStringSubmatch(n.Output())
	if stuck == nil {
		t.Fatalf("the log does not name the entry:\n%s", n.Output())
	}

	// A run that ends in the entry on replay leaves word for the next, even if it can log nothing itself.
	must(t, n.Start())
	eventually(t, func() error {
		if strings.Count(n.Output(), "stuck in a log entry") < 2 {
			return errors.New("the node has not reached the entry again")
		}
		return nil
	})
	n.Kill()
	must(t, errors.Join(n.Start(), n.WaitOutput(`ended in this log entry" index=`+stuck[1])))
	n.Kill()

	mayflyFails(t, lab, "the log ends at entry", "recover", "--dir", n.Dir, "--skip-entry", "999", "--yes")
	out := mayfly(t, lab, "recover", "--dir", n.Dir, "--skip-entry", stuck[1], "--yes")
	lost := "These commands are lost:\n  db 0: SET \"neighbour\"\n  db 0: FAULT.HANG \"culprit\"\n"
	if !strings.Contains(out, lost) || strings.Contains(out+n.Output(), "hunter2") {
		t.Errorf("recover printed:\n%s", out)
	}
	must(t, errors.Join(n.Start(), n.WaitReady()))
	must(t, is(n.Client().Get(ctx, "before"), "v"))
	must(t, isNil(n.Client().Get(ctx, "neighbour")))
}
