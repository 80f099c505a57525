package store

import (
	"errors"
	"slices"

	"github.com/hashicorp/raft"
)

// Keep sets how much of the log outlives a snapshot that covers it, for followers that are a little behind: so many
// bytes, and at least so many entries.
func (l *Log) Keep(bytes, entries int64) {
	l.keepBytes.Store(bytes)
	l.keepEntries.Store(entries)
}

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
	room, least := l.keepBytes.Load(), l.keepEntries.Load()
	for i, cost := range slices.Backward(l.costs) {
		room -= cost
		least--
		if room < 0 && least < 0 {
			return l.first + uint64(i)
		}
	}
	return 0
}

// truncate removes the entries from an index on, all or none.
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
	l.truncations++
	if err := l.change(func() error { return l.file.truncate(from, last) }); err != nil {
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
	err = l.change(func() (err error) {
		count, err = l.file.dropHead(first, l.costs[:min(through, last)-first+1])
		return err
	})
	if err != nil {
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
func (l *Log) Reconcile(snapshot SnapshotInfo) error {
	var entry raft.Log
	err := l.read(snapshot.Index, &entry)
	switch {
	case err == nil && entry.Term == snapshot.Term:
		return nil
	case err == nil || errors.Is(err, raft.ErrLogNotFound):
		return l.dropThrough(snapshot.Index)
	}
	return damaged(logName, err)
}
