package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
)

type fixture struct {
	*Folder
	t      *testing.T
	opts   Options
	kernel string
	fatal  chan error
}

// rebooting is the real disk of a machine whose boot ID a test sets.
type rebooting struct {
	disk.OS
	boot *string
}

func (d rebooting) BootID() (string, error) { return *d.boot, nil }

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, kernel: "first", fatal: make(chan error, 8)}
	f.opts = Options{
		Dir: t.TempDir(), NoSync: true, Logger: slog.New(slog.DiscardHandler), HangAfter: time.Minute,
		Disk:  rebooting{boot: &f.kernel},
		Fatal: func(err error) { f.fatal <- err },
	}
	f.reopen()
	t.Cleanup(func() { _ = f.release() }) // it may be closed already
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) reopen() {
	f.t.Helper()
	folder, err := Open(f.opts)
	f.must(err)
	f.Folder = folder
}

// join makes the node a member, in term 1.
func (f *fixture) join() {
	f.t.Helper()
	f.Update(func(id *Identity) bool { id.Cluster = "c"; return true })
	f.must(f.Votes.raiseTerm(1))
}

func (f *fixture) add(from, to, term uint64) {
	f.t.Helper()
	var entries []*raft.Log
	for i := from; i <= to; i++ {
		entries = append(entries, &raft.Log{Index: i, Term: term, Data: fmt.Appendf(nil, "payload-%06d", i)})
	}
	f.must(f.Log.StoreLogs(entries))
}

func (f *fixture) snapshot(index, term uint64) {
	f.t.Helper()
	f.must(saveSnapshot(f.Folder, index, term, "state"))
}

func (f *fixture) expectBounds(first, last uint64) {
	f.t.Helper()
	if gotFirst, gotLast := f.Log.bounds(); gotFirst != first || gotLast != last {
		f.t.Fatalf("the log holds %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
}

func TestPowerCutSetsAsideOnlyAnUnsyncedFolder(t *testing.T) {
	for name, tc := range map[string]struct{ noSync, clean, reboot, lost bool }{
		"process crash":       {noSync: true},
		"clean stop, reboot":  {noSync: true, clean: true, reboot: true},
		"power cut, synced":   {reboot: true},
		"power cut, unsynced": {noSync: true, reboot: true, lost: true},
	} {
		f := newFixture(t)
		f.must(f.release())
		f.opts.NoSync = tc.noSync
		f.reopen()
		f.join()
		f.add(1, 3, 1)
		before := f.Identity()
		if tc.clean {
			f.must(f.Close())
		} else {
			f.must(f.release())
		}
		if tc.reboot {
			f.kernel = "second"
		}
		f.reopen()
		aside, _ := filepath.Glob(f.dir.join("set-aside-*/" + boltLogName))
		id := f.Identity()
		kept := id.ID == before.ID && id.Boot == before.Boot+1 && id.Cluster == "c" &&
			f.Log.last() == 3 && len(aside) == 0
		lost := id.ID != before.ID && id.SetAside != "" && id.Cluster == "" && f.Log.last() == 0 && len(aside) == 1
		if tc.lost != lost || tc.lost == kept {
			t.Errorf("%s: %+v with %d entries, set aside %v", name, id, f.Log.last(), aside)
		}
	}
}

func TestDamageIsNamedAtOpen(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
	}
	scribble := func(data []byte) []byte {
		for i := 2 * os.Getpagesize(); i < len(data); i++ {
			data[i] = byte(i * 7)
		}
		return data
	}
	for i, tc := range []struct {
		file, want string
		change     func([]byte) []byte // nil removes the file
	}{
		{identityName, "node.json is damaged", nil},
		{identityName, "node.json is damaged", func(data []byte) []byte { return data[:20] }},
		{identityName, "checksum mismatch", replace(`"boot":1`, `"boot":0`)},
		{identityName, "folder format 3 is unknown", replace(`"version":1`, `"version":3`)},
		{boltLogName, "log.db is damaged", nil},
		{boltLogName, "log.db is damaged", func([]byte) []byte { return nil }},
		{boltLogName, "log.db is damaged", func([]byte) []byte { return []byte("not a database") }},
		{boltLogName, "log.db is damaged", func(data []byte) []byte { return data[:4*os.Getpagesize()] }},
		{boltLogName, "log.db is damaged", scribble},
		{boltLogName, "entry 700: checksum mismatch", replace("payload-000700", "payload-000007")},
		{voteName, "vote.db is damaged", nil},
		{voteName, "vote.db is damaged", scribble},
	} {
		f := newFixture(t)
		f.join()
		f.add(1, 1000, 1)
		f.must(f.Close())
		data, err := os.ReadFile(f.dir.join(tc.file))
		f.must(err)
		f.must(os.Remove(f.dir.join(tc.file)))
		if tc.change != nil {
			f.must(os.WriteFile(f.dir.join(tc.file), tc.change(data), 0o600))
		}
		_, err = Open(f.opts)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("case %d: got %v, want one line with %q", i, err, tc.want)
		}
	}
}

