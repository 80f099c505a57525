package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/simdisk"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// onSimulatedDisk gives each node a disk of its own, with a synced log.
func onSimulatedDisk(cfg *Config) { cfg.Disk, cfg.Dir, cfg.NoSync = simdisk.New(0), "/data", false }

func (n *testNode) disk() *simdisk.Disk { return n.conf.Disk.(*simdisk.Disk) }

func (n *testNode) awaitMigration() {
	eventually(n.t, "the log is in segments", func() bool {
		_, err := n.disk().Stat("/data/log.db")
		return errors.Is(err, os.ErrNotExist)
	})
}

// cutLogAt makes the segment that holds a text end before it.
func (n *testNode) cutLogAt(text string) {
	names, err := n.disk().ReadDir("/data/log")
	for _, name := range names {
		path := "/data/log/" + name.Name()
		file, _ := n.disk().Open(path)
		data, _ := io.ReadAll(file)
		if before, _, found := bytes.Cut(data, []byte(text)); found {
			file, _ = n.disk().Create(path)
			_, _ = file.Write(before) // a disk in memory with no fault does not fail
			return
		}
	}
	n.t.Fatalf("no segment holds %q: %v", text, err)
}

func TestCrashAtAnyStepOfTheFirstBootstrap(t *testing.T) {
	t.Parallel()
	for step, finished := int64(0), false; !finished && !t.Failed(); step++ {
		for _, crash := range []func(*simdisk.Disk) *simdisk.Disk{(*simdisk.Disk).Kill, (*simdisk.Disk).CutPower} {
			n := newNode(t, fmt.Sprint("step-", step), onSimulatedDisk)
			n.conf.Disk = simdisk.New(uint64(step))
			var calls atomic.Int64
			n.disk().SetFault(func(simdisk.Op, string) error {
				if calls.Add(1) > step {
					return simdisk.ErrCrashed
				}
				return nil
			})
			if n.tryStart() == nil {
				select {
				case failure := <-n.Failed():
					t.Log(failure)
				case <-n.CaughtUp():
					finished = true
				}
				_ = n.Close() // it may have no disk left to close
				n.Cluster = nil
			}
			n.conf.Disk = crash(n.disk())
			n.start().ready().write("k")
			n.stop()
		}
	}
}

func TestSlowSnapshotDoesNotUndoAnInstalledOne(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, onSimulatedDisk, func(cfg *Config) { cfg.SnapshotBytes = 64 << 10 })
	leader, followers := roles(t, nodes)
	n := followers[0]
	n.awaitMigration()
	n.write("k")
	// The node's own snapshot hangs at its first write. So does its log, while the others leave it far behind.
	saving, saved, logged := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var first, logHangs atomic.Bool
	n.disk().SetFault(func(op simdisk.Op, path string) error {
		switch {
		case op != simdisk.Write:
		case filepath.Ext(path) == ".wal":
			logHangs.Store(true)
			<-logged
		case filepath.Base(path) == "state.bin" && !first.Swap(true):
			close(saving)
			<-saved
		}
		return nil
	})
	var slow sync.WaitGroup
	slow.Go(func() {
		if err := n.SnapshotNow(); err != nil {
			t.Error(err)
		}
	})
	<-saving
	leader.write("k")
	eventually(t, "the node's log hangs", logHangs.Load)
	for range 12 {
		leader.write("large " + strings.Repeat("x", 128<<10))
	}
	if err := leader.SnapshotNow(); err != nil {
		t.Error(err)
	}
	close(logged)
	eventually(t, "the leader's snapshot is installed", func() bool { return n.Status().SnapshotIndex > 0 })
	n.read()
	installed := n.Status().SnapshotIndex
	close(saved)
	slow.Wait()
	_, restores := n.sm.stats()
	leader.write("after")
	requireSameState(t, nodes...)
	if _, now := n.sm.stats(); now != restores || n.Status().SnapshotIndex < installed || n.Status().SnapshotFailing {
		t.Errorf("the node was sent %d more snapshots, and has the status %+v", now-restores, n.Status())
	}
}

func TestMemberThatLosesPowerWhileInstallingASnapshotCatchesUpPromptly(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		nodes := startCluster(t, 3, network.attach, onSimulatedDisk, func(cfg *Config) { cfg.SnapshotBytes = 64 << 10 })
		leader, followers := roles(t, nodes)
		n := followers[0]
		n.awaitMigration()
		n.crash()
		for range 12 {
			leader.write("large " + strings.Repeat("x", 128<<10))
		}
		if err := leader.SnapshotNow(); err != nil {
			t.Fatal(err)
		}
		// By this write the leader has sent all, and only waits.
		installing, cut := make(chan struct{}), make(chan struct{})
		var first atomic.Bool
		n.disk().SetFault(func(op simdisk.Op, path string) error {
			if op == simdisk.Write && filepath.Base(path) == "state.bin" && !first.Swap(true) {
				close(installing)
				<-cut
			}
			return nil
		})
		joining(leader)(&n.conf)
		n.start()
		<-installing
		network.cutPower(n)
		close(cut)
		n.stop()
		began := time.Now()
		n.start().ready()
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("the node has caught up after %v", took)
		}
		requireSameState(t, nodes...)
	})
}

func TestSnapshotThatFailsIsRetriedWhileTheNodeServes(t *testing.T) {
	t.Parallel()
	n := newNode(t, "n", onSimulatedDisk).start().ready()
	n.awaitMigration()
	n.disk().SetFault(func(op simdisk.Op, _ string) error {
		if op == simdisk.Open || op == simdisk.Create {
			return syscall.EMFILE
		}
		return nil
	})
	if err := n.SnapshotNow(); err == nil || !strings.Contains(err.Error(), "too many open files") {
		t.Errorf("the snapshot returned %v", err)
	}
	if status := n.Status(); n.write("k") != 1 || status.SnapshotFailures == 0 || !status.SnapshotFailing {
		t.Errorf("the status is %+v", status)
	}
	n.disk().SetFault(nil)
	eventually(t, "a retry succeeds", func() bool { s := n.Status(); return s.SnapshotIndex > 0 && !s.SnapshotFailing })
}

