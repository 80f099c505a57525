package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash"
)

var errCancelled = errors.New("the state could not be saved")

// A sink is a snapshot on its way to the disk. It implements raft.SnapshotSink, for one goroutine.
type sink struct {
	store *Snapshots
	id    snapshotID
	dir   directory // under its temporary name
	meta  snapshotMeta
	state syncingWriter
	sum   hash.Hash64

	ended bool
	// err is the first failure, and once the sink has ended, its outcome.
	err error
}

func (k *sink) open() (err error) {
	if err := k.dir.create(); err != nil {
		return err
	}
	k.state.file, err = k.dir.disk.Create(k.dir.join(stateName))
	return err
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(p []byte) (n int, err error) {
	if k.err == nil && k.store.overtaken(k.id) {
		k.err = ErrOvertaken
	}
	if k.err != nil {
		return 0, k.err
	}
	n, k.err = k.state.Write(p)
	k.sum.Write(p[:n])
	k.meta.Size += int64(n)
	return n, k.err
}

// Close makes the snapshot the latest. A second call returns what the first did.
func (k *sink) Close() error {
	switch {
	case k.ended:
		return k.err
	case k.err != nil:
		return k.end(k.err)
	}
	return k.end(k.finish())
}

// Cancel drops the snapshot, unless it has been closed.
func (k *sink) Cancel() error {
	if !k.ended {
		_ = k.end(cmp.Or(k.err, errCancelled)) // the caller knows why it cancels
	}
	return nil
}

func (k *sink) finish() error {
	err := errors.Join(k.state.file.Sync(), k.state.file.Close())
	k.state.file = nil
	if err != nil {
		return err
	}
	k.meta.CRC = k.sum.Sum(nil)
	k.meta.MembersChecksum = new(k.meta.membersChecksum())
	data, err := json.Marshal(k.meta)
	if err != nil {
		return err
	}
	if err := k.dir.writeFile(metaName, contents(append(data, '\n'))); err != nil {
		return err
	}
	if err := k.dir.sync(); err != nil {
		return err
	}
	return k.store.complete(k.id, k.meta)
}

// end clears up after a success or a failure.
func (k *sink) end(outcome error) error {
	s := k.store
	k.ended, k.err = true, outcome
	s.mu.Lock()
	delete(s.unfinished, k.ID())
	s.mu.Unlock()
	if outcome == nil {
		s.removeObsolete()
		return nil
	}
	if k.state.file != nil {
		_ = k.state.file.Close() // it is deleted next
	}
	_ = removeSnapshot(s.dir, k.ID()+tmpSuffix) // what is left goes after the next success
	if !errors.Is(outcome, ErrOvertaken) {
		k.err = s.Failed(outcome)
	}
	return k.err
}
