package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	// entryOverhead is roughly what Bolt spends on an entry beside its data.
	entryOverhead = 256
	cacheBytes    = 4 << 20
	// One delete transaction holds up every append, so it is kept this small.
	deleteEntries = 1024
	deleteBytes   = 8 << 20
)

// Cost is the disk space that an entry is taken to use.
func Cost(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// Log is Raft's log in raft-boltdb, with what that lacks: a checksum on every
// entry, a cache of the tail bounded in bytes, compaction in short steps, and
// a trailing log measured in bytes. It never has a gap.
type Log struct {
	folder *Folder
	db     logFile
	keep   atomic.Int64

	writing     sync.Mutex // held across a write and the bookkeeping after it
	late        atomic.Pointer[lateWrite]
	leadsOthers atomic.Pointer[func() bool]

	mu     sync.RWMutex
	first  uint64
	costs  []int64     // of every entry, from first on
	tail   []*raft.Log // the last entries
	cached int64       // the cost of tail
}

func openLog(f *Folder) (*Log, error) {
	l := &Log{folder: f}
	var err error
	if l.db.BoltStore, err = f.openBolt(logName, f.opts.NoSync, l.scan); err != nil {
		return nil, err
	}
	snapshot := f.Snapshots.Latest()
	if len(l.costs) > 0 && l.first > snapshot.Index+1 {
		err = damaged(snapshotsName, fmt.Errorf("the log starts at entry %d, and no snapshot covers those before it", l.first))
	} else {
		err = l.Reconcile(snapshot)
	}
	if err != nil {
		_ = l.db.Close() // the first error is the one to report
		return nil, err
	}
	return l, nil
}

func (l *Log) scan(store *raftboltdb.BoltStore) (err error) {
	db := logFile{store}
	if l.first, err = db.firstIndex(); err != nil {
		return err
	}
	last, err := db.lastIndex()
	if err != nil || last == 0 {
		return err
	}
	if last < l.first {
		return errors.New("its entries are out of order")
	}
	for index := l.first; index <= last; index++ {
		var entry raft.Log
		if err := db.read(index, &entry); err != nil {
			return err
		}
		l.costs = append(l.costs, Cost(&entry))
	}
	return nil
}

func (l *Log) bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.costs) == 0 {
		return 0, 0
	}
	return l.first, l.first + uint64(len(l.costs)) - 1
}

func (l *Log) last() uint64 {
	_, last := l.bounds()
	return last
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) { return l.last(), nil }

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	if len(l.tail) > 0 && index-l.tail[0].Index < uint64(len(l.tail)) {
		*entry = *l.tail[index-l.tail[0].Index]
		l.mu.RUnlock()
		return nil
	}
	l.mu.RUnlock()
	err := l.db.read(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return raft.ErrLogNotFound // Raft compares with ==
	}
	if err != nil {
		l.folder.halt(damaged(logName, err))
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if err := l.append(entries); err != nil {
		l.folder.halt(err)
	}
	return nil
}

func (l *Log) append(entries []*raft.Log) error {
	start := entries[0].Index
	if last := l.last(); last != 0 && start > last+1 {
		// An installed snapshot covers the gap, and all before it.
		if err := l.dropThrough(last); err != nil {
			return err
		}
	}
	stored := records(entries)
	write := func() error { return l.folder.write(logName, func() error { return l.db.StoreLogs(stored) }) }
	if err := l.beginWrite(); err != nil {
		return err
	}
	var err error
	if last := l.last(); last != 0 && start != last+1 {
		err = fmt.Errorf("entry %d does not follow entry %d", start, last)
	} else if l.mayOverlap(entries) {
		l.writeLate(entries, write)
		return nil
	} else if err = write(); err == nil {
		l.remember(entries)
	}
	l.writing.Unlock()
	return err
}

// remember counts entries as part of the log, and caches them.
func (l *Log) remember(entries []*raft.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.costs) == 0 {
		l.first = entries[0].Index
	}
	for _, e := range entries {
		// A copy, since the caller's entry may be part of a much larger object.
		l.tail = append(l.tail, &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data})
		l.costs = append(l.costs, Cost(e))
		l.cached += Cost(e)
	}
	for l.cached > cacheBytes && len(l.tail) > len(entries) {
		l.evictOldest()
	}
}

func (l *Log) evictOldest() {
	l.cached -= Cost(l.tail[0])
	l.tail[0] = nil
	l.tail = l.tail[1:]
}

// Keep sets how many bytes of entries outlive a snapshot that covers them, for
// followers that are a little behind.
func (l *Log) Keep(bytes int64) { l.keep.Store(bytes) }

// DeleteRange implements raft.LogStore. Raft deletes either what a snapshot
// covers, where it does not mind if some is left, or a conflicting tail.
func (l *Log) DeleteRange(from, to uint64) error {
	var err error
	if to <= l.folder.Snapshots.Latest().Index {
		err = l.dropThrough(min(to, l.lastUnkept()))
	} else {
		err = l.truncate(from)
	}
	if err != nil {
		l.folder.halt(err)
	}
	return nil
}

func (l *Log) lastUnkept() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	room := l.keep.Load()
	for i, cost := range slices.Backward(l.costs) {
		if room -= cost; room < 0 {
			return l.first + uint64(i)
		}
	}
	return 0
}

// truncate removes the entries from an index on, in one transaction.
func (l *Log) truncate(from uint64) error {
	if err := l.beginWrite(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	first, last := l.bounds()
	if last == 0 || from > last {
		return nil
	}
	from = max(from, first)
	if err := l.folder.write(logName, func() error { return l.db.remove(from, last) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.costs, l.tail, l.cached = l.costs[:from-first], nil, 0
	return nil
}

// dropThrough removes the entries up to an index, oldest first, letting appends in between.
func (l *Log) dropThrough(index uint64) error {
	for {
		if done, err := l.dropSome(index); done || err != nil {
			return err
		}
	}
}

func (l *Log) dropSome(through uint64) (done bool, err error) {
	if err := l.beginWrite(); err != nil {
		return false, err
	}
	defer l.writing.Unlock()
	first, last := l.bounds()
	if last == 0 || first > through {
		return true, nil
	}
	var count uint64
	for size := int64(0); first+count <= min(through, last) && count < deleteEntries && size < deleteBytes; count++ {
		size += l.costs[count]
	}
	if err := l.folder.write(logName, func() error { return l.db.remove(first, first+count-1) }); err != nil {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.first, l.costs = first+count, l.costs[count:]
	for len(l.tail) > 0 && l.tail[0].Index < l.first {
		l.evictOldest()
	}
	return false, nil
}

// Reconcile drops the entries that a snapshot covers unless they lead up to
// it. Raft keeps them, and as leader could hand out ones that never committed.
func (l *Log) Reconcile(snapshot Mark) error {
	var entry raft.Log
	err := l.db.read(snapshot.Index, &entry)
	switch {
	case err == nil && entry.Term == snapshot.Term:
		return nil
	case err == nil || errors.Is(err, raft.ErrLogNotFound):
		return l.dropThrough(snapshot.Index)
	}
	return damaged(logName, err)
}
