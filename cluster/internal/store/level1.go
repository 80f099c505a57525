package store

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
)

// Below level 2 the log is a raft-boltdb file, which the previous release can open. A new folder starts with one too,
// since it cannot know the level of the cluster that it will join. level1_migrate.go replaces it.
const boltLogName = "log.db"

// Bolt rewrites its last leaf for each append, and splits a leaf only at five records, so a large entry would be
// written about four times. Empty records behind it end its leaf at once. An entry's key leaves room for them.
const (
	spacers     = 4
	spacedBytes = 8 << 10
	keysApart   = 8
)

// One delete transaction holds up every append, so it is kept this small.
const (
	deleteEntries = 1024
	deleteBytes   = 8 << 20
)

// hasBoltLog is true for as long as the file exists, whatever a migration has left beside it.
func (d directory) hasBoltLog() bool {
	_, err := d.disk.Stat(d.join(boltLogName))
	return err == nil
}

// requireLog gives a folder with no log an empty one, if it may.
func (f *Folder) requireLog(mayCreate bool) error {
	if !f.dir.hasBoltLog() && !f.dir.lacks(logName) {
		return nil
	}
	return f.requireDatabase(boltLogName, mayCreate)
}

func (f *Folder) openBoltLog(check func(logFile) error) (logFile, error) {
	mode := disk.Synced
	if f.opts.NoSync {
		mode = disk.Unsynced
	}
	db, err := f.dir.openChecked(boltLogName, mode, func(db disk.Database) error { return check(boltLog{db}) })
	if err != nil {
		return nil, err
	}
	return boltLog{db}, nil
}

func (d directory) readBoltLog(read func(logFile) error) error {
	return d.readDatabase(boltLogName, func(db disk.Database) error { return read(boltLog{db}) })
}

// boltLog implements logFile.
type boltLog struct{ disk.Database }

func (b boltLog) bounds() (first, last uint64, err error) {
	first, err = b.FirstIndex()
	if err == nil {
		last, err = b.LastIndex()
	}
	return first / keysApart, last / keysApart, err
}

func (b boltLog) read(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	err := guarded(func() error { return b.GetLog(index*keysApart, entry) })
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

func (b boltLog) append(entries []*raft.Log) error {
	records, size := make([]*raft.Log, 0, len(entries)+spacers), 0
	for _, e := range entries {
		records = append(records, &raft.Log{
			Index: e.Index * keysApart, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: checksum(e),
		})
		size += len(e.Data)
	}
	for i := 0; i < spacers && size >= spacedBytes; i++ {
		records = append(records, &raft.Log{Index: records[len(records)-1].Index + 1})
	}
	return b.StoreLogs(records)
}

func (b boltLog) truncate(from, last uint64) error { return b.remove(from, last) }

func (b boltLog) dropHead(first uint64, costs []int64) (count uint64, err error) {
	most := uint64(min(len(costs), deleteEntries))
	for size := int64(0); count < most && size < deleteBytes; count++ {
		size += costs[count]
	}
	return count, b.remove(first, first+count-1)
}

func (b boltLog) remove(first, last uint64) error {
	return b.DeleteRange(first*keysApart, last*keysApart+spacers)
}
