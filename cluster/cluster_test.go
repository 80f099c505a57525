package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/timesync"
)

func requireOneLine(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	running := startCluster(t, 1)[0]
	for want, option := range map[string]func(*Config){
		"address already in use":         func(cfg *Config) { cfg.PeerListen = running.PeerAddr() },
		"locked by another running node": func(cfg *Config) { cfg.Dir = running.conf.Dir },
		"cluster secret is required":     func(cfg *Config) { cfg.PeerListen = ":0" },
		"is not host:port":               func(cfg *Config) { cfg.Join = []string{"peer"} },
		"that a peer could dial":         func(cfg *Config) { cfg.PeerAdvertise = "0.0.0.0:7379" },
		"gossip carries at most":         func(cfg *Config) { cfg.Name = strings.Repeat("n", 600) },
	} {
		requireOneLine(t, newNode(t, "n", option).tryStart(), want)
	}
	if got := running.write("k"); got != 1 {
		t.Errorf("the running node counted %d", got)
	}
}

func TestDamagedSnapshotIsRefused(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1)[0]
	n.write("k")
	if err := n.SnapshotNow(); err != nil {
		t.Fatal(err)
	}
	n.stop()
	files, _ := filepath.Glob(filepath.Join(n.conf.Dir, "snapshots", "*", "*"))
	if len(files) != 2 {
		t.Fatalf("the snapshot's files are %v", files)
	}
	for _, path := range files {
		sound, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, sound[:len(sound)/2], 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		requireOneLine(t, n.tryStart(), "is damaged")
		if err := os.WriteFile(path, sound, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := n.start().sm.ledger().Counts["k"]; got != 1 {
		t.Errorf("Start returned with a count of %d restored", got)
	}
}

func TestEntryThatCannotBeAppliedStopsTheNode(t *testing.T) {
	t.Parallel()
	future := (&format.Entry{Kind: format.Leader}).Encode()
	future[0]++
	for want, commit := range map[string]func(*testNode){
		"unknown command": func(n *testNode) {
			if err := n.Propose(&Proposal{Payload: []byte("poison")}, soon()); !errors.Is(err, ErrUnknownOutcome) {
				t.Errorf("the write returned %v", err)
			}
		},
		"entry format 2 is unknown": func(n *testNode) { n.consensus.View().Own.Submit(future) },
	} {
		n := startCluster(t, 1)[0]
		commit(n)
		select {
		case err := <-n.Failed():
			requireOneLine(t, err, want)
		case <-time.After(patient):
			t.Fatalf("the node went on after %s", want)
		}
		if _, err := n.Barrier(soon()); !errors.Is(err, ErrNoQuorum) {
			t.Errorf("a failed node's barrier returned %v", err)
		}
		if n.SnapshotNow() == nil {
			t.Error("a failed node took a snapshot")
		}
	}
}

func TestCloseReleasesEveryWaiter(t *testing.T) {
	t.Parallel()
	n := newNode(t, "lonely", expecting(3)).start()
	never := time.Now().Add(time.Hour)
	wrote, read := make(chan error), make(chan error)
	go func() { wrote <- n.Propose(&Proposal{}, never) }()
	go func() { _, err := n.Barrier(never); read <- err }()
	n.stop()
	if err := <-wrote; !errors.Is(err, ErrNotApplied) {
		t.Errorf("the write returned %v", err)
	}
	if err := <-read; !errors.Is(err, ErrNoQuorum) {
		t.Errorf("the read returned %v", err)
	}
}

func folderUse(t *testing.T, dir string) (size int64, changed time.Time) {
	t.Helper()
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		// A snapshot may be replaced during the walk.
		if info, err := entry.Info(); err == nil {
			size += info.Size()
			if info.ModTime().After(changed) {
				changed = info.ModTime()
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return size, changed
}

func TestDiskUseStaysBoundedUnderEndlessWrites(t *testing.T) {
	t.Parallel()
	const threshold, total = 256 << 10, 32 << 20
	n := startCluster(t, 1, func(cfg *Config) { cfg.SnapshotBytes = threshold })[0]
	payload := "k " + strings.Repeat("x", 32<<10)
	for range total / len(payload) {
		n.write(payload)
		// The writer is paced, so that the bound does not depend on the speed of a sync.
		eventually(t, "a snapshot is taken", func() bool { return n.snapshots.Unsaved() < 2*threshold })
	}
	if size, _ := folderUse(t, n.conf.Dir); size > total/4 {
		t.Errorf("the folder holds %d bytes after %d were written", size, total)
	}
}

func TestDiskIsGivenBackAfterALargeLog(t *testing.T) {
	t.Parallel()
	const large = 16 << 20
	n := startCluster(t, 1)[0]
	payload := "k " + strings.Repeat("x", 128<<10)
	for range large/len(payload) + 1 {
		n.write(payload)
	}
	n.stop()
	if size, _ := folderUse(t, n.conf.Dir); size < large {
		t.Fatalf("the folder holds only %d bytes", size)
	}
	n.conf.SnapshotBytes = 256 << 10
	n.start().ready()
	eventually(t, "the folder shrinks", func() bool {
		n.write(payload)
		size, _ := folderUse(t, n.conf.Dir)
		return size < large/4
	})
	before := n.read()
	n.crash()
	if after := n.start().ready().read(); after.Digest != before.Digest {
		t.Errorf("the state was %v, and after a restart is %v", before, after)
	}
}

func TestIdleClusterAndItsReadsWriteNothing(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	leader, _ := roles(t, nodes)
	// An election does write, so only a stretch within one term counts.
	eventually(t, "a quiet stretch passes", func() bool {
		requireSameState(t, nodes...)
		start, term := time.Now(), leader.Status().Term
		for time.Since(start) < timesync.Interval+consensus.CommitTimeout {
			requireSameState(t, nodes...)
			time.Sleep(50 * time.Millisecond)
		}
		if leader.Status().Term != term {
			return false
		}
		for _, n := range nodes {
			if _, changed := folderUse(t, n.conf.Dir); changed.After(start) {
				t.Errorf("%s wrote to its folder while idle", n.conf.Name)
			}
		}
		return true
	})
}
