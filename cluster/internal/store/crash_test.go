package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

// simulatedDir is deep, so that the node has to make its ancestors too.
const simulatedDir = "/var/lib/mayfly"

func simulated(d *simdisk.Disk) Options {
	return Options{
		Disk: d, Dir: simulatedDir, Logger: slog.New(slog.DiscardHandler), HangAfter: time.Minute,
		Fatal: func(error) {},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, d *simdisk.Disk) *Folder {
	t.Helper()
	f, err := Open(simulated(d))
	must(t, err)
	return f
}

func saveSnapshot(f *Folder, index, term uint64, state string) error {
	sink, err := f.Snapshots.Create(1, index, term, founders, 1, nil)
	if err != nil {
		return err
	}
	w, err := format.NewSnapshotWriter(sink)
	_, written := io.WriteString(w, state)
	if err := errors.Join(err, written, w.Close()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func castVote(f *Folder, term uint64, candidate string) error {
	return errors.Join(f.Votes.SetUint64([]byte(voteTermKey), term),
		f.Votes.Set([]byte(candidateKey), []byte(candidate)))
}

var founders = raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}

// facts are what a folder holds, as Raft sees it.
type facts struct {
	cluster        string
	term           uint64
	vote, snapshot string
	// log has the index and term of each entry after the snapshot.
	log string
}

func factsOf(t *testing.T, f *Folder) facts {
	t.Helper()
	term, _ := f.Votes.GetUint64([]byte(termKey))
	voteTerm, _ := f.Votes.GetUint64([]byte(voteTermKey))
	candidate, _ := f.Votes.Get([]byte(candidateKey))
	got := facts{cluster: f.Identity().Cluster, term: term, vote: fmt.Sprintf("%s in %d", candidate, voteTerm)}
	found, err := f.Snapshots.List()
	must(t, err)
	for _, meta := range found {
		_, file, err := f.Snapshots.Open(meta.ID)
		must(t, err)
		r, err := format.NewSnapshotReader(file)
		must(t, err)
		state, err := io.ReadAll(r)
		must(t, errors.Join(err, file.Close()))
		got.snapshot = fmt.Sprintf("%s at %d", state, meta.Index)
	}
	for index := f.Snapshots.Latest().Index + 1; index <= f.Log.last(); index++ {
		var entry raft.Log
		must(t, f.Log.read(index, &entry))
		got.log += fmt.Sprintf("%d/%d ", entry.Index, entry.Term)
	}
	return got
}

// atEveryCrash runs work again and again, and stops it at each call of the disk in turn: by a kill, and by power cuts
// with several seeds. check gets the disk of the next run.
func atEveryCrash(t *testing.T, prepare, work func(*simdisk.Disk), check func(*testing.T, *simdisk.Disk)) {
	const powerCuts = 5
	for step, finished := 0, false; !finished; step++ {
		for seed := range uint64(1 + powerCuts) {
			d := simdisk.New(seed)
			prepare(d)
			d = d.Kill()
			calls, at := 0, "the end"
			d.SetFault(func(op simdisk.Op, path string) error {
				calls++
				if calls == step+1 {
					at = fmt.Sprint(op, " ", path)
				}
				if calls > step {
					return simdisk.ErrCrashed
				}
				return nil
			})
			var running sync.WaitGroup // a store that fails ends its caller
			running.Go(func() { work(d) })
			running.Wait()
			finished = calls <= step
			crash := d.CutPower
			if seed == 0 {
				crash = d.Kill
			}
			if !t.Run(fmt.Sprintf("%d %s seed %d", step, at, seed), func(t *testing.T) { check(t, crash()) }) {
				return
			}
		}
	}
}

func appending(first, last, term uint64, size int) func(*Folder) error {
	data := make([]byte, size)
	return func(f *Folder) error {
		var entries []*raft.Log
		for index := first; index <= last; index++ {
			entries = append(entries, &raft.Log{Index: index, Term: term, Data: data})
		}
		return f.Log.StoreLogs(entries)
	}
}

func joinCluster(f *Folder) error {
	if !f.Update(func(id *Identity) bool { id.Cluster = "c"; return true }) {
		return errors.New("the identity was not stored")
	}
	return nil
}

func raising(term uint64) func(*Folder) error {
	return func(f *Folder) error { return f.Votes.SetUint64([]byte(termKey), term) }
}

// memberLife is a member's writes of every kind. Each must be atomic.
var memberLife = []func(*Folder) error{
	joinCluster,
	raising(1),
	func(f *Folder) error { return f.Bootstrap(founders) },
	raising(2),
	func(f *Folder) error { return castVote(f, 2, "a") },
	appending(2, 2, 2, minSegmentBytes),
	appending(3, 6, 2, 1000),
	func(f *Folder) error { return saveSnapshot(f, 2, 2, "first") },
	func(f *Folder) error { return f.Log.DeleteRange(1, 2) },
	raising(3),
	func(f *Folder) error { return castVote(f, 3, "b") },
	func(f *Folder) error { return f.Log.DeleteRange(6, 6) },
	appending(6, 7, 3, 10),
	func(f *Folder) error { return saveSnapshot(f, 4, 2, "second") },
	func(f *Folder) error { return saveSnapshot(f, 4, 2, "reloaded") },
	func(f *Folder) error { return f.Log.DeleteRange(3, 4) },
	appending(8, 8, 3, 10),
	func(f *Folder) error { return saveSnapshot(f, 20, 3, "installed") },
	appending(21, 22, 3, 10),
}

func migrate(f *Folder) error { return f.Log.Migrate(context.Background()) }

// live runs the steps until one fails, and counts those that did not.
func live(opts Options, steps []func(*Folder) error, done *int) {
	*done = 0
	f, err := Open(opts)
	for ; err == nil && *done < len(steps); *done++ {
		if steps[*done](f) != nil {
			return
		}
	}
}

func TestCrashAtAnyStepKeepsWhatHasReturned(t *testing.T) {
	t.Run("level 1", func(t *testing.T) { crashThroughout(t, memberLife) })
	t.Run("level 2", func(t *testing.T) { crashThroughout(t, slices.Insert(slices.Clone(memberLife), 3, migrate)) })
}

func crashThroughout(t *testing.T, memberLife []func(*Folder) error) {
	f := mustOpen(t, simdisk.New(0))
	want := []facts{factsOf(t, f)}
	for _, step := range memberLife {
		must(t, step(f))
		want = append(want, factsOf(t, f))
	}
	if end := (facts{"c", 3, "b in 3", "installed at 20", "21/3 22/3 "}); want[len(memberLife)] != end {
		t.Fatalf("with no crash the folder holds %+v", want[len(memberLife)])
	}
	var done int
	work := func(d *simdisk.Disk) { live(simulated(d), memberLife, &done) }
	atEveryCrash(t, func(*simdisk.Disk) {}, work, func(t *testing.T, d *simdisk.Disk) {
		got := factsOf(t, mustOpen(t, d))
		if allowed := want[done:min(done+2, len(want))]; !slices.Contains(allowed, got) {
			t.Fatalf("after %d steps the folder holds %+v, want one of %+v", done, got, allowed)
		}
		// Whatever a start has seen, it may have told others.
		f := mustOpen(t, d.CutPower())
		if again := factsOf(t, f); again != got {
			t.Errorf("a power cut after the restart turned %+v into %+v", got, again)
		}
		next := f.Log.last() + 1
		must(t, f.Log.append([]*raft.Log{{Index: next, Term: 3}}))
		must(t, f.Log.read(next, new(raft.Log)))
	})
}

func TestBootstrapIsFinishedAfterACrash(t *testing.T) {
	bootstrap := func(f *Folder) error { return f.Bootstrap(founders) }
	work := func(d *simdisk.Disk) { live(simulated(d), []func(*Folder) error{joinCluster, bootstrap}, new(int)) }
	atEveryCrash(t, func(*simdisk.Disk) {}, work, func(t *testing.T, d *simdisk.Disk) {
		f := mustOpen(t, d)
		must(t, bootstrap(f))
		if got := factsOf(t, f); got.term != 1 || got.log != "1/1 " {
			t.Errorf("the folder holds %+v", got)
		}
	})
}

// shortLife leaves a snapshot at entry 2, and entries up to 6 of which the last write holds two.
func shortLife(d *simdisk.Disk) {
	live(simulated(d), []func(*Folder) error{
		joinCluster, raising(2), appending(1, 4, 2, 10), migrate,
		func(f *Folder) error { return saveSnapshot(f, 2, 2, "state") },
		appending(5, 6, 2, 10),
	}, new(int))
}

// damageLastAppend flips the last byte that is not zero in the last segment.
func damageLastAppend(t *testing.T, d *simdisk.Disk) {
	dir := directory{d, simulatedDir}.sub(logName)
	m, err := readManifest(dir)
	must(t, err)
	name := m.Segments[len(m.Segments)-1].name()
	data, err := dir.readFile(name)
	must(t, err)
	data[len(bytes.TrimRight(data, "\x00"))-1] ^= 1
	must(t, dir.writeFile(name, contents(data)))
}

func ownAddress(id string) raft.ServerAddress { return raft.ServerAddress(id) }

func TestInterruptedRecoveryCanBeRunAgain(t *testing.T) {
	var recovered bool
	work := func(d *simdisk.Disk) {
		_, err := Recover(Recovery{Disk: d, Dir: simulatedDir}, ownAddress)
		recovered = err == nil
	}
	atEveryCrash(t, shortLife, work, func(t *testing.T, d *simdisk.Disk) {
		if !recovered {
			_, err := Recover(Recovery{Disk: d, Dir: simulatedDir}, ownAddress)
			must(t, err)
		}
		got := factsOf(t, mustOpen(t, d.CutPower()))
		if got.cluster == "c" || got.snapshot != "state at 2" || !strings.HasPrefix(got.log, "3/2 4/2 5/2 6/2 7/3 ") {
			t.Errorf("the folder holds %+v", got)
		}
	})
}

func TestMemberInDoubtNeverReturnsHoweverItsStartIsInterrupted(t *testing.T) {
	prepare := func(d *simdisk.Disk) {
		shortLife(d)
		damageLastAppend(t, d)
	}
	work := func(d *simdisk.Disk) { live(simulated(d), nil, new(int)) }
	atEveryCrash(t, prepare, work, func(t *testing.T, d *simdisk.Disk) {
		f := mustOpen(t, d)
		if got := factsOf(t, f); got != (facts{vote: " in 0"}) || f.Identity().SetAside == "" {
			t.Fatalf("the folder holds %+v", got)
		}
		s, err := Examine(Recovery{Disk: d.Kill(), Dir: simulatedDir})
		if err != nil || s.Index != 4 || !errors.Is(s.Damage, errWriteInDoubt) {
			t.Errorf("what was set aside is %+v, %v", s, err)
		}
	})
}
