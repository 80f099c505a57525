package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// A migration copies the Bolt log to segments while the node runs:
//
//  1. node.json takes format 2, at which the previous release refuses the folder.
//  2. The entries are copied in steps, under a manifest that calls the copy partial.
//  3. With appends held up, the last entries are copied and the manifest calls the copy whole.
//  4. log.db is removed, and the folder synced. Then appends go to the segments.
//
// The removal is the one step that decides. A start that finds log.db deletes the copy.
type migration struct {
	log *Log
	to  *segments
	// next is the entry to copy next, and truncations the log's count as of the entries before it.
	next, truncations uint64
	// stepBytes is how much a step copies. Appends wait for the reading of each step, and for all of the last.
	stepBytes int64
}

// Migrate moves the log to the format of level 2, unless it is there already. Appends and reads go on meanwhile. After
// an error the log is still whole, or the failure has been reported as fatal. Only one call may run at a time.
func (l *Log) Migrate(ctx context.Context) error {
	m, err := l.beginMigration()
	if m == nil {
		return err
	}
	for done := false; !done && err == nil; {
		err = ctx.Err()
		if err == nil {
			done, err = m.step()
		}
	}
	if err != nil {
		return m.abandon(err)
	}
	return nil
}

// beginMigration returns nil if there is nothing to do.
func (l *Log) beginMigration() (*migration, error) {
	f := l.folder
	if _, old := l.file.(boltLog); !old {
		return nil, nil
	}
	if !f.Update(func(id *Identity) bool { id.LevelTwo = true; return true }) {
		return nil, fmt.Errorf("%s could not be written", identityName)
	}
	m := &migration{log: l, stepBytes: 8 << 20}
	m.to = &segments{dir: f.dir.sub(logName), manifest: manifest{Partial: true}}
	err := f.write(copyName, func() error {
		if err := errors.Join(f.dir.remove(logName), m.to.dir.create(), f.dir.sync()); err != nil {
			return err
		}
		return m.to.resume(f)
	})
	if err != nil {
		return nil, m.abandon(err)
	}
	// Even an unsynced log is synced here, or a power cut could leave nothing to recover.
	m.to.noSync = false
	return m, nil
}

// copyName stands for the copy in errors. A slow write to it is no stall of the log.
const copyName = "the copy of " + boltLogName

// step copies some entries. If they are the last, it puts the copy in place.
func (m *migration) step() (done bool, err error) {
	l := m.log
	if err := l.beginWrite(); err != nil {
		return false, err
	}
	// The copy starts again if entries in it have been replaced, or those after it compacted away.
	first, last := l.bounds()
	restart := l.truncations != m.truncations || m.next < first || last == 0
	if restart {
		m.next, m.truncations = first, l.truncations
	}
	entries, err := m.readSome(last)
	name := copyName
	done = m.next > last || last == 0
	if done {
		name = logName
		defer l.writing.Unlock()
	} else {
		l.writing.Unlock()
	}
	if err != nil {
		return false, err
	}
	err = l.folder.write(name, func() error { return m.extend(entries, restart) })
	if err != nil || !done {
		return false, err
	}
	return true, m.swap(first)
}

// readSome needs l.writing, under which the file holds every entry.
func (m *migration) readSome(last uint64) (entries []*raft.Log, err error) {
	for size := int64(0); last != 0 && m.next <= last && size < m.stepBytes; m.next++ {
		entry := new(raft.Log)
		if err := m.log.file.read(m.next, entry); err != nil {
			err = damaged(boltLogName, err)
			m.log.folder.fail(err)
			return nil, err
		}
		entries = append(entries, entry)
		size += Cost(entry)
	}
	return entries, nil
}

func (m *migration) extend(entries []*raft.Log, restart bool) error {
	if first, last, _ := m.to.bounds(); restart && last != 0 {
		if err := m.to.truncate(first, last); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return m.to.append(entries)
}

// swap needs l.writing. No entry may go to the segments until log.db is surely gone.
func (m *migration) swap(first uint64) error {
	l, f := m.log, m.log.folder
	// Opened while a failure, such as a lack of descriptors, still costs only the copy.
	dir, err := f.dir.disk.Open(f.dir.path)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }() // nothing was written
	whole := m.to.manifest.from(first)
	whole.Partial = false
	if err := f.write(logName, func() error { return m.to.commit(whole, m.to.tail) }); err != nil {
		return err
	}
	err = f.write(logName, func() error { return errors.Join(f.dir.remove(boltLogName), dir.Sync()) })
	if err != nil {
		l.broken = err
		f.fail(err)
		return err
	}
	m.to.noSync = f.opts.NoSync
	l.swapping.Lock()
	old := l.file
	l.file = m.to
	l.swapping.Unlock()
	_ = old.Close() // its file is gone
	return nil
}

// abandon deletes the copy, unless that may already be the only log.
func (m *migration) abandon(cause error) error {
	err := errors.Join(cause, m.to.Close())
	if dir := m.log.folder.dir; dir.hasBoltLog() {
		err = errors.Join(err, dir.remove(logName))
	}
	return fmt.Errorf("migrate %s: %w", boltLogName, err)
}
