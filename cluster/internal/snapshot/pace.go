package snapshot

import (
	"io"
	"runtime"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// While entries are being applied, a save takes one part in saveShare of the cores.
	saveShare = 8
	// busyFor is how long after an entry the node counts as busy.
	busyFor = 50 * time.Millisecond
	// maxRest keeps a save going when its work is slowed by the disk or the scheduler.
	maxRest = 10 * time.Millisecond
)

// paced makes a save rest between blocks. On a machine with few cores it would
// otherwise make every step of every write wait for a time slice.
type paced struct {
	to                 io.Writer
	snapshot           *pending
	applied            uint64
	resumed, busyUntil time.Time
}

func (p *paced) Write(block []byte) (int, error) {
	n, err := p.to.Write(block)
	m := p.snapshot.manager
	if applied := m.cfg.Applied(); applied != p.applied {
		p.applied, p.busyUntil = applied, time.Now().Add(busyFor)
	}
	// The log cannot be compacted until the save ends, so one that falls behind hurries.
	behind := m.Unsaved()-p.snapshot.covers > m.threshold()/2
	rest := restAfter(time.Since(p.resumed), runtime.GOMAXPROCS(0))
	if rest > 0 && !behind && time.Now().Before(p.busyUntil) && !p.snapshot.Urgent() {
		wait.Sleep(m.ctx, rest)
	}
	p.resumed = time.Now()
	return n, err
}

func restAfter(work time.Duration, cores int) time.Duration {
	return min(work*saveShare/time.Duration(cores)-work, maxRest)
}
