package apply

import (
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/write"
)

// A timeout is there to catch a lack of progress, and heavy work is progress: a long apply, or a large proposal whose
// pieces are arriving. Requests that wait behind it get longer, and so do silent peers, who have the same work.
const (
	// longApply is the time from which applying one entry counts as heavy work.
	longApply = 200 * time.Millisecond
	// maxExtension bounds how far others' heavy work, or an apply that never ends, moves a request's deadline.
	maxExtension = time.Minute
)

// work tracks heavy work. The applier writes it. Its times count from origin, so that they fit an atomic.
type work struct {
	origin time.Time
	// began is when the apply under way began, or 0.
	began atomic.Int64
	// over is when every node should be done with the latest heavy work, or 0.
	over atomic.Int64
}

func (w *work) now() int64 { return int64(time.Since(w.origin)) + 1 }

func (w *work) begin() { w.began.Store(w.now()) }

func (w *work) end() {
	now := w.now()
	if took := now - w.began.Load(); took >= int64(longApply) {
		// The leader or a quorum may be slower than this node, so they get as long again.
		w.lastsUntil(now + took)
	}
	w.began.Store(0)
}

func (w *work) pieceArrived() { w.lastsUntil(w.now()) }

func (w *work) lastsUntil(over int64) { w.over.Store(max(over, w.over.Load())) }

// settled returns the time until which heavy work may explain a delay, or the zero time if there has been none.
func (w *work) settled() time.Time {
	began, over, now := w.began.Load(), w.over.Load(), w.now()
	if began != 0 && now-began >= int64(longApply) {
		over = max(over, now)
	}
	if over == 0 {
		return time.Time{}
	}
	return w.origin.Add(time.Duration(over) + write.ProgressTimeout)
}

// Busy reports whether heavy work is under way, or has just been.
func (p *Progress) Busy() bool { return time.Now().Before(p.work.settled()) }

// Extend returns a request's deadline as heavy work has moved it so far. When that passes, ask again.
func (p *Progress) Extend(deadline time.Time) time.Time {
	extension := p.work.settled().Sub(deadline)
	return deadline.Add(min(max(extension, 0), maxExtension))
}
