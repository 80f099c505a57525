package store

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/types"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// maxOpenSegments keeps a log of any length within the descriptors that a node reserves.
const maxOpenSegments = 4

// closedSegments reads the segments before the tail. Only a restart and a follower that is far behind need them, so
// one is opened when it is first read, and reads take turns.
type closedSegments struct {
	mu    wait.RWMutex // guards the fields below, and those of each segment
	known map[uint64]*closedSegment
	open  []*closedSegment // in the order of their opening
}

type closedSegment struct {
	// frames knows where each entry is, and reads through ReadAt. It outlives the file's descriptor.
	frames types.SegmentWriter
	file   disk.File
}

func (c *closedSegment) ReadAt(p []byte, offset int64) (int, error) { return c.file.ReadAt(p, offset) }

// get needs c.mu. The segment's file stays open for as long as that is held.
func (c *closedSegments) get(dir directory, s span) (found *closedSegment, err error) {
	found = c.known[s.ID]
	if found == nil {
		found = new(closedSegment)
		if c.known == nil {
			c.known = map[uint64]*closedSegment{}
		}
		c.known[s.ID] = found
	}
	if found.file == nil {
		if len(c.open) == maxOpenSegments {
			c.closeFile(c.open[0])
		}
		found.file, err = dir.disk.Open(dir.join(s.name()))
		if err != nil {
			return nil, err
		}
		c.open = append(c.open, found)
	}
	if found.frames == nil {
		found.frames, err = findEntries(found, s)
	}
	if err != nil {
		found.frames = nil
	}
	return found, err
}

func (c *closedSegments) read(dir directory, s span, index uint64, entry *raft.Log) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.get(dir, s)
	if err != nil {
		return err
	}
	return readRecord(found.frames, index, entry)
}

// findEnd returns the last entry of a log whose tail an earlier run has left, and whether it should have more.
func (c *closedSegments) findEnd(dir directory, s span) (last uint64, doubt bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.get(dir, s)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, types.ErrCorrupt) {
		return s.Base - 1, true, nil
	}
	if err != nil {
		return 0, false, err
	}
	last = max(found.frames.LastIndex(), s.Base-1)
	whole, err := reachesMark(found, last)
	return last, !whole, err
}

func (c *closedSegments) forget(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found := c.known[id]; found != nil && found.file != nil {
		c.closeFile(found)
	}
	delete(c.known, id)
}

func (c *closedSegments) closeFiles() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.open) > 0 {
		c.closeFile(c.open[0])
	}
}

// closeFile needs c.mu.
func (c *closedSegments) closeFile(s *closedSegment) {
	_ = s.file.Close() // nothing was written
	s.file = nil
	c.open = slices.DeleteFunc(c.open, func(other *closedSegment) bool { return other == s })
}
