package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A snapshot is a magic string and a version, then blocks: a length, a CRC-32C
// of all data so far, and the data. An empty block ends it. Each block is
// checked before it is handed on, so a state machine never parses damage.
const (
	snapshotMagic   = "MFLYSNAP"
	snapshotVersion = 1
	blockHeader     = 8
	blockSize       = 256 << 10
)

// SnapshotWriter cuts a stream into checksummed blocks.
type SnapshotWriter struct {
	to    io.Writer
	block []byte
	sum   uint32
}

// NewSnapshotWriter starts a snapshot on to.
func NewSnapshotWriter(to io.Writer) (*SnapshotWriter, error) {
	_, err := to.Write(append([]byte(snapshotMagic), snapshotVersion))
	return &SnapshotWriter{to: to, block: make([]byte, blockHeader)}, err
}

func (w *SnapshotWriter) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		n := min(len(p)-done, blockHeader+blockSize-len(w.block))
		w.block = append(w.block, p[done:done+n]...)
		done += n
		if len(w.block) == blockHeader+blockSize {
			if err := w.flush(); err != nil {
				return done, err
			}
		}
	}
	return len(p), nil
}

func (w *SnapshotWriter) flush() error {
	w.sum = Checksum(w.sum, w.block[blockHeader:])
	binary.BigEndian.PutUint32(w.block, uint32(len(w.block)-blockHeader))
	binary.BigEndian.PutUint32(w.block[4:], w.sum)
	_, err := w.to.Write(w.block)
	w.block = w.block[:blockHeader]
	return err
}

// Close writes what is buffered and the end mark.
func (w *SnapshotWriter) Close() error {
	if len(w.block) > blockHeader {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.flush()
}

// SnapshotReader returns the stream that a SnapshotWriter was given.
type SnapshotReader struct {
	from   io.Reader
	buf    []byte
	unread []byte
	sum    uint32
	err    error
}

// NewSnapshotReader checks the start of a snapshot.
func NewSnapshotReader(from io.Reader) (*SnapshotReader, error) {
	r := &SnapshotReader{from: from, buf: make([]byte, blockSize)}
	start := r.buf[:len(snapshotMagic)+1]
	if err := r.fill(start); err != nil {
		return nil, err
	}
	if string(start[:len(snapshotMagic)]) != snapshotMagic {
		return nil, errors.New("not a Mayfly snapshot")
	}
	if v := start[len(snapshotMagic)]; v != snapshotVersion {
		return nil, fmt.Errorf("snapshot format %d is unknown to this build, which reads format %d", v, snapshotVersion)
	}
	return r, nil
}

// CheckSnapshot reads a snapshot up to its end mark and no further.
func CheckSnapshot(from io.Reader) error {
	r, err := NewSnapshotReader(from)
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return err
}

func (r *SnapshotReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.err = r.nextBlock()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *SnapshotReader) nextBlock() error {
	if err := r.fill(r.buf[:blockHeader]); err != nil {
		return err
	}
	size, want := binary.BigEndian.Uint32(r.buf), binary.BigEndian.Uint32(r.buf[4:])
	if size > blockSize {
		return errors.New("a block's length is damaged")
	}
	if err := r.fill(r.buf[:size]); err != nil {
		return err
	}
	r.sum = Checksum(r.sum, r.buf[:size])
	if r.sum != want {
		return errors.New("checksum mismatch")
	}
	if size == 0 {
		return io.EOF
	}
	r.unread = r.buf[:size]
	return nil
}

func (r *SnapshotReader) fill(p []byte) error {
	_, err := io.ReadFull(r.from, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errShort
	}
	return err
}
