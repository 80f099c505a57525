package store

import (
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

// boltLife leaves a Bolt log of nine entries, which take three segments.
func boltLife(d *simdisk.Disk) {
	live(simulated(d), []func(*Folder) error{joinCluster, raising(3), appending(1, 9, 2, minSegmentBytes/3)}, new(int))
}

// migrateAround copies three entries, makes a change, and copies the rest.
func migrateAround(change func(*Folder) error) func(*Folder) error {
	return func(f *Folder) error {
		m, err := f.Log.beginMigration()
		if err != nil {
			return err
		}
		m.stepBytes = minSegmentBytes
		done, err := m.step()
		if done {
			return errors.New("the migration took one step")
		}
		if err == nil {
			err = change(f)
		}
		for !done && err == nil {
			done, err = m.step()
		}
		if err != nil {
			return m.abandon(err)
		}
		return nil
	}
}

func unchanged(*Folder) error { return nil }

func compacting(through uint64) func(*Folder) error {
	return func(f *Folder) error {
		return errors.Join(saveSnapshot(f, through, 2, "state"), f.Log.DeleteRange(1, through))
	}
}

func TestMigrationSurvivesACrashAtAnyStep(t *testing.T) {
	const before = "1/2 2/2 3/2 4/2 5/2 6/2 7/2 8/2 9/2 "
	var done int
	work := func(d *simdisk.Disk) {
		live(simulated(d), []func(*Folder) error{migrateAround(unchanged), appending(10, 10, 3, 10)}, &done)
	}
	atEveryCrash(t, boltLife, work, func(t *testing.T, d *simdisk.Disk) {
		f := mustOpen(t, d)
		got := factsOf(t, f)
		if got.log != before+"10/3 " && (got.log != before || done == 2) {
			t.Fatalf("after %d steps the folder holds %+v", done, got)
		}
		if f.dir.hasBoltLog() != f.dir.lacks(logName) || !f.dir.hasBoltLog() && !f.Identity().LevelTwo {
			t.Errorf("the folder has two logs, or segments that the previous release is not warned of")
		}
		must(t, migrate(f))
		f = mustOpen(t, d.CutPower())
		if again := factsOf(t, f); again != got || f.dir.hasBoltLog() {
			t.Errorf("a second migration turned %+v into %+v", got, again)
		}
	})
}

func TestMigrationFollowsTheLog(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Folder) error
		first  uint64
		log    string
	}{
		"append": {appending(10, 10, 3, 10), 1, "1/2 2/2 3/2 4/2 5/2 6/2 7/2 8/2 9/2 10/3 "},
		"replacement of copied entries": {func(f *Folder) error {
			return errors.Join(f.Log.DeleteRange(2, 9), appending(2, 5, 3, 10)(f))
		}, 1, "1/2 2/3 3/3 4/3 5/3 "},
		"compaction within the copy": {compacting(2), 3, "3/2 4/2 5/2 6/2 7/2 8/2 9/2 "},
		"compaction of all the copy": {compacting(3), 4, "4/2 5/2 6/2 7/2 8/2 9/2 "},
		"compaction past the copy":   {compacting(7), 8, "8/2 9/2 "},
		"compaction of everything":   {compacting(9), 0, ""},
	} {
		d := simdisk.New(0)
		boltLife(d)
		d = d.Kill()
		must(t, migrateAround(tc.change)(mustOpen(t, d)))
		f := mustOpen(t, d.CutPower())
		first, _ := f.Log.bounds()
		if got := factsOf(t, f).log; got != tc.log || first != tc.first || f.dir.hasBoltLog() {
			t.Errorf("%s: the log starts at %d, and holds %q", name, first, got)
		}
	}
}

func TestMigrationKeepsWhatIsWrittenAndReadMeanwhile(t *testing.T) {
	f := newFixture(t)
	f.add(1, 500, 1)
	var others sync.WaitGroup
	others.Go(func() {
		for index := uint64(501); index <= 600; index++ {
			f.add(index, index, 1)
		}
	})
	others.Go(func() {
		for index := uint64(1); index <= 500; index++ {
			if err := f.Log.read(index, new(raft.Log)); err != nil {
				t.Error(err)
			}
		}
	})
	err := migrate(f.Folder)
	others.Wait()
	f.must(errors.Join(err, f.release()))
	f.reopen()
	f.expectBounds(1, 600)
}

func TestMigrationOnAFullDiskLeavesTheLogInUse(t *testing.T) {
	d := simdisk.New(0)
	boltLife(d)
	d = d.Kill()
	opts := simulated(d)
	opts.Fatal = func(err error) { t.Error(err) }
	f, err := Open(opts)
	must(t, err)
	d.SetFault(func(op simdisk.Op, path string) error {
		if op == simdisk.Write && strings.HasSuffix(path, ".wal") {
			return syscall.ENOSPC
		}
		return nil
	})
	if err := migrate(f); !errors.Is(err, syscall.ENOSPC) || !f.dir.lacks(logName) {
		t.Errorf("the migration returned %v, or left its copy", err)
	}
	must(t, appending(10, 10, 3, 10)(f))
	d.SetFault(nil)
	must(t, migrate(f))
	if last := mustOpen(t, d.CutPower()).Log.last(); last != 10 {
		t.Errorf("the log ends at %d", last)
	}
}

func TestUnfinishedCopyNeverPassesForTheLog(t *testing.T) {
	d := simdisk.New(0)
	boltLife(d)
	d = d.Kill()
	m, err := mustOpen(t, d).Log.beginMigration()
	must(t, err)
	m.stepBytes = 1
	_, err = m.step()
	must(t, errors.Join(err, d.RemoveAll(simulatedDir+"/"+boltLogName)))
	if _, err := Open(simulated(d.Kill())); err == nil || !strings.Contains(err.Error(), "unfinished copy") {
		t.Errorf("it opened with %v", err)
	}
}
