package write

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// forwardTimeout ends a call on a connection that has died silently while the leader stayed the same. The entry is
// then sent again.
const forwardTimeout = 5 * time.Second

// Run sends one batch after another until the node stops.
func (w *Writer) Run() {
	// Stopping cannot wait for this goroutine, which may be stuck behind a hung disk.
	context.AfterFunc(w.ctx, w.stop)
	for w.due.Wait(w.ctx) {
		// Proposers that are ready to run join this batch. Go runs a woken goroutine ahead of them, so with a fast
		// disk each batch would be committed before a second proposer had had its turn.
		runtime.Gosched()
		for w.awaitBatch() {
			w.send()
		}
	}
}

// awaitBatch waits until the queue has the proposers who are expected, or is full. It returns false if it is empty.
func (w *Writer) awaitBatch() bool {
	for w.ctx.Err() == nil {
		w.mu.Lock()
		left, empty, full := w.linger.left(time.Now()), len(w.queue) == 0, w.full()
		w.mu.Unlock()
		if empty || full || left <= 0 {
			return !empty
		}
		w.due.WaitAtMost(w.ctx, left)
	}
	return false
}

// send makes the next batch and takes it to the leader, where Leader.serveForward receives it. It returns once the
// batch has ended: applied here, given up by all its proposals, or put back in the queue. A batch, in this package,
// is the proposals that share one log entry.
func (w *Writer) send() {
	// Proposals leave the queue only when there is a leader to hand them to, so while there is none they can fail
	// as not applied.
	to, ok := w.findLeader()
	if !ok {
		return
	}
	b := w.nextBatch()
	if b == nil {
		to.release()
		return
	}
	err := w.forward(to, b)
	if errors.Is(err, consensus.ErrNotApplied) {
		w.takeBack(b)
		wait.Sleep(to.view.Ctx, consensus.RetryPause)
		return
	}
	// That attempt may have reached the log, so from here on only the same bytes may be sent.
	for err != nil {
		wait.Sleep(to.view.Ctx, consensus.RetryPause)
		if wait.Closed(b.ended) || w.ctx.Err() != nil {
			break
		}
		to, ok = w.findLeader()
		if !ok {
			continue
		}
		if wait.Closed(b.ended) {
			to.release()
			break
		}
		err = w.forward(to, b)
	}
	<-b.ended // waiting here keeps one entry in flight at a time
}

// A route is a way to the leader, good for one attempt.
type route struct {
	view *consensus.View
	conn *peer.Conn // nil if this node leads
}

func (r route) release() {
	if r.conn != nil {
		r.conn.Release()
	}
}

// findLeader waits for a leader. If that cannot be used, findLeader pauses and fails.
func (w *Writer) findLeader() (route, bool) {
	v := w.cfg.Consensus.AwaitLeader()
	if v == nil {
		return route{view: w.cfg.Consensus.View()}, false
	}
	if v.Own != nil {
		return route{view: v}, v.Own.AwaitOpen()
	}
	if w.cfg.Progress.IsMember(w.cfg.ID) {
		if conn, err := w.cfg.Net.Acquire(v.Ctx, v.Leader); err == nil {
			return route{view: v, conn: conn}, true
		}
	}
	wait.Sleep(v.Ctx, consensus.RetryPause)
	return route{view: v}, false
}

// forward makes one attempt. It returns nil once the entry is committed, and otherwise ErrNotApplied or
// ErrUnknownOutcome, which speak of this attempt alone.
func (w *Writer) forward(to route, b *Batch) error {
	if to.conn == nil {
		if b.appended {
			b.data = bytes.Clone(b.data) // Raft may have kept the bytes, and this attempt seals them anew
		}
		b.appended = true
		_, err := w.leader.Append(to.view.Own, w.cfg.ID, b.data)
		return err
	}
	defer to.release()
	reply, err := to.conn.Call(to.view.Ctx, forwardTimeout, peer.OpForward, b.data)
	if _, refused := errors.AsType[peer.Refusal](err); refused {
		return consensus.ErrNotApplied
	}
	notice := format.NewReader(reply)
	term, index := notice.Uint(), notice.Uint()
	if err != nil || index == 0 {
		return consensus.ErrUnknownOutcome
	}
	w.cfg.Consensus.NoteCommit(to.view.Leader, term, index)
	return nil
}
