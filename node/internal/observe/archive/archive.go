// Package archive keeps the latest items of a series in memory, and in files that outlast a restart.
//
// A series has two files of JSON lines. Items are appended to NAME.jsonl. When that holds as many as the series
// keeps, it takes the place of NAME.old.jsonl. Nothing is synced, and a line that cannot be read is passed over:
// the files are no part of the node's data, and may be deleted while it is stopped.
package archive

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Series is safe for concurrent use, but only one goroutine may call Load and Flush.
type Series[T any] struct {
	// path lacks its ending. It is empty for a series that is only in memory.
	path string
	most int
	// lines counts those in the current file. torn says that it may end within one.
	lines int
	torn  bool

	mu      sync.Mutex // guards the rest, and is never held over I/O
	items   []T        // in the order of adding
	unsaved int
}

// New returns a series of at most so many items. With no dir it has no files.
func New[T any](dir, name string, most int) *Series[T] {
	s := &Series[T]{most: most}
	if dir != "" {
		s.path = filepath.Join(dir, name)
	}
	return s
}

func (s *Series[T]) current() string { return s.path + ".jsonl" }

func (s *Series[T]) old() string { return s.path + ".old.jsonl" }

// Add appends an item, which must not change afterwards.
func (s *Series[T]) Add(item T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items = append(s.items, item)
	s.items = s.items[max(len(s.items)-s.most, 0):]
	s.unsaved = min(s.unsaved+1, len(s.items))
}

// All returns the items, which the caller must not change. Later ones are added past its end.
func (s *Series[T]) All() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.items)
}

// Load reads the files, ahead of the items that have been added so far.
func (s *Series[T]) Load() error {
	if s.path == "" {
		return nil
	}
	var saved []T
	keep := func(item T) {
		saved = append(saved, item)
		saved = saved[max(len(saved)-s.most, 0):]
	}
	_, oldErr := readLines(s.old(), keep)
	lines, err := readLines(s.current(), keep)
	s.lines, s.torn = lines, lines > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range s.items {
		keep(item)
	}
	s.items = saved
	return errors.Join(oldErr, err)
}

func readLines[T any](path string, keep func(T)) (lines int, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }() // it was only read
	// Whatever a damaged file holds, it comes in pieces no longer than the buffer, which are not items.
	for in := bufio.NewReaderSize(file, 64<<10); ; {
		line, err := in.ReadSlice('\n')
		var item T
		if json.Unmarshal(line, &item) == nil {
			keep(item)
		}
		if len(line) > 1 {
			lines++
		}
		if err != nil && err != bufio.ErrBufferFull {
			return lines, nil
		}
	}
}

// Flush writes the items that the files lack. After a failure it does not try those again.
func (s *Series[T]) Flush() error {
	s.mu.Lock()
	unsaved := s.items[len(s.items)-s.unsaved:]
	s.unsaved = 0
	s.mu.Unlock()
	if s.path == "" || len(unsaved) == 0 {
		return nil
	}
	if s.lines >= s.most {
		if err := os.Rename(s.current(), s.old()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.lines, s.torn = 0, false
	}
	var text bytes.Buffer
	if s.torn {
		text.WriteByte('\n')
	}
	for _, item := range unsaved {
		if err := json.NewEncoder(&text).Encode(item); err != nil {
			return err
		}
	}
	err := appendTo(s.current(), text.Bytes())
	s.torn = err != nil
	if err == nil {
		s.lines += len(unsaved)
	}
	return err
}

func appendTo(path string, text []byte) error {
	// Not MkdirAll, which would bring back a data folder that someone has removed.
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
