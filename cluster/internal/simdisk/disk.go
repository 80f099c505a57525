// Package simdisk is a disk in memory for tests. It keeps no more promises than package disk lists: a power cut loses
// or keeps each change that was not synced, as a seed decides.
package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/mayfly/mayfly/cluster/disk"
)

// ErrCrashed is what a process gets from its disk after a crash.
var ErrCrashed = errors.New("the process has crashed")

// Op is a kind of call.
type Op string

// The calls that a Fault sees. Those that need a file descriptor are Open and Create.
const (
	Open   Op = "open"
	Create Op = "create"
	Write  Op = "write"
	Sync   Op = "sync"
	Mkdir  Op = "mkdir"
	Rename Op = "rename"
	Remove Op = "remove"
)

// A Fault runs before a call. It may block, and its error prevents the call.
type Fault func(op Op, path string) error

// machine is what outlives a process. mu guards all of it, and every node and Disk.
type machine struct {
	mu     sync.Mutex
	random *rand.Rand
	boots  int
	root   *node
	// pending are the changes to directories that are not synced, in order.
	pending []change
}

// Disk is one process's view of the machine. It implements disk.Disk.
type Disk struct {
	*machine
	crashed bool
	fault   Fault
	locks   map[string]bool
}

// New returns an empty disk.
func New(seed uint64) *Disk {
	m := &machine{random: rand.New(rand.NewPCG(seed, 0)), root: newDirectory()}
	return &Disk{machine: m, locks: map[string]bool{}}
}

// SetFault replaces the fault, which may be nil.
func (d *Disk) SetFault(fault Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

// Kill ends the process, and returns the disk of the next. What was not synced is still there, and still not synced.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crashed = true
	return &Disk{machine: d.machine, locks: map[string]bool{}}
}

// CutPower is Kill with a restart of the machine.
func (d *Disk) CutPower() *Disk {
	next := d.Kill()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.pending {
		if d.random.IntN(2) == 0 {
			c.persist()
		}
	}
	d.pending = nil
	d.boots++
	d.root.losePower(d.random)
	return next
}

// do runs one call under the lock. A call with no Op only reads, and is not shown to the fault.
func (d *Disk) do(op Op, path string, call func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	if fault := d.fault; fault != nil && op != "" && !d.crashed {
		d.mu.Unlock()
		err = fault(op, path)
		d.mu.Lock()
	}
	if d.crashed {
		err = ErrCrashed
	}
	if err == nil {
		err = call()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

// on is do for a path that must exist.
func (d *Disk) on(op Op, path string, call func(*node) error) error {
	return d.do(op, path, func() error {
		n := d.find(path)
		if n == nil {
			return fs.ErrNotExist
		}
		return call(n)
	})
}

func split(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func (m *machine) find(path string) *node {
	n := m.root
	for _, name := range split(path) {
		n = n.names[name]
		if n == nil {
			return nil
		}
	}
	return n
}

// findOrAdd returns the node at a path, which is the new one if there was none.
func (m *machine) findOrAdd(path string, fresh *node) (*node, error) {
	if n := m.find(path); n != nil {
		return n, nil
	}
	dir := m.find(filepath.Dir(path))
	if dir == nil {
		return nil, fs.ErrNotExist
	}
	m.change(change{node: fresh, to: dir, toName: filepath.Base(path)})
	return fresh, nil
}

// Create implements disk.Disk.
func (d *Disk) Create(path string) (disk.File, error) {
	f := &file{disk: d, path: path}
	err := d.do(Create, path, func() (err error) {
		f.node, err = d.findOrAdd(path, new(node))
		if err == nil {
			f.node.data = nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Open implements disk.Disk.
func (d *Disk) Open(path string) (disk.File, error) {
	f := &file{disk: d, path: path}
	err := d.on(Open, path, func(n *node) error {
		f.node = n
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Stat implements disk.Disk.
func (d *Disk) Stat(path string) (info fs.FileInfo, err error) {
	err = d.on("", path, func(n *node) error {
		info = n.describe(filepath.Base(path))
		return nil
	})
	return info, err
}

// ReadDir implements disk.Disk.
func (d *Disk) ReadDir(path string) (entries []fs.DirEntry, err error) {
	err = d.on(Open, path, func(dir *node) error {
		for _, name := range slices.Sorted(maps.Keys(dir.names)) {
			entries = append(entries, fs.FileInfoToDirEntry(dir.names[name].describe(name)))
		}
		return nil
	})
	return entries, err
}

// MkdirAll implements disk.Disk.
func (d *Disk) MkdirAll(path string) error {
	return d.do(Mkdir, path, func() error {
		sofar := "/"
		for _, name := range split(path) {
			sofar = filepath.Join(sofar, name)
			if _, err := d.findOrAdd(sofar, newDirectory()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Rename implements disk.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.on(Rename, from, func(n *node) error {
		dir := d.find(filepath.Dir(to))
		if dir == nil {
			return fs.ErrNotExist
		}
		if old := d.find(to); old != nil && old.names != nil {
			return syscall.EEXIST
		}
		d.change(change{
			node: n, from: d.find(filepath.Dir(from)), fromName: filepath.Base(from), to: dir,
			toName: filepath.Base(to),
		})
		return nil
	})
}

// RemoveAll implements disk.Disk.
func (d *Disk) RemoveAll(path string) error {
	return d.do(Remove, path, func() error {
		if d.find(path) != nil {
			d.remove(d.find(filepath.Dir(path)), filepath.Base(path))
		}
		return nil
	})
}

// remove takes a tree away name by name, so that a power cut can leave part of it.
func (m *machine) remove(dir *node, name string) {
	n := dir.names[name]
	for _, child := range slices.Sorted(maps.Keys(n.names)) {
		m.remove(n, child)
	}
	m.change(change{node: n, from: dir, fromName: name})
}

type lock struct {
	disk *Disk
	path string
}

func (l lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	delete(l.disk.locks, l.path)
	return nil
}

// Lock implements disk.Disk.
func (d *Disk) Lock(path string) (io.Closer, error) {
	err := d.do(Create, path, func() error {
		if d.locks[path] {
			return disk.ErrLocked
		}
		d.locks[path] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lock{d, path}, nil
}

// BootID implements disk.Disk.
func (d *Disk) BootID() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return "boot-" + strconv.Itoa(d.boots), nil
}
