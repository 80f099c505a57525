package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

// openWatched opens a folder on which any fatal failure fails the test.
func openWatched(t *testing.T, d *simdisk.Disk) *Folder {
	t.Helper()
	opts := simulated(d)
	opts.Fatal = func(err error) { t.Errorf("fatal: %v", err) }
	f, err := Open(opts)
	must(t, err)
	return f
}

func namesIn(t *testing.T, dir directory) (names []string) {
	t.Helper()
	entries, err := dir.disk.ReadDir(dir.path)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestSlowSnapshotIsRefusedAfterANewerOne(t *testing.T) {
	f := openWatched(t, simdisk.New(0))
	slow, err := f.Snapshots.Create(1, 10, 1, founders, 1, nil)
	must(t, errors.Join(err, saveSnapshot(f, 20, 1, "installed")))
	if err := slow.Close(); !errors.Is(err, ErrOvertaken) {
		t.Errorf("closing it returned %v", err)
	}
	got, names := factsOf(t, f), namesIn(t, f.Snapshots.dir)
	if got.snapshot != "installed at 20" || len(names) != 1 || f.Snapshots.Failures().Count != 0 {
		t.Errorf("the folder holds %+v in %v, after %+v", got, names, f.Snapshots.Failures())
	}
}

func TestSnapshotsOfOneMillisecondReplaceEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where the clock stands still
		d := simdisk.New(0)
		for i := range 6 {
			d = d.Kill()
			f := openWatched(t, d)
			must(t, errors.Join(saveSnapshot(f, 5, 1, "early"), saveSnapshot(f, 5, 1, fmt.Sprint("late ", i))))
			if got := factsOf(t, f).snapshot; got != fmt.Sprint("late ", i, " at 5") {
				t.Fatalf("the snapshot is %q", got)
			}
		}
	})
}

func TestSnapshotThatFailsAtAnyStepIsCountedAndCanBeRetried(t *testing.T) {
	for step := 1; ; step++ {
		d := simdisk.New(0)
		f := openWatched(t, d)
		must(t, saveSnapshot(f, 1, 1, "old"))
		calls := 0
		d.SetFault(func(simdisk.Op, string) error {
			calls++
			if calls == step {
				return syscall.ENOSPC
			}
			return nil
		})
		err := saveSnapshot(f, 2, 1, "failed")
		d.SetFault(nil)
		if calls < step {
			return
		}
		// Failing to delete the old one is no failure of the new.
		if failures := f.Snapshots.Failures(); err != nil {
			kept := factsOf(t, f).snapshot
			if failures.Count != 1 || !errors.Is(failures.Last, syscall.ENOSPC) || kept != "old at 1" {
				t.Errorf("step %d: %+v, and the snapshot is %q", step, failures, kept)
			}
		}
		must(t, saveSnapshot(f, 3, 1, "retried"))
		if names := namesIn(t, f.Snapshots.dir); len(names) != 1 || f.Snapshots.Failures().Last != nil {
			t.Errorf("step %d: the retry left %v and %+v", step, names, f.Snapshots.Failures())
		}
	}
}

func TestLackOfDescriptorsAtAnyStepIsNeverFatal(t *testing.T) {
	reading := func(f *Folder) error {
		_, _, err := f.Snapshots.Open(f.Snapshots.current().meta.ID)
		return err
	}
	synctest.Test(t, func(t *testing.T) {
		for spare, exhausted := int64(0), true; exhausted; spare++ {
			d := simdisk.New(0)
			f := openWatched(t, d)
			var left atomic.Int64
			left.Store(spare)
			d.SetFault(func(op simdisk.Op, _ string) error {
				if (op == simdisk.Open || op == simdisk.Create) && left.Add(-1) < 0 {
					return syscall.EMFILE
				}
				return nil
			})
			freeing := time.AfterFunc(time.Second, func() { left.Store(1 << 30) })
			for _, step := range append(memberLife[:len(memberLife):len(memberLife)], reading) {
				if err := step(f); outOfDescriptors(err) {
					time.Sleep(2 * time.Second)
					must(t, step(f))
				} else {
					must(t, err)
				}
			}
			exhausted = !freeing.Stop() || left.Load() < 0
			got := factsOf(t, mustOpen(t, d.CutPower()))
			if got != (facts{"c", 3, "b in 3", "installed at 20", "21/3 22/3 "}) {
				t.Fatalf("with %d descriptors the folder holds %+v", spare, got)
			}
		}
	})
}

// The previous release keeps its snapshots in raft.FileSnapshotStore.
func TestSnapshotsAreThoseOfTheLibrarysStore(t *testing.T) {
	f := newFixture(t)
	f.snapshot(5, 1)
	library, err := raft.NewFileSnapshotStore(f.opts.Dir, 1, io.Discard)
	f.must(err)
	found, err := library.List()
	if err != nil || len(found) != 1 || found[0].Index != 5 || found[0].Configuration.Servers[0].ID != "a" {
		t.Fatalf("the library lists %+v, %v", found, err)
	}
	_, state, err := library.Open(found[0].ID)
	f.must(err)
	_, transport := raft.NewInmemTransport("")
	sink, err := library.Create(1, 6, 1, founders, 1, transport)
	f.must(err)
	_, err = io.Copy(sink, state)
	f.must(errors.Join(err, state.Close(), sink.Close(), f.Close()))
	f.reopen()
	if got := factsOf(t, f.Folder).snapshot; got != "state at 6" {
		t.Errorf("the snapshot is %q", got)
	}
}

func TestDamagedListOfMembersInASnapshotIsFound(t *testing.T) {
	f := newFixture(t)
	f.snapshot(5, 1)
	path := f.Snapshots.dir.sub(f.Snapshots.current().meta.ID).join(metaName)
	data, err := os.ReadFile(path)
	f.must(errors.Join(err, f.Close()))
	f.must(os.WriteFile(path, bytes.Replace(data, []byte(`"Suffrage":0`), []byte(`"Suffrage":1`), 1), 0o600))
	if _, err := Open(f.opts); err == nil || !strings.Contains(err.Error(), "meta.json: checksum mismatch") {
		t.Errorf("it opened with %v", err)
	}
}

func TestFirstAndLatestEvidenceAreKept(t *testing.T) {
	f := openWatched(t, simdisk.New(0))
	for i, index := range []uint64{9, 10, 200, 200} {
		_, err := f.KeepEvidence(index, contents(fmt.Append(nil, "state ", i)))
		must(t, err)
	}
	first, err := f.dir.readFile("diverged-9.snapshot")
	must(t, err)
	latest, err := f.dir.readFile("diverged-200.snapshot")
	must(t, err)
	if string(first) != "state 0" || string(latest) != "state 2" || !f.dir.lacks("diverged-10.snapshot") {
		t.Errorf("it kept %q and %q in %v", first, latest, namesIn(t, f.dir))
	}
}
