package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// entryOverhead is roughly what an entry costs beside its data, on disk and in memory.
	entryOverhead = 256
	cacheBytes    = 4 << 20
)

// Cost is the disk space that an entry is taken to use.
func Cost(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// Log is Raft's log. To its file it adds a cache of the last entries that is bounded in bytes, compaction in short
// steps, and a trailing log measured in bytes. It never has a gap.
type Log struct {
	folder                 *Folder
	keepBytes, keepEntries atomic.Int64
	// termAtOpen is that of the last entry that the file held.
	termAtOpen uint64

	// Using file needs one of writing and swapping. A migration replaces it, with both.
	file     logFile
	swapping wait.RWMutex

	writing     wait.Mutex // held across a write and the bookkeeping after it
	broken      error      // why the file may lack entries that the log has counted
	truncations uint64     // guarded by writing
	late        atomic.Pointer[lateWrite]
	leadsOthers atomic.Pointer[func() bool]

	mu     sync.RWMutex // guards the fields below
	first  uint64
	costs  []int64     // of every entry, from first on
	tail   []*raft.Log // the last entries
	cached int64       // the cost of tail
}

func openLog(f *Folder) (*Log, error) {
	l := &Log{folder: f, writing: wait.NewMutex()}
	var err error
	l.file, err = f.openLogFile(l.scan)
	if err != nil {
		return nil, err
	}
	snapshot := f.Snapshots.Latest()
	if len(l.costs) > 0 && l.first > snapshot.Index+1 {
		err = fmt.Errorf("the log starts at entry %d, and no snapshot covers those before it", l.first)
		err = damaged(snapshotsName, err)
	} else {
		err = l.Reconcile(snapshot)
	}
	if err != nil {
		_ = l.file.Close() // the first error is the one to report
		return nil, err
	}
	return l, nil
}

// scan checks every entry, and notes what it costs.
func (l *Log) scan(file logFile) error {
	first, last, err := file.bounds()
	l.first = first
	if err != nil || last == 0 {
		return err
	}
	if last < l.first {
		return errors.New("its entries are out of order")
	}
	for index := l.first; index <= last; index++ {
		var entry raft.Log
		if err := file.read(index, &entry); err != nil {
			return err
		}
		l.costs = append(l.costs, Cost(&entry))
		l.termAtOpen = entry.Term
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
	err := l.read(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return raft.ErrLogNotFound // Raft compares with ==
	}
	if err != nil {
		l.folder.halt(unreadable(logName, err))
	}
	return nil
}

func (l *Log) read(index uint64, entry *raft.Log) error {
	return l.folder.awaitDescriptor(logName, func() error {
		l.swapping.RLock()
		defer l.swapping.RUnlock()
		return l.file.read(index, entry)
	})
}

// change needs l.writing.
func (l *Log) change(do func() error) error {
	return l.folder.awaitDescriptor(logName, func() error { return l.folder.write(logName, do) })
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
	if err := l.beginWrite(); err != nil {
		return err
	}
	if last := l.last(); last != 0 && start != last+1 {
		l.writing.Unlock()
		return fmt.Errorf("entry %d does not follow entry %d", start, last)
	}
	entries = copies(entries)
	write := func() error { return l.change(func() error { return l.file.append(entries) }) }
	if l.mayOverlap(entries) {
		l.writeLate(entries, write)
		return nil
	}
	defer l.writing.Unlock()
	if err := write(); err != nil {
		return err
	}
	l.remember(entries)
	return nil
}

// copies returns entries that the log may keep. The caller's may be part of a much larger object, and change.
func copies(entries []*raft.Log) []*raft.Log {
	own := make([]*raft.Log, len(entries))
	for i, e := range entries {
		own[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data}
	}
	return own
}

// remember counts entries as part of the log, and caches them.
func (l *Log) remember(entries []*raft.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.costs) == 0 {
		l.first = entries[0].Index
	}
	for _, e := range entries {
		l.tail = append(l.tail, e)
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
