package cluster

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// forwardTimeout ends a call on a connection that has died silently while the
// leader stayed the same. The entry is then sent again.
const forwardTimeout = 5 * time.Second

func (w *writer) run() {
	// Stopping cannot wait for this goroutine, which may be stuck behind a hung disk.
	context.AfterFunc(w.c.ctx, w.stop)
	for w.due.wait(w.c.ctx) {
		for w.waiting() && w.c.ctx.Err() == nil {
			w.gather()
			w.fly()
		}
	}
}

// fly sees one flight through. Proposals leave the queue only when there is a
// leader to hand them to, so while there is none they can fail as not applied.
func (w *writer) fly() {
	r, ok := w.findRoute()
	if !ok {
		return
	}
	f := w.board()
	if f == nil {
		r.release()
		return
	}
	err := r.send(f)
	if errors.Is(err, ErrNotApplied) {
		w.recall(f)
		peer.Sleep(r.view.ctx, retryPause)
		return
	}
	for err != nil {
		peer.Sleep(r.view.ctx, retryPause)
		if f.over() || w.c.ctx.Err() != nil {
			break
		}
		r, ok = w.findRoute()
		if !ok {
			continue
		}
		if f.over() {
			r.release()
			break
		}
		err = r.send(f)
	}
	<-f.landed
}

func (f *flight) over() bool { return closed(f.landed) }

// A route is a way to the leader, good for one send.
type route struct {
	c    *Cluster
	view *view
	conn *peer.Conn // nil if this node leads
}

// findRoute waits for a leader. If it cannot be used, findRoute pauses and fails.
func (w *writer) findRoute() (route, bool) {
	c := w.c
	v := c.awaitLeader()
	if v == nil {
		return route{view: c.view.Load()}, false
	}
	r := route{c: c, view: v}
	if v.own != nil {
		return r, v.own.awaitOpen()
	}
	if c.applier.isMember(c.origin.ID) {
		var err error
		r.conn, err = c.net.Acquire(v.ctx, v.leader)
		if err == nil {
			return r, true
		}
	}
	peer.Sleep(v.ctx, retryPause)
	return r, false
}

func (r route) release() {
	if r.conn != nil {
		r.conn.Release()
	}
}

// send returns nil once the entry is committed, and otherwise ErrNotApplied or
// ErrUnknownOutcome, which speak of this attempt alone.
func (r route) send(f *flight) error {
	if r.conn == nil {
		// Raft keeps the bytes, and a second attempt would seal them anew.
		_, err := r.view.own.append(r.c.origin.ID, bytes.Clone(f.data))
		return err
	}
	defer r.release()
	reply, err := r.conn.Call(r.view.ctx, forwardTimeout, peer.OpForward, f.data)
	if _, refused := errors.AsType[peer.Refusal](err); refused {
		return ErrNotApplied
	}
	notice := format.NewReader(reply)
	term, index := notice.Uint(), notice.Uint()
	if err != nil || index == 0 {
		return ErrUnknownOutcome
	}
	r.c.transport.Notice(r.view.leader, term, index)
	return nil
}
