package cluster

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// keepSound decides when the node may serve: once it has caught up, and for as
// long as no audit finds that its state differs.
func (c *Cluster) keepSound() {
	// This entry announces the boot. It comes after everything committed before
	// the process started, and only a member's is applied.
	hello := &Proposal{hello: true}
	if !c.persist(retryPause, func() error { return c.Propose(hello, time.Now().Add(5*time.Second)) }) {
		return
	}
	for {
		if c.folder.Identity().Diverged && !c.mend() {
			return
		}
		// The first barrier also sets this node's clock.
		if !c.persist(retryPause, func() error { _, err := c.Barrier(time.Now().Add(time.Minute)); return err }) {
			return
		}
		close(*c.sound.Load())
		if !c.diverged.wait(c.ctx) {
			return
		}
		c.sound.Store(new(make(chan struct{})))
		// On disk, because the node's snapshot may hold the same fault.
		c.folder.Update(func(id *store.Identity) bool { id.Diverged = true; return true })
	}
}

// persist repeats a step until it succeeds, and fails only if the node stops.
func (c *Cluster) persist(pause time.Duration, step func() error) bool {
	for step() != nil {
		if !peer.Sleep(c.ctx, pause) {
			return false
		}
	}
	return true
}

// CaughtUp returns a channel that is closed once this node is a member and has
// applied everything that was committed before it started. While the node
// reloads a state that differed from the majority's, it returns an open one again.
func (c *Cluster) CaughtUp() <-chan struct{} { return *c.sound.Load() }

// Sound reports whether the channel from CaughtUp is closed.
func (c *Cluster) Sound() bool { return closed(c.CaughtUp()) }

// mend replaces the state, in memory and on disk, with that of a member which
// an audit has found in the majority. The node keeps its log and its vote,
// which have checksums of their own, so the quorum is not touched.
func (c *Cluster) mend() bool {
	outcome := c.Audit()
	outcome.Verdict = Differs
	c.audit.Store(&outcome)
	c.log.Error("this node's state differs from the majority's: it serves no data until it has reloaded", "index", outcome.Index)
	var source string
	reloaded := c.persist(electionTimeout, func() error {
		c.stepDown()
		for id, r := range c.survey(c.ctx, c.seats()) {
			if !r.Serving || r.Audit.Verdict != Agreed || r.Audit.Index < outcome.Index {
				continue
			}
			err := c.reloadFrom(id)
			source = r.Seat.Name
			if err == nil {
				return nil
			}
			c.log.Warn("reload failed", "from", source, "error", err)
		}
		return errors.New("no member could give its state")
	})
	if !reloaded || !c.persist(retryPause, c.SnapshotNow) {
		return false
	}
	c.audit.Store(nil)
	c.log.Info("state reloaded from the majority", "from", source)
	return c.folder.Update(func(id *store.Identity) bool { id.Diverged = false; return true })
}

// reloadFrom applies nothing meanwhile, so the state that it gets is no older
// than its own. The state is checked in a file first: a broken transfer then
// changes nothing.
func (c *Cluster) reloadFrom(id string) error {
	file, err := c.folder.Scratch()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it has no name, and goes with its handle
	conn, err := c.net.Acquire(c.ctx, id)
	if err != nil {
		return err
	}
	defer conn.Release()
	a := c.applier
	a.busy.Lock()
	defer a.busy.Unlock()
	delivered := a.applied.Load()
	stream, err := conn.Download(peer.OpState, format.AppendUints(nil, delivered))
	if err != nil {
		return err
	}
	if err := format.CheckSnapshot(io.TeeReader(stream, file)); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	err = a.replace(file)
	a.ahead = a.applied.Load() > delivered
	return err
}

// serveState streams this node's state at an index no lower than the one asked for.
func (c *Cluster) serveState(call peer.Request) ([]byte, error) {
	if index := format.NewReader(call.Body).Uint(); !c.awaitApplied(index, time.Now().Add(auditLag)) || !c.Sound() {
		return nil, fmt.Errorf("this node has no sound state at index %d", index)
	}
	c.applier.busy.Lock()
	state := c.applier.freeze()
	c.applier.busy.Unlock()
	defer state.Release()
	return nil, state.stream(call.Stream)
}
