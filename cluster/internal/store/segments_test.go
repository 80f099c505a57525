package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

// openMigrated returns a member with an empty log of segments.
func openMigrated(t *testing.T, opts Options) *Folder {
	t.Helper()
	f, err := Open(opts)
	must(t, err)
	must(t, errors.Join(joinCluster(f), raising(1000)(f), migrate(f)))
	return f
}

func TestAppendCostsOneSyncAndLittleMoreThanItsBytes(t *testing.T) {
	d := simdisk.New(0)
	f := openMigrated(t, simulated(d))
	must(t, appending(1, 1, 1, 100)(f))
	used, calls := f.Log.file.(*segments).tail.used, ""
	d.SetFault(func(op simdisk.Op, _ string) error {
		calls += string(op) + " "
		return nil
	})
	must(t, appending(2, 2, 1, 100)(f))
	if grown := f.Log.file.(*segments).tail.used - used; calls != "write sync write " || grown > 128 {
		t.Errorf("it took %d bytes and these calls: %s", grown, calls)
	}
}

// A wait for a sync.Mutex would stop virtual time, and with it this test and the simulator.
func TestVirtualTimeGoesOnWhileASegmentIsSlowToOpen(t *testing.T) {
	d := simdisk.New(0)
	must(t, appending(1, 2, 1, 3)(openMigrated(t, simulated(d))))
	d = d.Kill()
	synctest.Test(t, func(t *testing.T) {
		f := mustOpen(t, d)
		must(t, appending(3, 3, 1, 3)(f))
		f.Log.file.(*segments).closed.closeFiles()
		d.SetFault(func(op simdisk.Op, _ string) error {
			if op == simdisk.Open {
				time.Sleep(time.Second)
			}
			return nil
		})
		began := time.Now()
		var readers sync.WaitGroup
		for index := range uint64(2) {
			readers.Go(func() {
				var entry raft.Log
				if err := f.Log.GetLog(index+1, &entry); err != nil || entry.Index != index+1 {
					t.Errorf("entry %d was read as %d, with %v", index+1, entry.Index, err)
				}
			})
		}
		synctest.Wait()
		must(t, appending(4, 4, 1, 3)(f))
		readers.Wait()
		if took := time.Since(began); took != time.Second {
			t.Errorf("it took %v, and not the time of one opening", took)
		}
		must(t, f.Close())
	})
}

// Whichever byte of the log is damaged, the member either has every entry or does not start as itself.
func TestDamageNeverShortensTheLog(t *testing.T) {
	const whole = "1/1 2/1 3/1 4/1 5/1 "
	build := func() (*simdisk.Disk, directory, string) {
		d := simdisk.New(0)
		f := openMigrated(t, simulated(d))
		must(t, errors.Join(appending(1, 2, 1, 3)(f), appending(3, 3, 1, 3)(f), appending(4, 5, 1, 3)(f)))
		return d.Kill(), directory{d.Kill(), simulatedDir}.sub(logName), f.Identity().ID
	}
	noticed := 0
	try := func(name, what string, damage func([]byte) []byte) {
		d, dir, member := build()
		data, err := dir.readFile(name)
		must(t, errors.Join(err, dir.remove(name)))
		if damage != nil {
			must(t, dir.writeFile(name, contents(damage(data))))
		}
		f, err := Open(simulated(d))
		switch {
		case err != nil && !strings.Contains(err.Error(), "log is damaged"):
			t.Errorf("%s, %s: %v", name, what, err)
		case err != nil || f.Identity().ID != member:
			noticed++
		case factsOf(t, f).log != whole:
			t.Errorf("%s, %s: the member starts with %q", name, what, factsOf(t, f).log)
		}
	}
	_, dir, _ := build()
	for _, name := range []string{manifestName, span{Base: 1}.name()} {
		data, err := dir.readFile(name)
		must(t, err)
		try(name, "removed", nil)
		try(name, "zeroed", func(data []byte) []byte { return make([]byte, len(data)) })
		for at := range len(bytes.TrimRight(data, "\x00")) {
			if name == manifestName || at < markBytes || at >= pageBytes {
				try(name, fmt.Sprint("cut at ", at), func(data []byte) []byte { return data[:at] })
				try(name, fmt.Sprint("flipped at ", at), func(data []byte) []byte { data[at] ^= 2; return data })
			}
		}
	}
	if noticed < 300 {
		t.Errorf("only %d kinds of damage were noticed", noticed)
	}
}

