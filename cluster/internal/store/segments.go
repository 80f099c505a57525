package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// A segment is closed at half of the log that is kept behind a snapshot, within these limits. So what compaction
// cannot yet delete is small beside the log.
const (
	minSegmentBytes = 64 << 10
	maxSegmentBytes = 64 << 20
	// overdueBytes is how far a segment may grow while there is no descriptor for the next. Its offsets have 32 bits.
	overdueBytes = 1 << 30
)

// segments implements logFile as a directory of files, each with a run of entries, and a manifest that lists them.
//
// An append touches only the last file, the tail. Every other change takes effect by replacing the manifest: a file
// is synced before a manifest lists it, and deleted only after one has dropped it. No frame is ever overwritten. After
// a truncation or a restart the log goes on in a new file, so what is left of an old write cannot pass for a new one.
//
// The files' format is raft-wal's, but its own list of segments is not used. That keeps a descriptor for every file,
// makes a missing tail anew, and takes no append after a crash between sealing a segment and starting the next. Its
// package also imports one that takes over the standard logger of any program that embeds a node.
type segments struct {
	dir    directory
	closed closedSegments
	// inDoubt says that the tail that was loaded may have lost entries which it had acknowledged.
	inDoubt bool

	// These are set by resume, and belong to the writer.
	folder *Folder
	handle disk.File // on dir, so that no lack of descriptors can come between a rename and its sync
	noSync bool

	// mu guards the fields below, which only the writer changes. A reader holds it while it uses a file.
	mu       wait.RWMutex
	manifest manifest
	tail     *tail // nil until the first append after a start or a truncation
	last     uint64
}

// loadSegments opens a log for reading.
func loadSegments(dir directory) (*segments, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	s := &segments{dir: dir, manifest: m}
	if len(m.Segments) == 0 {
		return s, nil
	}
	final := m.Segments[len(m.Segments)-1]
	s.last = final.Last
	if final.Last == 0 {
		s.last, s.inDoubt, err = s.closed.findEnd(dir, final)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.manifest = m.through(s.last)
	if len(s.manifest.Segments) == 0 {
		s.last = 0
	}
	return s, nil
}

// resume makes the log writable. It fixes the end that loadSegments found, and deletes what a crash left behind.
func (s *segments) resume(f *Folder) (err error) {
	s.folder, s.noSync = f, f.opts.NoSync
	s.handle, err = s.dir.disk.Open(s.dir.path)
	if err != nil {
		return err
	}
	// A killed run may have left its last append in the page cache.
	if err := s.Sync(); err != nil {
		return err
	}
	if err := s.commit(s.manifest, nil); err != nil {
		return err
	}
	return s.dir.removeIf(func(name string) bool {
		listed := slices.ContainsFunc(s.manifest.Segments, func(listed span) bool { return listed.name() == name })
		return !listed && name != manifestName
	})
}

func (s *segments) bounds() (first, last uint64, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.last == 0 {
		return 0, 0, nil
	}
	return s.manifest.First, s.last, nil
}

func (s *segments) read(index uint64, entry *raft.Log) (err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.last == 0 || index < s.manifest.First || index > s.last {
		return fmt.Errorf("entry %d: %w", index, raft.ErrLogNotFound)
	}
	in := s.manifest.holding(index)
	if in.Last == 0 {
		err = readRecord(s.tail.frames, index, entry)
	} else {
		err = s.closed.read(s.dir, in, index, entry)
	}
	if err != nil {
		return fmt.Errorf("%s: entry %d: %w", in.name(), index, err)
	}
	return nil
}

func (s *segments) append(entries []*raft.Log) error {
	if s.tail == nil || s.tail.used >= min(max(s.folder.Log.keepBytes.Load()/2, minSegmentBytes), maxSegmentBytes) {
		err := s.startTail(entries[0].Index)
		canWait := outOfDescriptors(err) && s.tail != nil && s.tail.used < overdueBytes
		if err != nil && !canWait {
			return err
		}
	}
	if err := s.tail.append(entries, !s.noSync); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = entries[len(entries)-1].Index
	return nil
}

func (s *segments) startTail(base uint64) error {
	next := s.manifest.withTail(base)
	t, err := createTail(s.dir, next.holding(base))
	if err != nil {
		return err
	}
	err = s.handle.Sync()
	if err == nil {
		err = s.commit(next, t)
	}
	if err != nil && s.tail != t {
		return errors.Join(err, t.file.Close())
	}
	return err
}

func (s *segments) truncate(from, _ uint64) error { return s.commit(s.manifest.through(from-1), nil) }

// dropHead deletes at most one file.
func (s *segments) dropHead(first uint64, costs []int64) (count uint64, err error) {
	through := first + uint64(len(costs)) - 1
	if in := s.manifest.holding(first); in.Last != 0 {
		through = min(through, in.Last)
	}
	if through == s.last {
		err = s.truncate(first, through)
	} else {
		err = s.commit(s.manifest.from(through+1), s.tail)
	}
	return through - first + 1, err
}

// commit replaces the manifest and the tail. If it fails for lack of a descriptor, nothing has changed.
func (s *segments) commit(next manifest, nextTail *tail) error {
	data, err := next.encode()
	if err != nil {
		return err
	}
	const unfinished = manifestName + tmpSuffix
	if err := s.dir.writeFile(unfinished, contents(data)); err != nil {
		return err
	}
	if err := s.dir.disk.Rename(s.dir.join(unfinished), s.dir.join(manifestName)); err != nil {
		return err
	}
	if err := s.handle.Sync(); err != nil {
		return err
	}
	old, oldTail := s.manifest, s.tail
	s.adopt(next, nextTail)
	if oldTail != nil && oldTail != nextTail {
		err = oldTail.file.Close()
	}
	for _, gone := range old.Segments {
		if !next.lists(gone.ID) {
			s.closed.forget(gone.ID)
			_ = s.dir.remove(gone.name()) // the next start deletes what is left
		}
	}
	return err
}

func (s *segments) adopt(next manifest, nextTail *tail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifest, s.tail = next, nextTail
	if len(next.Segments) == 0 {
		s.last = 0
	} else if nextTail == nil {
		s.last = next.Segments[len(next.Segments)-1].Last
	}
}

// Sync syncs every segment.
func (s *segments) Sync() error {
	for _, each := range s.manifest.Segments {
		file, err := s.dir.disk.Open(s.dir.join(each.name()))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Close gives up the descriptors. A log that is only read opens them again as it needs them.
func (s *segments) Close() error {
	s.closed.closeFiles()
	var err error
	if s.tail != nil {
		err = s.tail.file.Close()
	}
	if s.handle != nil {
		err = errors.Join(err, s.handle.Close())
	}
	return err
}
