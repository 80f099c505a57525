package store

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// Bolt rewrites its last leaf for each append, and splits a leaf only at five
// records, so a large entry would be written about four times. Empty records
// behind it end its leaf at once. An entry's key leaves room for them.
const (
	spacers     = 4
	spacedBytes = 8 << 10
	keysApart   = 8
)

// logFile is how entries lie in raft-boltdb: checksummed, and spaced out.
type logFile struct{ disk.Database }

func checksum(entry *raft.Log) []byte {
	header := format.AppendUints(make([]byte, 0, 24), entry.Index, entry.Term, uint64(entry.Type))
	return binary.BigEndian.AppendUint32(header[:0], format.Checksum(format.Checksum(0, header), entry.Data))
}

func (f logFile) firstIndex() (uint64, error) {
	key, err := f.FirstIndex()
	return key / keysApart, err
}

func (f logFile) lastIndex() (uint64, error) {
	key, err := f.LastIndex()
	return key / keysApart, err
}

func (f logFile) read(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	err := guarded(func() error { return f.GetLog(index*keysApart, entry) })
	found := entry.Index == index*keysApart
	entry.Index = index
	if err == nil && (!found || !bytes.Equal(entry.Extensions, checksum(entry))) {
		err = errChecksum
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	entry.Extensions = nil
	return nil
}

// records returns what to store for consecutive entries.
func records(entries []*raft.Log) []*raft.Log {
	all, size := make([]*raft.Log, 0, len(entries)+spacers), 0
	for _, e := range entries {
		all = append(all, &raft.Log{
			Index: e.Index * keysApart, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: checksum(e),
		})
		size += len(e.Data)
	}
	for i := 0; i < spacers && size >= spacedBytes; i++ {
		all = append(all, &raft.Log{Index: all[len(all)-1].Index + 1})
	}
	return all
}

func (f logFile) remove(first, last uint64) error {
	return f.DeleteRange(first*keysApart, last*keysApart+spacers)
}