func TestMemberThatMayHaveLostAnEntryDoesNotVoteItAway(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, onSimulatedDisk)
	leader, followers := roles(t, nodes)
	damaged, stale := followers[0], followers[1]
	damaged.awaitMigration()
	stale.crash()
	leader.write("acknowledged")
	leader.crash()
	damaged.crash()
	damaged.cutLogAt("acknowledged")
	voter := damaged.Origin().ID
	joining(stale.start())(&damaged.conf)
	if damaged.start().Origin().ID == voter {
		t.Fatal("the node has kept its vote, which would elect a leader that lacks the entry")
	}
	joining(stale)(&leader.conf)
	leader.start()
	if got := damaged.ready().read().Counts; got["acknowledged"] != 1 {
		t.Errorf("the node has healed to %v", got)
	}
	awaitVoters(t, leader, nodes...)
}

func TestRecoveryLeavesOutAnEntryThatCannotBeApplied(t *testing.T) {
	t.Parallel()
	for name, poison := range map[string]string{
		"error": "poison", "panic": "panic", "in pieces": "poison " + strings.Repeat("x", 3<<20),
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "n", func(cfg *Config) {
				cfg.Describe = func(payloads [][]byte) string { return fmt.Sprintf("%.5s", payloads[0]) }
			}).start().ready()
			n.write("before")
			if err := n.Propose(&Proposal{Payload: []byte(poison)}, soon()); !errors.Is(err, ErrUnknownOutcome) {
				t.Fatalf("the write returned %v", err)
			}
			n.stop()
			named := regexp.MustCompile(`cannot be applied" index=(\d+) commands=` + poison[:5])
			found := named.FindStringSubmatch(n.logs.String())
			if found == nil {
				t.Fatal("the log does not name the entry")
			}
			index, _ := strconv.ParseUint(found[1], 10, 64)
			n.appendRetryAndSuccessor(index)

			s, err := Recovery{Dir: n.conf.Dir, Skip: []uint64{index}}.Run()
			if err != nil || len(s.Skipped) != 1 || !bytes.Equal(s.Skipped[0].Payloads[0], []byte(poison)) {
				t.Fatalf("the recovery returned %d skipped entries and %v", len(s.Skipped), err)
			}
			if got := n.start().ready().read().Counts; !maps.Equal(got, map[string]int{"before": 1, "after": 1}) {
				t.Errorf("the state is %v", got)
			}
		})
	}
}

// withFolder lends out the folder of a stopped node.
func (n *testNode) withFolder(use func(*store.Folder) error) {
	n.t.Helper()
	folder, err := store.Open(store.Options{
		Disk: n.conf.Disk, Dir: n.conf.Dir, Logger: n.conf.Logger, HangAfter: time.Minute,
		Fatal: func(err error) { n.t.Error(err) },
	})
	if err == nil {
		err = errors.Join(use(folder), folder.Close())
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

// appendRetryAndSuccessor adds to a stopped node's log what an origin may send after its last entry: that entry once
// more, and its next.
func (n *testNode) appendRetryAndSuccessor(index uint64) {
	n.withFolder(func(folder *store.Folder) error {
		var retry raft.Log
		var e format.Entry
		if err := errors.Join(folder.Log.GetLog(index, &retry), e.Decode(retry.Data)); err != nil {
			return err
		}
		last, _ := folder.Log.LastIndex()
		retry.Index = last + 1
		e.Kind, e.Seq, e.Offset, e.Total, e.Parts = format.Batch, e.Seq+1, 0, 0, [][]byte{[]byte("after")}
		next := raft.Log{Index: last + 2, Term: retry.Term, Data: e.Encode()}
		format.Seal(next.Data, e.Term, e.Stamp, e.Seed)
		return folder.Log.StoreLogs([]*raft.Log{&retry, &next})
	})
}

func TestNodeThatDiffersPassesOnItsLogAndNeverOpensATerm(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	differing, followers := roles(t, nodes)
	lost, stale := followers[0], followers[1]
	stale.crash()
	differing.write("k")
	lost.crash()
	differing.crash()
	differing.withFolder(func(folder *store.Folder) error {
		folder.Update(func(id *store.Identity) bool { id.Diverged = true; return true })
		return nil
	})
	differing.conf.Opening = func() []byte {
		t.Error("the node that differs opened a term")
		return nil
	}
	// Only the node that differs can win an election, since its log is the longer.
	joining(differing.start())(&stale.conf)
	if got := stale.start().ready().read().Counts; got["k"] != 1 || stale.Status().State != "leader" {
		t.Errorf("the other node is a %s with %v", stale.Status().State, got)
	}
}

func TestStateThatDifferedIsKept(t *testing.T) {
	t.Parallel()
	_, followers := roles(t, startCluster(t, 3, auditing))
	n := followers[0]
	n.corrupt()
	eventually(t, "the node has reloaded", func() bool { return strings.Contains(n.logs.String(), "state reloaded") })
	kept, _ := filepath.Glob(filepath.Join(n.conf.Dir, "diverged-*.snapshot"))
	if len(kept) == 0 {
		t.Fatal("no file was kept")
	}
	data, err := os.ReadFile(kept[0])
	if err != nil || format.CheckSnapshot(bytes.NewReader(data)) != nil || !bytes.Contains(data, []byte("stray")) {
		t.Errorf("the file holds %q (%v)", data, err)
	}
}
