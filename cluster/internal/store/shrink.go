package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// Bolt reuses its pages but never gives them back, so its file would keep the
// size of the worst burst for ever. The log is moved to a new file instead.
const (
	// A busy file is up to about twice its entries' cost, and is left alone. The
	// margin also means that a move copies at most a quarter of the file.
	bloatFactor = 4
	bloatSlack  = 1 << 20
	// Appends wait for the reading of each step, and for all of the last one.
	moveBytes = 1 << 20
)

var errMoveDropped = errors.New("the log has changed too much for its copy")

// A move is a copy of the log on its way to replacing the file.
type move struct {
	log      *Log
	to       logFile
	fileSize int64
	removals uint64
	next     uint64
	copied   int64
}

// Shrink replaces the file with a smaller one if it is much larger than the log
// was before its last compaction. Appends and reads go on meanwhile. After an
// error the log is still whole, or the failure has been reported as fatal.
// Only one call may run at a time.
func (l *Log) Shrink(ctx context.Context) error {
	m, err := l.beginMove()
	if m == nil {
		return err
	}
	for done := false; !done && err == nil; {
		err = ctx.Err()
		if err == nil {
			done, err = m.step()
		}
	}
	return m.end(err)
}

func bloated(fileSize, needed int64) bool { return fileSize > bloatFactor*needed+bloatSlack }

// beginMove returns nil if there is nothing to gain.
func (l *Log) beginMove() (*move, error) {
	f := l.folder
	info, err := f.dir.disk.Stat(f.dir.join(logName))
	if err != nil || !bloated(info.Size(), l.beforeCompaction.Load()) {
		return nil, err
	}
	m := &move{log: l, fileSize: info.Size(), removals: l.removals.Load()}
	err = f.write(newLogName, func() (err error) {
		m.to.Database, err = f.dir.openDatabase(newLogName, f.logMode())
		return err
	})
	if err != nil {
		return nil, errors.Join(err, f.dir.remove(newLogName))
	}
	return m, nil
}

// step copies some entries. If they are the last, it puts the copy in place.
func (m *move) step() (done bool, err error) {
	l := m.log
	if err := l.beginWrite(); err != nil {
		return false, err
	}
	entries, err := m.readSome()
	name := newLogName
	done = m.next > l.last() || l.last() == 0
	if done {
		name = logName // appends wait for this write, so if it is slow the log has stalled
		defer l.writing.Unlock()
	} else {
		l.writing.Unlock()
	}
	if err != nil {
		return false, err
	}
	// Even an unsynced log is synced here, or a power cut could leave nothing to recover.
	err = l.folder.write(name, func() error { return errors.Join(m.to.StoreLogs(records(entries)), m.to.Sync()) })
	if err != nil || !done {
		return false, err
	}
	return true, m.swap()
}

// readSome needs l.writing, under which the file holds every entry.
func (m *move) readSome() (entries []*raft.Log, err error) {
	l := m.log
	if l.removals.Load() != m.removals || !bloated(m.fileSize, m.copied) {
		return nil, errMoveDropped
	}
	first, last := l.bounds()
	m.next = max(m.next, first)
	for until := m.copied + moveBytes; last != 0 && m.next <= last && m.copied < until; m.next++ {
		entry := new(raft.Log)
		if err := l.db.read(m.next, entry); err != nil {
			err = damaged(logName, err)
			l.folder.fail(err)
			return nil, err
		}
		entries, m.copied = append(entries, entry), m.copied+Cost(entry)
	}
	return entries, nil
}

// swap needs l.writing. A crash leaves either file under the name, and both are
// whole. No entry may go to the new one until the name is surely its own.
func (m *move) swap() error {
	l, f := m.log, m.log.folder
	// Opened while a failure, such as a lack of descriptors, still costs only the copy.
	dir, err := f.dir.disk.Open(f.dir.path)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }() // nothing was written
	err = f.write(logName, func() error {
		if err := f.dir.disk.Rename(f.dir.join(newLogName), f.dir.join(logName)); err != nil {
			return err
		}
		return dir.Sync()
	})
	if err != nil {
		l.broken = err
		f.fail(err)
		return err
	}
	l.swapping.Lock()
	defer l.swapping.Unlock()
	l.db, m.to = m.to, l.db
	return nil
}

// end gets rid of whichever file is left over.
func (m *move) end(err error) error {
	if errors.Is(err, errMoveDropped) {
		err = nil // the next compaction brings another chance
	}
	err = errors.Join(err, m.to.Close(), m.log.folder.dir.remove(newLogName))
	if err != nil {
		return fmt.Errorf("shrink %s: %w", logName, err)
	}
	return nil
}
