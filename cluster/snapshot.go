package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const defaultSnapshotBytes = 64 << 20

// snapshotThreshold is never below the size of the last snapshot, so saving
// snapshots at most doubles what a node writes, however large its state.
func (c *Cluster) snapshotThreshold() int64 {
	return max(cmp.Or(c.cfg.SnapshotBytes, defaultSnapshotBytes), c.folder.Snapshots.Latest().Size)
}

// compact takes a snapshot whenever enough log has been applied.
func (c *Cluster) compact() {
	for c.applier.snapshotDue.wait(c.ctx) {
		if c.applier.unsaved.Load() < c.snapshotThreshold() {
			continue
		}
		if err := c.SnapshotNow(); err != nil && c.ctx.Err() == nil {
			c.log.Warn("snapshot put off", "error", err)
			peer.Sleep(c.ctx, time.Second)
			c.applier.snapshotDue.raise()
		}
	}
}

// SnapshotNow saves a snapshot and compacts the log.
func (c *Cluster) SnapshotNow() error {
	// Raft refuses while a change of membership is committed but not yet applied.
	for attempt := 1; ; attempt++ {
		err := await(c.ctx, c.raft.Snapshot())
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return nil
		}
		if attempt == 3 || !peer.Sleep(c.ctx, commitTimeout) {
			return fmt.Errorf("take a snapshot: %w", err)
		}
	}
}

// frozen is the whole replicated state at one index.
type frozen struct {
	c        *Cluster
	index    uint64
	logTime  int64
	sessions map[string]session
	members  []string
	cost     int64
	state    Snapshot
}

// Snapshot implements raft.FSM.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	// A failed node has passed over entries that Raft counts as applied.
	if a.c.ctx.Err() != nil || a.c.failure.Load() != nil {
		return nil, errClosed
	}
	s := &frozen{
		c: a.c, index: a.applied.Load(), logTime: a.logTime, sessions: map[string]session{},
		members: *a.members.Load(), cost: a.unsaved.Load(), state: a.sm.Snapshot(),
	}
	for id, row := range a.sessions {
		s.sessions[id] = *row
	}
	return s, nil
}

func (s *frozen) Release() { s.state.Release() }

func (s *frozen) Persist(sink raft.SnapshotSink) error {
	c := s.c
	w, err := format.NewSnapshotWriter(untilStopped{c.ctx, sink})
	if err != nil {
		return err
	}
	header := format.AppendUints(make([]byte, 8), s.index, uint64(s.logTime))
	for _, id := range s.members {
		row := s.sessions[id]
		header = format.AppendBytes(header, []byte(id))
		header = format.AppendUints(header, row.since, row.boot, row.last)
		header = format.AppendBytes(header, row.partial)
	}
	binary.BigEndian.PutUint64(header, uint64(len(header)-8))
	if _, err := w.Write(header); err != nil {
		return err
	}
	if err := s.state.Save(w); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	c.applier.unsaved.Store(max(0, c.applier.unsaved.Load()-s.cost))
	// A follower that is loading the previous snapshot needs the log since then.
	keep := c.snapshotThreshold() / 2
	if c.transport.Rebuilding() {
		keep *= 8
	}
	c.folder.Log.Keep(keep)
	return nil
}

// untilStopped cuts a long save short when the node stops.
type untilStopped struct {
	ctx context.Context
	to  io.Writer
}

func (w untilStopped) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, errClosed
	}
	return w.to.Write(p)
}

// Restore implements raft.FSM. A failure leaves the state half replaced, so it is fatal.
func (a *applier) Restore(from io.ReadCloser) error {
	if a.c.failure.Load() != nil {
		return errClosed
	}
	if err := a.restore(from); err != nil {
		err = fmt.Errorf("data folder %s: restore the snapshot: %w", a.c.cfg.Dir, err)
		a.c.fail(err)
		return err
	}
	// If the snapshot holds the entry in flight, its replies were never made here.
	own := a.sessions[a.c.origin.ID]
	skipped := a.c.writer.claim(func(f *flight) bool {
		return own == nil || own.since > f.seen || own.boot == a.c.origin.Boot && own.last >= f.seq
	})
	if skipped != nil {
		a.c.writer.land(skipped, ErrUnknownOutcome)
	}
	return nil
}

func (a *applier) restore(from io.Reader) error {
	r, err := format.NewSnapshotReader(from)
	if err != nil {
		return err
	}
	var size int64
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	header, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return err
	}
	fields := format.NewReader(header)
	index, logTime := fields.Uint(), int64(fields.Uint())
	sessions := map[string]*session{}
	for fields.More() {
		id := string(fields.Bytes())
		sessions[id] = &session{since: fields.Uint(), boot: fields.Uint(), last: fields.Uint(), partial: bytes.Clone(fields.Bytes())}
	}
	if err := fields.Err(); err != nil {
		return err
	}
	if err := a.sm.Restore(r); err != nil {
		return err
	}
	// The state machine need not read to the end, where a cut would show.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	a.logTime = logTime
	a.c.clock.AtLeast(logTime * 1000)
	a.setSessions(sessions)
	a.unsaved.Store(0)
	a.advance(index)
	return nil
}
