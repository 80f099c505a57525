package store

import (
	"testing"

	"github.com/hashicorp/raft"
)

func overlapping(t *testing.T) *fixture {
	f := newFixture(t)
	f.must(f.Close())
	f.opts.NoSync = false
	f.reopen()
	f.must(migrate(f.Folder))
	f.Log.Overlap(func() bool { return true })
	return f
}

func TestLateWritesKeepTheirOrderAndReachTheFile(t *testing.T) {
	f := overlapping(t)
	f.add(1, 3, 1)
	f.add(4, 6, 1)
	f.must(f.Log.DeleteRange(6, 6))
	f.add(6, 7, 2)
	f.expectBounds(1, 7)
	f.must(f.Close())
	f.reopen()
	f.expectBounds(1, 7)
	var entry raft.Log
	f.must(f.Log.GetLog(6, &entry))
	if entry.Term != 2 {
		t.Errorf("entry 6 has term %d", entry.Term)
	}
}

func TestChangeOfMembersIsWrittenAtOnce(t *testing.T) {
	f := overlapping(t)
	f.must(f.Log.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration}))
	if f.Log.late.Load() != nil {
		t.Error("it was written late")
	}
}

func TestFailedLateWriteIsFatalAndEndsTheLog(t *testing.T) {
	f := overlapping(t)
	f.must(f.Log.file.Close())
	f.add(1, 1, 1)
	if f.Log.AwaitWritten(t.Context(), 1) == nil || <-f.fatal == nil {
		t.Error("the failure was not reported")
	}
	if f.Log.append([]*raft.Log{{Index: 2, Term: 1}}) == nil {
		t.Error("the log took an entry after a gap")
	}
}
