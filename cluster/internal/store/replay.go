package store

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/cluster/disk"
)

const replayName = "replaying"

// Replay records which entry a node is applying again after a restart.
//
// Some entries leave the process no chance to name them: they get it killed for its memory, or spin where Go cannot
// preempt them, which stops every goroutine at the next collection. They do the same on replay, and the record then
// tells the next run. New entries are not recorded, so serving costs nothing more.
//
// The record is only advice. It is not synced, and a failure to keep it is ignored.
type Replay struct {
	// Interrupted is the entry in which the previous run ended, or zero.
	Interrupted uint64

	through uint64 // the last entry that the log held at the start
	file    disk.File
}

func openReplay(f *Folder) *Replay {
	r := &Replay{Interrupted: readInterrupted(f.dir), through: f.Log.last()}
	if r.through == 0 {
		return r
	}
	r.file, _ = f.dir.disk.Create(f.dir.join(replayName))
	r.write(r.Interrupted)
	return r
}

func readInterrupted(dir directory) uint64 {
	data, err := dir.readFile(replayName)
	if err != nil || len(data) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(data)
}

// Begin notes that an entry is about to be applied, and reports whether the previous run ended in it.
func (r *Replay) Begin(index uint64) (interrupted bool) {
	if index <= r.through {
		r.write(index)
	}
	return index == r.Interrupted
}

// End notes that the state machine has returned from it.
func (r *Replay) End(index uint64) {
	if index <= r.through {
		r.write(0)
	}
}

func (r *Replay) write(index uint64) {
	if r.file != nil {
		_, _ = r.file.WriteAt(binary.BigEndian.AppendUint64(nil, index), 0)
	}
}

func (r *Replay) close() {
	if r != nil && r.file != nil {
		_ = r.file.Close()
	}
}
