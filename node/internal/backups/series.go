package backups

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
)

const (
	// nameLayout ends a file's name. Names sort by time.
	nameLayout  = "20060102T150405Z.rdb"
	gzipSuffix  = ".gz"
	bufferBytes = 64 << 10
)

// series is the files of one node of one cluster.
type series struct{ dir, prefix string }

func newSeries(dir, clusterID, node string) series {
	return series{dir, "mayfly-" + clusterID + "-" + url.PathEscape(node) + "-"}
}

// saved is one of those files.
type saved struct {
	path  string
	taken time.Time
	bytes int64
}

// list returns the files, oldest first.
func (s series) list() (found []saved, err error) {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), s.prefix)
		taken, malformed := time.Parse(nameLayout, strings.TrimSuffix(rest, gzipSuffix))
		if !ours || malformed != nil {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			found = append(found, saved{filepath.Join(s.dir, entry.Name()), taken, info.Size()})
		}
	}
	return found, err
}

// prune leaves keep files: the latest, even if the clock has been set back, and the newest of the others.
func (s series) prune(keep int, latest saved) error {
	others, err := s.list()
	others = slices.DeleteFunc(others, func(f saved) bool { return f.path == latest.path })
	for _, old := range others[:max(len(others)+1-keep, 0)] {
		err = errors.Join(err, os.Remove(old.path))
	}
	return err
}

// add gives a file its name only once it is on disk and has been read back whole.
func (s series) add(ctx context.Context, taken time.Time, compress bool, save func(io.Writer) error) (saved, error) {
	added := saved{path: filepath.Join(s.dir, s.prefix+taken.UTC().Format(nameLayout)), taken: taken}
	if compress {
		added.path += gzipSuffix
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return added, err
	}
	unfinished := filepath.Join(s.dir, "."+s.prefix+"unfinished")
	_ = os.Remove(unfinished) // a crash may have left one; if it stays, creating it fails
	file, err := os.OpenFile(unfinished, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return added, err
	}
	defer func() { _ = os.Remove(unfinished) }()                // gone already, unless something failed
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends the reading back
	added.bytes, err = fill(file, compress, save)
	if err := errors.Join(err, file.Close()); err != nil {
		return added, err
	}
	if err := os.Rename(unfinished, added.path); err != nil {
		return added, err
	}
	dir, err := os.Open(s.dir)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	return added, err
}

func fill(file *os.File, compress bool, save func(io.Writer) error) (size int64, err error) {
	if compress {
		err = saveCompressed(file, save)
	} else {
		err = save(file)
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return 0, err
	}
	var back io.Reader = io.NewSectionReader(file, 0, size)
	if compress {
		back, err = gzip.NewReader(back)
	}
	if err == nil {
		_, err = rdb.ReadFile(bufio.NewReaderSize(back, bufferBytes), unheeding{})
	}
	if err != nil {
		return 0, fmt.Errorf("read %s back: %w", file.Name(), err)
	}
	return size, nil
}

func saveCompressed(to io.Writer, save func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(to, bufferBytes)
	// The node has clients to serve, so speed counts for more than size.
	packer, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	if err := save(packer); err != nil {
		return err
	}
	return errors.Join(packer.Close(), buffered.Flush())
}

// unheeding is the visitor of a file that is only being checked.
type unheeding struct{}

func (unheeding) Piece(*rdb.Key, *rdb.Value, bool) error { return nil }
func (unheeding) Function([]byte) error                  { return nil }
func (unheeding) Feed(int, [][]byte) error               { return nil }
