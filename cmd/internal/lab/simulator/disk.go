package simulator

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/cluster/sim"
)

const oldLog, newLog = dataDir + "/log.db", dataDir + "/log"

// diskTrouble is what is wrong with a machine's disk. The zero value is nothing.
type diskTrouble struct {
	// The machine crashes at the crashIn'th call from now whose path contains crashAt.
	crashIn  int
	crashAt  string
	powerCut bool

	full, syncFails bool
	// hung, if it is not nil, holds up every call until it is closed.
	hung chan struct{}
	// slow is added to each sync of a path that contains slowAt.
	slow   time.Duration
	slowAt string
	// saveStall holds up the next write of a snapshot's state, and no other call.
	saveStall time.Duration
}

func (m *machine) troubleDisk(edit func(*diskTrouble)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit(&m.trouble)
}

func (t *diskTrouble) hang() {
	if t.hung == nil {
		t.hung = make(chan struct{})
	}
}

func (t *diskTrouble) mend() {
	if t.hung != nil {
		close(t.hung)
	}
	*t = diskTrouble{}
}

// countCall returns the trouble that a call meets, after crashing the machine if that is due.
func (m *machine) countCall(p *process, op sim.DiskOp, path string) diskTrouble {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &m.trouble
	if m.process != p {
		return diskTrouble{}
	}
	if t.crashIn > 0 && strings.Contains(path, t.crashAt) {
		t.crashIn--
		if t.crashIn == 0 {
			m.world.timeline.line(m.name, fmt.Sprintf("%s before %s %s", crashName(t.powerCut), op, path))
			if m.isMigrating() {
				m.world.timeline.count(crashInMigration)
			}
			m.end(t.powerCut)
			return diskTrouble{}
		}
	}
	met := *t
	if op == "write" && strings.HasSuffix(path, "state.bin") {
		t.saveStall = 0
	} else {
		met.saveStall = 0
	}
	return met
}

// isMigrating reports whether the disk has a log of each format. It needs m.mu.
func (m *machine) isMigrating() bool {
	_, noOld := m.disk.Stat(oldLog)
	_, noNew := m.disk.Stat(newLog)
	return noOld == nil && noNew == nil
}

func crashName(powerCut bool) string {
	if powerCut {
		return "loses power"
	}
	return "is killed"
}

func (m *machine) beforeDiskCall(p *process, op sim.DiskOp, path string) error {
	// The time of a sync passes first, so that a crash can find the write before it unsynced.
	if op == "sync" {
		time.Sleep(m.world.diskLatency)
	}
	t := m.countCall(p, op, path)
	time.Sleep(t.saveStall)
	if t.hung != nil {
		const patience = 30 * time.Second // of a node for its disk
		tooLong := time.AfterFunc(patience, func() { p.diskFailed.Store(true) })
		defer tooLong.Stop()
		select {
		case <-t.hung:
		case <-p.ended:
		}
	}
	switch {
	case t.full && (op == "write" || op == "create" || op == "mkdir"):
		p.diskFailed.Store(true)
		return syscall.ENOSPC
	case t.syncFails && op == "sync":
		p.diskFailed.Store(true)
		return syscall.EIO
	case op == "sync" && strings.Contains(path, t.slowAt):
		time.Sleep(t.slow)
	case op == "remove" && path == oldLog:
		m.world.timeline.count(logMigrated)
	}
	return nil
}
