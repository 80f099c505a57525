package importer

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
)

const (
	readBufferBytes = 64 << 10
	// StandardStream, in place of a file's name, means standard input or output.
	StandardStream = "-"
	gzipMagic      = "\x1f\x8b"
)

var errInterrupted = errors.New("interrupted")

// input is an RDB file, perhaps compressed, that can be read again and again.
type input struct {
	name string
	file *os.File
	size int64
}

// openInput copies what is not a regular file, such as a pipe, to a temporary one.
func openInput(ctx context.Context, path string) (in *input, err error) {
	in = &input{name: "standard input", file: os.Stdin}
	if path != StandardStream {
		in.name = path
		in.file, err = os.Open(path)
		if err != nil {
			return nil, err
		}
	}
	info, err := in.file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder, and not an RDB file", in.name)
	case isTerminal(info):
		err = fmt.Errorf("%s is a terminal or a device, and not an RDB file", in.name)
	case info.Mode().IsRegular():
		in.size = info.Size()
	default:
		err = in.spool(ctx, in.file)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func isTerminal(info os.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return info.Mode()&os.ModeCharDevice != 0 && (err != nil || !os.SameFile(info, null))
}

func (in *input) spool(ctx context.Context, pipe io.ReadCloser) error {
	kept, err := os.CreateTemp("", "mayfly-import-*")
	if err != nil {
		return fmt.Errorf("keep a copy of %s, to check it before it is loaded: %w", in.name, err)
	}
	copied := make(chan error, 1)
	in.file = kept
	// With no name, it goes when the process ends in any way.
	if err := os.Remove(kept.Name()); err != nil {
		return err
	}
	go func() {
		_, err := io.Copy(kept, pipe)
		copied <- errors.Join(err, pipe.Close())
	}()
	select {
	case <-ctx.Done():
		return errInterrupted
	case err = <-copied:
	}
	if err != nil {
		return fmt.Errorf("keep a copy of %s in %s, which TMPDIR can change: %w", in.name, os.TempDir(), err)
	}
	in.size, err = kept.Seek(0, io.SeekCurrent)
	return err
}

func (in *input) close() { _ = in.file.Close() } // it was only read

// read visits the whole file.
func (in *input) read(ctx context.Context, visitor rdb.Visitor, o *Options, doing string) (rdb.Header, error) {
	defer context.AfterFunc(ctx, in.close)()
	m := &meter{Reader: io.NewSectionReader(in.file, 0, in.size), total: in.size}
	defer every(time.Second, func() { o.report("%s: %v", doing, m) })()
	header, err := readUnpacked(bufio.NewReaderSize(m, readBufferBytes), visitor)
	switch {
	case err != nil && ctx.Err() != nil:
		err = errInterrupted
	case errors.As(err, new(*rdb.FormatError)), errors.As(err, new(gzipError)):
		err = fmt.Errorf("%s: %w", in.name, err)
	}
	return header, err
}

// unpack returns r itself unless it is compressed.
func unpack(r *bufio.Reader) (*bufio.Reader, error) {
	if start, _ := r.Peek(len(gzipMagic)); string(start) != gzipMagic { // a failure to read is met again
		return r, nil
	}
	unpacker, err := gzip.NewReader(r)
	if err != nil {
		return nil, gzipError{err}
	}
	return bufio.NewReaderSize(gzipReader{unpacker}, readBufferBytes), nil
}

func readUnpacked(r *bufio.Reader, visitor rdb.Visitor) (rdb.Header, error) {
	file, err := unpack(r)
	if err != nil {
		return rdb.Header{}, err
	}
	header, err := rdb.ReadFile(file, visitor)
	if err == nil && file != r {
		_, err = io.Copy(io.Discard, file) // gzip's own checksum comes last
	}
	return header, err
}

// gzipError is a fault in a file's compression, as opposed to its content.
type gzipError struct{ error }

func (e gzipError) Error() string { return "its gzip data is damaged or cut short: " + e.error.Error() }

type gzipReader struct{ io.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = gzipError{err}
	}
	return n, err
}