func TestCompactionKeepsATailByBytesAndNeedsItsSnapshot(t *testing.T) {
	f := newFixture(t)
	f.add(1, 3000, 1)
	f.snapshot(2990, 1)
	f.Log.Keep(100*f.Log.costs[0], 8)
	f.must(f.Log.DeleteRange(1, 2990))
	f.expectBounds(2901, 3000)
	if err := f.Log.GetLog(2900, new(raft.Log)); err != raft.ErrLogNotFound {
		t.Errorf("a compacted entry returned %v", err)
	}
	unfinished := f.dir.join(snapshotsName + "/1-5-5.tmp")
	f.must(os.Mkdir(unfinished, 0o700))
	f.must(f.Close())
	f.reopen()
	f.expectBounds(2901, 3000)
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("an unfinished snapshot was left")
	}
	f.must(f.Close())
	f.must(os.RemoveAll(f.dir.join(snapshotsName)))
	if _, err := Open(f.opts); err == nil || !strings.Contains(err.Error(), "no snapshot covers") {
		t.Errorf("a log without its snapshot opened with %v", err)
	}
}

func TestConflictingEntriesAreReplaced(t *testing.T) {
	f := newFixture(t)
	f.add(1, 10, 1)
	f.must(f.Log.DeleteRange(6, 10))
	f.add(6, 7, 2)
	f.expectBounds(1, 7)
	var entry raft.Log
	f.must(f.Log.GetLog(6, &entry))
	if entry.Term != 2 {
		t.Errorf("entry 6 is of term %d", entry.Term)
	}
	f.must(f.Log.Reconcile(SnapshotInfo{Index: 6, Term: 2}))
	f.expectBounds(1, 7)
	f.must(f.Log.Reconcile(SnapshotInfo{Index: 6, Term: 3}))
	f.expectBounds(7, 7)
	f.add(50, 51, 3)
	f.expectBounds(50, 51)
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	f := newFixture(t)
	for i := range uint64(12) {
		f.must(f.Log.StoreLog(&raft.Log{Index: i + 1, Term: 1, Data: make([]byte, 1<<20)}))
	}
	var entry raft.Log
	f.must(f.Log.GetLog(1, &entry))
	if len(entry.Data) != 1<<20 || f.Log.cached > cacheBytes {
		t.Errorf("read %d bytes with %d cached", len(entry.Data), f.Log.cached)
	}
}

func TestFailedWriteIsFatalAndNeverReturns(t *testing.T) {
	f := newFixture(t)
	f.must(f.release())
	for name, write := range map[string]func() error{
		logName:  func() error { return f.Log.StoreLog(&raft.Log{Index: 1}) },
		voteName: func() error { return f.Votes.SetUint64([]byte(termKey), 1) },
	} {
		var caller sync.WaitGroup
		caller.Go(func() { t.Errorf("a failed write to %s returned %v", name, write()) })
		caller.Wait()
		if err := <-f.fatal; !strings.Contains(err.Error(), name) {
			t.Errorf("the failure was %v", err)
		}
	}
}

func TestHungWriteIsFatal(t *testing.T) {
	f := newFixture(t)
	f.Folder.opts.HangAfter = time.Millisecond
	var failure error
	_ = f.write(logName, func() error { failure = <-f.fatal; return errors.New("gave up") })
	if !strings.Contains(failure.Error(), "has hung") {
		t.Errorf("the failure was %v", failure)
	}
}