func TestRandomChangesMatchAModelAcrossRestarts(t *testing.T) {
	for seed := range uint64(8) {
		random, d := rand.New(rand.NewPCG(seed, 0)), simdisk.New(seed)
		f := openMigrated(t, simulated(d))
		var model []*raft.Log
		next := uint64(1)
		for term := uint64(1); term < 150; term++ {
			switch pick := random.IntN(10); {
			case pick == 0:
				d = d.CutPower()
				f = mustOpen(t, d)
			case pick == 1 && len(model) > 0:
				model = model[:random.IntN(len(model))]
				next = f.Snapshots.Latest().Index + uint64(len(model)) + 1
				must(t, f.Log.truncate(next))
			case pick == 2 && len(model) > 0:
				through := model[random.IntN(len(model))]
				model = model[through.Index-model[0].Index+1:]
				must(t, errors.Join(saveSnapshot(f, through.Index, through.Term, ""), f.Log.dropThrough(through.Index)))
			default:
				data := bytes.Repeat([]byte{byte(term)}, 1<<random.IntN(17))
				model = append(model, &raft.Log{Index: next, Term: term, Data: data})
				next++
				must(t, f.Log.append(model[len(model)-1:]))
			}
			if first, last, _ := f.Log.file.bounds(); last != 0 && last-first+1 != uint64(len(model)) {
				t.Fatalf("seed %d: the log holds %d to %d, want %d entries", seed, first, last, len(model))
			}
			for _, want := range model {
				var got raft.Log
				err := f.Log.read(want.Index, &got)
				if err != nil || got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
					t.Fatalf("seed %d: entry %d has term %d, want %d: %v", seed, want.Index, got.Term, want.Term, err)
				}
			}
		}
		files, err := d.ReadDir(f.dir.join(logName))
		if listed := f.Log.file.(*segments).manifest.Segments; err != nil || len(files) != len(listed)+1 {
			t.Errorf("seed %d: %d files are left for %d segments: %v", seed, len(files), len(listed), err)
		}
	}
}

// counting is a disk that counts its open files.
type counting struct {
	disk.Disk
	open *int
}

type countedFile struct {
	disk.File
	open *int
}

func (c counting) count(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	*c.open++
	return countedFile{file, c.open}, nil
}

func (c counting) Open(path string) (disk.File, error)   { return c.count(c.Disk.Open(path)) }
func (c counting) Create(path string) (disk.File, error) { return c.count(c.Disk.Create(path)) }

func (f countedFile) Close() error {
	*f.open--
	return f.File.Close()
}

func TestLongLogNeedsFewDescriptors(t *testing.T) {
	opts, open := simulated(nil), 0
	opts.Disk = counting{simdisk.New(0), &open}
	f := openMigrated(t, opts)
	for index := uint64(1); index <= 20; index++ {
		must(t, appending(index, index, 1, minSegmentBytes)(f))
	}
	factsOf(t, f)
	if open > maxOpenSegments+2 {
		t.Errorf("%d files are open", open)
	}
	if err := f.Close(); err != nil || open != 0 {
		t.Errorf("closing returned %v, and left %d files open", err, open)
	}
}

func TestTailGrowsWhileThereIsNoDescriptorForTheNext(t *testing.T) {
	for _, scarce := range []string{".wal", tmpSuffix} {
		d := simdisk.New(0)
		f := openMigrated(t, simulated(d))
		must(t, appending(1, 1, 1, minSegmentBytes)(f))
		d.SetFault(func(op simdisk.Op, path string) error {
			if op == simdisk.Create && strings.HasSuffix(path, scarce) {
				return syscall.EMFILE
			}
			return nil
		})
		must(t, appending(2, 2, 1, 10)(f))
		if got := factsOf(t, mustOpen(t, d.CutPower())).log; got != "1/1 2/1 " {
			t.Errorf("with no descriptor for %s, the log holds %q", scarce, got)
		}
	}
}

func TestUnsyncedSegmentsSurviveACleanStopAndAPowerCut(t *testing.T) {
	for seed := range uint64(5) {
		d := simdisk.New(seed)
		opts := simulated(d)
		opts.NoSync = true
		f := openMigrated(t, opts)
		for index := uint64(1); index <= 3; index++ {
			must(t, appending(index, index, 1, minSegmentBytes)(f))
		}
		must(t, f.Close())
		if got := factsOf(t, mustOpen(t, d.CutPower())).log; got != "1/1 2/1 3/1 " {
			t.Errorf("the log holds %q", got)
		}
	}
}

func TestBoltLogInDoubtIsSetAside(t *testing.T) {
	d := simdisk.New(0)
	boltLife(d)
	must(t, d.UndoLastWrite(simulatedDir+"/"+boltLogName))
	if f := mustOpen(t, d.Kill()); f.Identity().SetAside == "" {
		t.Errorf("the member starts with %+v", factsOf(t, f))
	}
}
