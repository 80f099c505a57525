package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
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
		if err := c.SnapshotNow(); c.ctx.Err() != nil {
			return
		} else if err != nil {
			c.log.Warn("snapshot put off", "error", err)
			peer.Sleep(c.ctx, time.Second)
			c.applier.snapshotDue.raise()
		} else if err := c.folder.Log.Shrink(c.ctx); err != nil && c.ctx.Err() == nil {
			c.log.Warn("disk space not given back", "error", err)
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

// A header is the replicated state that belongs to the cluster itself.
type header struct {
	index    uint64
	logTime  int64
	roster   *roster
	sessions map[string]*session
}

func (h *header) encode() []byte {
	buf := format.AppendUints(nil, h.index, uint64(h.logTime), uint64(h.roster.level), uint64(len(h.roster.barred)))
	for _, id := range h.roster.barred {
		buf = format.AppendBytes(buf, []byte(id))
	}
	for _, id := range slices.Sorted(maps.Keys(h.sessions)) {
		row := h.sessions[id]
		buf = format.AppendBytes(buf, []byte(id))
		buf = format.AppendUints(buf, row.since, row.boot, row.last)
		buf = format.AppendBytes(buf, row.partial)
	}
	return buf
}

func decodeHeader(data []byte) (header, error) {
	fields := format.NewReader(data)
	h := header{index: fields.Uint(), logTime: int64(fields.Uint()), roster: &roster{level: uint32(fields.Uint())}, sessions: map[string]*session{}}
	for count := fields.Uint(); count > 0 && fields.Err() == nil; count-- {
		h.roster.barred = append(h.roster.barred, string(fields.Bytes()))
	}
	for fields.More() {
		id := string(fields.Bytes())
		h.sessions[id] = &session{since: fields.Uint(), boot: fields.Uint(), last: fields.Uint(), partial: bytes.Clone(fields.Bytes())}
	}
	return h, fields.Err()
}

// frozen is the whole replicated state at one index.
type frozen struct {
	header
	c     *Cluster
	cost  int64
	state Snapshot
}

// Snapshot implements raft.FSM.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	// A failed node has passed over entries that Raft counts as applied.
	if a.c.ctx.Err() != nil || a.c.failure.Load() != nil {
		return nil, errClosed
	}
	if a.ahead {
		return nil, errors.New("the log has not reached the reloaded state")
	}
	return a.freeze(), nil
}

// freeze needs a.busy.
func (a *applier) freeze() *frozen {
	h := header{index: a.applied.Load(), logTime: a.logTime, roster: a.roster.Load(), sessions: map[string]*session{}}
	for id, row := range a.sessions {
		h.sessions[id] = new(*row)
	}
	return &frozen{header: h, c: a.c, cost: a.unsaved.Load(), state: a.sm.Snapshot()}
}

func (s *frozen) Release() { s.state.Release() }

func (s *frozen) save(w io.Writer) error {
	header := s.encode()
	if _, err := w.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	return s.state.Save(w)
}

// stream is save in the checksummed blocks of a snapshot.
func (s *frozen) stream(to io.Writer) error {
	w, err := format.NewSnapshotWriter(untilStopped{s.c.ctx, to})
	if err != nil {
		return err
	}
	if err := s.save(w); err != nil {
		return err
	}
	return w.Close()
}

func (s *frozen) Persist(sink raft.SnapshotSink) error {
	c := s.c
	if err := s.stream(&paced{to: sink, state: s, applied: s.index, resumed: time.Now()}); err != nil {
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

// Restore implements raft.FSM.
func (a *applier) Restore(from io.ReadCloser) error {
	a.busy.Lock()
	defer a.busy.Unlock()
	// Going back from a reloaded state would undo what reads have waited for.
	if a.ahead && a.c.folder.Snapshots.Latest().Index < a.applied.Load() {
		return nil
	}
	a.ahead = false
	return a.replace(from)
}

// replace needs a.busy. A failure leaves the state half replaced, so it is fatal.
func (a *applier) replace(from io.Reader) error {
	if a.c.failure.Load() != nil {
		return errClosed
	}
	if err := a.restore(from); err != nil {
		err = fmt.Errorf("data folder %s: restore the snapshot: %w", a.c.cfg.Dir, err)
		a.c.fail(err)
		return err
	}
	a.c.log.Info("snapshot loaded", "index", a.applied.Load())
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
	data, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return err
	}
	h, err := decodeHeader(data)
	if err := cmp.Or(err, h.roster.suits(a.c.cfg.Meta.Level)); err != nil {
		return err
	}
	if err := a.sm.Restore(r); err != nil {
		return err
	}
	// The state machine need not read to the end, where a cut would show.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	a.logTime, a.digest = h.logTime, nil
	a.c.clock.AtLeast(h.logTime * 1000)
	a.roster.Store(h.roster)
	a.setSessions(h.sessions)
	a.unsaved.Store(0)
	a.advance(h.index)
	return nil
}
