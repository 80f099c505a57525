package apply

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// A header is the replicated state that belongs to the cluster itself.
type header struct {
	index     uint64
	logTime   int64
	admission Admission
	sessions  map[string]*session
}

// encode returns the header in parts, so that a large proposal's pieces are not copied.
func (h *header) encode() [][]byte {
	barred := h.admission.barred
	buf := format.AppendUints(nil, h.index, uint64(h.logTime), uint64(h.admission.Level), uint64(len(barred)))
	for _, id := range barred {
		buf = format.AppendBytes(buf, []byte(id))
	}
	parts := [][]byte{buf}
	for _, id := range slices.Sorted(maps.Keys(h.sessions)) {
		s := h.sessions[id]
		row := format.AppendUints(format.AppendBytes(nil, []byte(id)), s.since, s.boot, s.last, uint64(len(s.partial)))
		parts = append(parts, row, s.partial)
	}
	return parts
}

func decodeHeader(data []byte) (header, error) {
	fields := format.NewReader(data)
	h := header{index: fields.Uint(), logTime: int64(fields.Uint()), sessions: map[string]*session{}}
	h.admission.Level = uint32(fields.Uint())
	for count := fields.Uint(); count > 0 && fields.Err() == nil; count-- {
		h.admission.barred = append(h.admission.barred, string(fields.Bytes()))
	}
	for fields.More() {
		id := string(fields.Bytes())
		s := &session{since: fields.Uint(), boot: fields.Uint(), last: fields.Uint()}
		s.partial = fields.Bytes()
		h.sessions[id] = s
	}
	return h, fields.Err()
}

// Frozen is the whole replicated state at one index. It implements consensus.Snapshot.
type Frozen struct {
	ctx     context.Context
	header  header
	machine Snapshot
}

// Snapshot freezes the state for Raft, which takes it to be that at the last entry delivered.
func (a *Applier) Snapshot() (*Frozen, error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	// A failed node has passed over entries that Raft counts as applied.
	if a.ctx.Err() != nil || a.cfg.Failed() {
		return nil, consensus.ErrStopped
	}
	if a.ahead {
		return nil, errors.New("the log has not reached the reloaded state")
	}
	return a.freeze(), nil
}

// Freeze returns the state as it is now. The caller must release it.
func (a *Applier) Freeze() *Frozen {
	a.busy.Lock()
	defer a.busy.Unlock()
	return a.freeze()
}

// freeze needs a.busy.
func (a *Applier) freeze() *Frozen {
	h := header{
		index: a.cfg.Progress.Index(), logTime: a.logTime,
		admission: a.cfg.Progress.Admission(), sessions: map[string]*session{},
	}
	for id, s := range a.sessions {
		h.sessions[id] = new(*s)
	}
	return &Frozen{ctx: a.ctx, header: h, machine: a.cfg.Machine.Snapshot()}
}

// Index is that of the last entry in the state.
func (f *Frozen) Index() uint64 { return f.header.index }

// Release lets the state machine drop what it has kept for this view.
func (f *Frozen) Release() { f.machine.Release() }

// Urgent reports whether the state machine's snapshot has such a method, and says by it that it is costly to keep.
func (f *Frozen) Urgent() bool {
	s, ok := f.machine.(interface{ Urgent() bool })
	return ok && s.Urgent()
}

// Save writes the state in the checksummed blocks of a snapshot.
func (f *Frozen) Save(to io.Writer) error {
	w, err := format.NewSnapshotWriter(untilStopped{f.ctx, to})
	if err != nil {
		return err
	}
	if err := f.writeTo(w); err != nil {
		return err
	}
	return w.Close()
}

func (f *Frozen) writeTo(w io.Writer) error {
	parts, size := f.header.encode(), 0
	for _, part := range parts {
		size += len(part)
	}
	for _, part := range slices.Insert(parts, 0, binary.BigEndian.AppendUint64(nil, uint64(size))) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return f.machine.Save(w)
}

// untilStopped cuts a long save short when the node stops.
type untilStopped struct {
	ctx context.Context
	to  io.Writer
}

func (w untilStopped) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, consensus.ErrStopped
	}
	return w.to.Write(p)
}
