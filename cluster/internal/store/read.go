package store

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// Read passes on what Recover would keep, and changes none of it: first the snapshot, if there is one, and then
// each entry after it.
func Read(r Recovery, restore func(index uint64, state io.Reader) error, keep func(*raft.Log) error) (Salvage, error) {
	return withStopped(r, func(f *Folder, id Identity) (Salvage, error) {
		dir := f.holding(id, snapshotsName).sub(snapshotsName)
		found, err := findSnapshot(dir)
		if err != nil {
			return Salvage{}, err
		}
		if found.id.index != 0 {
			state, err := found.openState(dir)
			if err != nil {
				return Salvage{}, unreadable("snapshot "+found.meta.ID, err)
			}
			if err := errors.Join(restore(found.meta.Index, state), state.Close()); err != nil {
				return Salvage{}, err
			}
		}
		return f.salvage(id, r.Skip, keep)
	})
}
