package simdisk

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/disk"
)

// A node is a directory, a file or a database. Each has what a process sees, and what is sure to survive a power cut.
type node struct {
	names, syncedNames map[string]*node // nil unless it is a directory
	data, syncedData   []byte
	// dirty covers every byte of data that may differ from syncedData.
	dirty []span
	// A database's tables are never changed, only replaced. They are nil while it is corrupt.
	tables, syncedTables, previousTables *tables
	inDoubt                              bool
}

type span struct{ from, to int }

func newDirectory() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

func (n *node) losePower(random *rand.Rand) {
	n.names = maps.Clone(n.syncedNames)
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		n.names[name].losePower(random)
	}
	if !bytes.Equal(n.data, n.syncedData) {
		n.data = bytes.Clone([][]byte{n.syncedData, n.torn(random), n.data}[random.IntN(3)])
	}
	if n.tables != n.syncedTables {
		n.tables = []*tables{n.syncedTables, nil, n.tables}[random.IntN(3)]
	}
	n.syncedData, n.syncedTables, n.dirty = bytes.Clone(n.data), n.tables, nil
}

// torn returns a file whose length is between the synced and the present one, with each sector from either.
func (n *node) torn(random *rand.Rand) []byte {
	shorter, longer := min(len(n.data), len(n.syncedData)), max(len(n.data), len(n.syncedData))
	mixed := make([]byte, shorter+random.IntN(longer-shorter+1))
	for at := 0; at < len(mixed); at += disk.SectorBytes {
		source := [][]byte{n.syncedData, n.data}[random.IntN(2)]
		copy(mixed[at:min(at+disk.SectorBytes, len(mixed))], source[min(at, len(source)):])
	}
	return mixed
}

// A change creates, renames or removes a name. The first has no from, and the last no to.
type change struct {
	node, from, to   *node
	fromName, toName string
}

func (m *machine) change(c change) {
	if c.from != nil {
		delete(c.from.names, c.fromName)
	}
	if c.to != nil {
		c.to.names[c.toName] = c.node
	}
	m.pending = append(m.pending, c)
}

func (c change) persist() {
	if c.from != nil {
		delete(c.from.syncedNames, c.fromName)
	}
	if c.to != nil {
		c.to.syncedNames[c.toName] = c.node
	}
}

func (m *machine) sync(n *node) {
	n.syncedData = append(n.syncedData, make([]byte, max(0, len(n.data)-len(n.syncedData)))...)[:len(n.data)]
	for _, s := range n.dirty {
		from, to := min(s.from, len(n.data)), min(s.to, len(n.data))
		copy(n.syncedData[from:to], n.data[from:to])
	}
	n.syncedTables, n.dirty = n.tables, nil
	m.pending = slices.DeleteFunc(m.pending, func(c change) bool {
		if c.from != n && c.to != n {
			return false
		}
		c.persist()
		return true
	})
}

type info struct {
	name string
	size int64
	mode fs.FileMode
}

func (n *node) describe(name string) info {
	switch {
	case n.names != nil:
		return info{name: name, mode: fs.ModeDir}
	case n.tables != nil:
		return info{name: name, size: n.tables.size}
	}
	return info{name: name, size: int64(len(n.data))}
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.size }
func (i info) Mode() fs.FileMode { return i.mode }
func (i info) IsDir() bool       { return i.mode.IsDir() }
func (info) ModTime() time.Time  { return time.Time{} }
func (info) Sys() any            { return nil }

// file implements disk.File.
type file struct {
	disk   *Disk
	path   string
	node   *node
	offset int64
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do("", f.path, func() error {
		n = copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Write, f.path, func() error {
		f.node.dirty = append(f.node.dirty, span{min(int(offset), len(f.node.data)), int(offset) + len(p)})
		missing := max(0, int(offset)+len(p)-len(f.node.data))
		f.node.data = append(f.node.data, make([]byte, missing)...)
		n = copy(f.node.data[offset:], p)
		return nil
	})
	return n, err
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) Seek(offset int64, whence int) (int64, error) {
	err := f.disk.do("", f.path, func() error {
		starts := [...]int64{io.SeekStart: 0, io.SeekCurrent: f.offset, io.SeekEnd: int64(len(f.node.data))}
		f.offset = starts[whence] + offset
		return nil
	})
	return f.offset, err
}

func (f *file) Sync() error {
	return f.disk.do(Sync, f.path, func() error {
		f.disk.sync(f.node)
		return nil
	})
}

func (f *file) Close() error { return nil }
