package apply

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// Restore replaces the state with Raft's snapshot at the given index.
func (a *Applier) Restore(index uint64, from io.Reader) error {
	a.busy.Lock()
	defer a.busy.Unlock()
	// Going back from a reloaded state would undo what reads have waited for.
	if a.ahead && index < a.cfg.Progress.Index() {
		return nil
	}
	a.ahead = false
	return a.replace(from)
}

// Reload replaces the state, behind Raft's back, with one that fetch gets from another member. Nothing is applied
// meanwhile, and fetch must return a state at the given index or later. The entries that it covers are passed over
// when Raft delivers them.
func (a *Applier) Reload(fetch func(atLeast uint64) (io.Reader, error)) error {
	a.busy.Lock()
	defer a.busy.Unlock()
	delivered := a.cfg.Progress.Index()
	state, err := fetch(delivered)
	if err != nil {
		return err
	}
	err = a.replace(state)
	a.ahead = a.cfg.Progress.Index() > delivered
	return err
}

// replace needs a.busy. A failure leaves the state half replaced, so it is fatal.
func (a *Applier) replace(from io.Reader) error {
	if a.cfg.Failed() {
		return consensus.ErrStopped
	}
	if err := a.load(from); err != nil {
		err = fmt.Errorf("data folder %s: restore the snapshot: %w", a.cfg.Dir, err)
		a.cfg.Fatal(err)
		return err
	}
	a.cfg.Log.Info("snapshot loaded", "index", a.cfg.Progress.Index())
	own := a.sessions[a.cfg.Self.ID]
	a.cfg.Writer.Overtake(func(seq, seen uint64) bool {
		return own == nil || own.since > seen || own.boot == a.cfg.Self.Boot && own.last >= seq
	})
	return nil
}

func (a *Applier) load(from io.Reader) error {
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
	if err := cmp.Or(err, h.admission.CheckLevel(a.cfg.Level)); err != nil {
		return err
	}
	if err := a.cfg.Machine.Restore(r); err != nil {
		return err
	}
	// The state machine need not read to the end, where a cut would show.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	a.logTime, a.digest = h.logTime, nil
	a.cfg.Clock.AtLeast(h.logTime * 1000)
	a.setMembers(h.sessions, h.admission)
	a.stateLevel, a.hasState = h.admission.Level, true
	a.cfg.Progress.advance(h.index)
	return nil
}
