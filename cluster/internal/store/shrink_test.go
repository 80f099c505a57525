package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
)

const (
	burstEntries = 8
	burstBytes   = burstEntries << 20
	// firstKept and lastKept bound a log that takes a move two steps.
	firstKept, lastKept = burstEntries + 2, 5000
)

// afterBurst returns a log whose file still has the size that a burst gave it.
func afterBurst(f *fixture) *fixture {
	for i := range uint64(burstEntries) {
		f.must(f.Log.StoreLog(&raft.Log{Index: i + 1, Term: 1, Data: make([]byte, burstBytes/burstEntries)}))
	}
	f.add(burstEntries+1, lastKept, 1)
	f.compact(burstEntries)
	f.compact(firstKept - 1)
	return f
}

func (f *fixture) compact(through uint64) {
	f.t.Helper()
	f.snapshot(through, 1)
	f.must(f.Log.DeleteRange(1, through))
}

func (f *fixture) logInfo() fs.FileInfo {
	f.t.Helper()
	info, err := os.Stat(f.dir.join(logName))
	f.must(err)
	return info
}

// expectAfterCrash checks the file as the next start finds it.
func (f *fixture) expectAfterCrash(shrunk bool, last, lastTerm uint64) {
	f.t.Helper()
	f.must(f.release())
	f.reopen()
	f.expectBounds(firstKept, last)
	var entry raft.Log
	for index := uint64(firstKept); index <= last; index++ {
		f.must(f.Log.GetLog(index, &entry))
		if string(entry.Data) != fmt.Sprintf("payload-%06d", index) {
			f.t.Fatalf("entry %d holds %q", index, entry.Data)
		}
	}
	if size := f.logInfo().Size(); entry.Term != lastTerm || (size < burstBytes/2) != shrunk {
		f.t.Errorf("the last entry is of term %d, and the file has %d bytes", entry.Term, size)
	}
	if _, err := os.Stat(f.dir.join(newLogName)); !errors.Is(err, fs.ErrNotExist) {
		f.t.Errorf("the copy was left: %v", err)
	}
}

func (f *fixture) halfMove() *move {
	f.t.Helper()
	m, err := f.Log.beginMove()
	f.must(err)
	if done, err := m.step(); done || err != nil {
		f.t.Fatalf("the first step returned %v, %v", done, err)
	}
	return m
}

func TestShrinkKeepsWhatIsWrittenAndReadMeanwhile(t *testing.T) {
	f := afterBurst(overlapping(t))
	const last = lastKept + 50
	var others sync.WaitGroup
	shrinking, shrunk := context.WithCancel(t.Context())
	others.Go(func() {
		for i := uint64(lastKept + 1); i < last; i++ {
			f.add(i, i, 1)
		}
	})
	others.Go(func() {
		for shrinking.Err() == nil {
			if err := f.Log.read(firstKept, new(raft.Log)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	err := f.Log.Shrink(t.Context())
	shrunk()
	others.Wait()
	f.must(err)
	f.add(last, last, 2)
	f.must(f.Log.AwaitWritten(t.Context(), last))
	f.expectAfterCrash(true, last, 2)
}

func TestMoveTakesInEntriesAppendedBetweenItsSteps(t *testing.T) {
	f := afterBurst(newFixture(t))
	m := f.halfMove()
	f.add(lastKept+1, lastKept+5, 2)
	_, err := m.step()
	f.must(m.end(err))
	f.expectAfterCrash(true, lastKept+5, 2)
}

func TestMoveIsDroppedWhenCopiedEntriesAreReplaced(t *testing.T) {
	f := afterBurst(newFixture(t))
	m := f.halfMove()
	f.must(f.Log.DeleteRange(100, lastKept))
	f.add(100, 100, 2)
	_, err := m.step()
	f.must(m.end(err))
	f.expectAfterCrash(false, 100, 2)
}

func TestCrashDuringAMoveLosesNothing(t *testing.T) {
	f := afterBurst(newFixture(t))
	f.must(f.halfMove().to.Close())
	f.expectAfterCrash(false, lastKept, 1)
}

func TestMoveThatCannotBeWrittenLeavesTheLogInUse(t *testing.T) {
	f := afterBurst(newFixture(t))
	m := f.halfMove()
	f.must(m.to.Close())
	if _, err := m.step(); m.end(err) == nil || len(f.fatal) > 0 {
		t.Errorf("the step returned %v, with %d fatal failures", err, len(f.fatal))
	}
	f.add(lastKept+1, lastKept+1, 2)
	f.expectAfterCrash(false, lastKept+1, 2)
}

func TestFailedSwapIsFatalAndEndsTheLog(t *testing.T) {
	f := afterBurst(newFixture(t))
	m := f.halfMove()
	f.must(os.Remove(f.dir.join(newLogName)))
	if _, err := m.step(); m.end(err) == nil || len(f.fatal) != 1 {
		t.Errorf("the step returned %v, with %d fatal failures", err, len(f.fatal))
	}
	if f.Log.append([]*raft.Log{{Index: lastKept + 1, Term: 1}}) == nil {
		t.Error("the log took an entry into a file that may have lost its name")
	}
	f.expectAfterCrash(false, lastKept, 1)
}

func TestEmptyLogShrinks(t *testing.T) {
	f := afterBurst(newFixture(t))
	f.compact(lastKept)
	f.must(f.Log.Shrink(t.Context()))
	f.add(lastKept+1, lastKept+1, 1)
	f.must(f.Close())
	f.reopen()
	f.expectBounds(lastKept+1, lastKept+1)
	if size := f.logInfo().Size(); size > bloatSlack {
		t.Errorf("the file has %d bytes", size)
	}
}

func TestSteadyLoadKeepsItsFile(t *testing.T) {
	for _, size := range []int{20, 2500, 5000, 100_000} {
		f, last := newFixture(t), uint64(0)
		const cycle = 4 << 20
		f.Log.Keep(cycle / 2)
		for range 4 {
			for written := int64(0); written < cycle; {
				entries := make([]*raft.Log, 8)
				for i := range entries {
					last++
					entries[i] = &raft.Log{Index: last, Term: 1, Data: make([]byte, size)}
					written += Cost(entries[i])
				}
				f.must(f.Log.StoreLogs(entries))
			}
			f.compact(last)
			before := f.logInfo()
			f.must(f.Log.Shrink(t.Context()))
			if !os.SameFile(before, f.logInfo()) {
				t.Fatalf("with entries of %d bytes, a file of %d was replaced", size, before.Size())
			}
		}
	}
}
