package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// A segment's file is one page of our own, and then a segment of hashicorp/raft-wal:
//
//	| synced mark | header | entry | commit | entry | entry | commit | zeros ...
//
// An append is one write and one sync. It ends in a commit frame with a checksum, by which raft-wal finds a write that
// a power cut tore, and drops it. But damage to an acknowledged write looks the same, and so does damage to any frame
// before it. The synced mark tells them apart. It is the index of the last entry, written after each sync and before
// the append returns, and so never reaches the disk ahead of its entries. A segment that ends before its mark has
// lost some.
//
// The mark costs no sync of its own, but goes with the next. So after a power cut it may be one append behind.
const (
	pageBytes = 4 << 10
	markBytes = 8 + checksumBytes

	// A write that makes a file longer also costs a commit of the file system's journal. So small appends overwrite
	// zeros, which are written ahead of them. For a large one the zeros would cost more than they save.
	smallAppendBytes = 32 << 10
	zerosAheadBytes  = 256 << 10
)

var zeros [pageBytes]byte

func (s span) info() types.SegmentInfo {
	// With no limit to its size, raft-wal never seals a segment.
	return types.SegmentInfo{ID: s.ID, BaseIndex: s.Base, MinIndex: s.Base, SizeLimit: math.MaxUint32}
}

func (s span) name() string { return segment.FileName(s.info()) }

// A tail is the segment that takes appends.
type tail struct {
	file   disk.File
	frames types.SegmentWriter
	// used and length count the bytes after the mark's page: those of frames, and those of frames and zeros.
	used, length int64
	encoded      []byte // reused by each append
}

// createTail syncs the new file, but not its name.
func createTail(dir directory, s span) (*tail, error) {
	file, err := dir.disk.Create(dir.join(s.name()))
	if err != nil {
		return nil, err
	}
	t := &tail{file: file}
	t.frames, err = segment.NewFiler("", oneFile{file: frameFile{from: file, to: t}}).Create(s.info())
	if err := errors.Join(err, t.mark(0), file.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

func (t *tail) append(entries []*raft.Log, sync bool) error {
	records := make([]types.LogEntry, len(entries))
	t.encoded = t.encoded[:0]
	for i, e := range entries {
		start := len(t.encoded)
		t.encoded = appendRecord(t.encoded, e)
		records[i] = types.LogEntry{Index: e.Index, Data: t.encoded[start:]}
		if len(records[i].Data) > segment.MaxEntrySize {
			return segment.ErrTooBig // raft-wal would write it, and refuse to read it
		}
	}
	err := t.frames.Append(records)
	if err == nil && sync {
		err = t.file.Sync()
	}
	if err != nil {
		return err
	}
	return t.mark(entries[len(entries)-1].Index)
}

// WriteAt is how raft-wal writes an append.
func (t *tail) WriteAt(frames []byte, offset int64) (int, error) {
	n, err := t.file.WriteAt(frames, pageBytes+offset)
	t.used = offset + int64(n)
	if err != nil || t.used <= t.length {
		return n, err
	}
	t.length = t.used
	if n < smallAppendBytes {
		err = t.writeZerosAhead()
	}
	return n, err
}

// writeZerosAhead at most doubles the file, so that a small log stays small. It writes a page at a time, because Linux
// would cache a longer write as one unit, and count all of that as dirty at each append.
func (t *tail) writeZerosAhead() error {
	for end := t.used + min(t.used, zerosAheadBytes); t.length < end; {
		n, err := t.file.WriteAt(zeros[t.length%pageBytes:], pageBytes+t.length)
		if err != nil {
			return err
		}
		t.length += int64(n)
	}
	return nil
}

func encodeMark(index uint64) []byte {
	mark := binary.BigEndian.AppendUint64(make([]byte, 0, markBytes), index)
	return binary.BigEndian.AppendUint32(mark, format.Checksum(0, mark))
}

func (t *tail) mark(index uint64) error {
	_, err := t.file.WriteAt(encodeMark(index), 0)
	return err
}

// reachesMark reports whether a segment that ends at an entry holds all that its mark says were synced.
func reachesMark(file io.ReaderAt, last uint64) (bool, error) {
	mark := make([]byte, markBytes)
	if _, err := file.ReadAt(mark, 0); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	index := binary.BigEndian.Uint64(mark)
	return bytes.Equal(mark, encodeMark(index)) && index <= last, nil
}

// findEntries goes through the frames of a segment that takes no more appends, up to its last whole commit.
func findEntries(file io.ReaderAt, s span) (types.SegmentWriter, error) {
	return segment.NewFiler("", oneFile{file: frameFile{from: file}}).RecoverTail(s.info())
}

// A record is an entry's checksum, its term and type as varints, and its data. Its place gives its index.
func appendRecord(to []byte, entry *raft.Log) []byte {
	to = append(to, checksum(entry)...)
	to = format.AppendUints(to, entry.Term, uint64(entry.Type))
	return append(to, entry.Data...)
}

func readRecord(from types.SegmentReader, index uint64, entry *raft.Log) error {
	buffer, err := from.GetLog(index)
	if errors.Is(err, types.ErrNotFound) {
		return errors.New("its segment ends before it") // which is damage, unlike raft.ErrLogNotFound
	}
	if err != nil {
		return err
	}
	defer func() { _ = buffer.Close() }() // it only goes back to a pool
	record := buffer.Bs
	if len(record) < checksumBytes {
		return errChecksum
	}
	rest := bytes.NewBuffer(record[checksumBytes:])
	term, badTerm := binary.ReadUvarint(rest)
	kind, badKind := binary.ReadUvarint(rest)
	*entry = raft.Log{Index: index, Term: term, Type: raft.LogType(kind), Data: bytes.Clone(rest.Bytes())}
	if badTerm != nil || badKind != nil || !bytes.Equal(record[:checksumBytes], checksum(entry)) {
		return errChecksum
	}
	return nil
}

// frameFile is the part of a file that raft-wal sees. Syncing and closing are left to the file's owner.
type frameFile struct {
	from io.ReaderAt
	to   io.WriterAt // nil unless it is the tail
}

func (f frameFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.from.ReadAt(p, pageBytes+offset)
}

func (f frameFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.to == nil {
		return 0, fmt.Errorf("write to a closed segment: %w", errors.ErrUnsupported)
	}
	return f.to.WriteAt(p, offset)
}

func (frameFile) Sync() error  { return nil }
func (frameFile) Close() error { return nil }

// oneFile hands raft-wal a file that is open already. Creating and recovering a segment need no other call.
type oneFile struct {
	types.VFS
	file frameFile
}

func (o oneFile) Create(_, _ string, _ uint64) (types.WritableFile, error) { return o.file, nil }
func (o oneFile) OpenWriter(_, _ string) (types.WritableFile, error)       { return o.file, nil }
