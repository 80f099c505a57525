package simdisk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
)

var (
	errCorrupt  = errors.New("invalid database")
	errNotFound = errors.New("not found")
)

// tables are a database's contents after one write.
type tables struct {
	entries map[uint64]raft.Log
	values  map[string][]byte
	// size never falls, as a Bolt file's does not.
	size int64
}

// database implements disk.Database.
type database struct {
	file
	mode disk.Mode
}

// OpenDatabase implements disk.Disk. Like Bolt, it makes a file in two steps, and opens one with an empty write.
func (d *Disk) OpenDatabase(path string, mode disk.Mode) (disk.Database, error) {
	db := &database{file: file{disk: d, path: path}, mode: mode}
	blank := &node{data: []byte("half made"), dirty: []span{{0, len("half made")}}}
	err := d.do(Open, path, func() (err error) {
		if mode == disk.ReadOnly && d.find(path) == nil {
			return errCorrupt
		}
		db.node, err = d.findOrAdd(path, blank)
		if err == nil && db.node != blank && db.node.tables == nil {
			return errCorrupt
		}
		return err
	})
	if err == nil && mode != disk.ReadOnly {
		err = db.open()
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

func (db *database) open() error {
	return db.disk.do(Write, db.path, func() error {
		n := db.node
		if n.tables == nil {
			n.tables = &tables{entries: map[uint64]raft.Log{}, values: map[string][]byte{}, size: 1}
		}
		n.previousTables, n.inDoubt = n.tables, false
		if db.mode == disk.Synced {
			db.disk.sync(n)
		}
		return nil
	})
}

// LastWriteInDoubt implements disk.Disk.
func (d *Disk) LastWriteInDoubt(path string) (doubt bool, err error) {
	err = d.on(Open, path, func(n *node) error {
		doubt = n.inDoubt
		return nil
	})
	return doubt, err
}

// UndoLastWrite does to a database what damage to its newer meta page does to a Bolt file.
func (d *Disk) UndoLastWrite(path string) error {
	return d.on("", path, func(n *node) error {
		n.tables, n.syncedTables, n.inDoubt = n.previousTables, n.previousTables, true
		return nil
	})
}

func (db *database) write(edit func(*tables)) error {
	err := db.disk.do(Write, db.path, func() error {
		old := db.node.tables
		next := &tables{entries: maps.Clone(old.entries), values: maps.Clone(old.values), size: old.size}
		edit(next)
		db.node.previousTables, db.node.tables = old, next
		if db.mode == disk.Synced {
			db.disk.sync(db.node)
		}
		return nil
	})
	if err != nil || db.mode != disk.Synced {
		return err
	}
	return db.Sync() // a crash here leaves a write that took effect and never returned
}

func (db *database) read() (t *tables, err error) {
	err = db.disk.do("", db.path, func() error {
		t = db.node.tables
		return nil
	})
	return t, err
}

func (db *database) bound(pick func([]uint64) uint64) (uint64, error) {
	t, err := db.read()
	if err != nil || len(t.entries) == 0 {
		return 0, err
	}
	return pick(slices.Collect(maps.Keys(t.entries))), nil
}

func (db *database) FirstIndex() (uint64, error) { return db.bound(slices.Min) }
func (db *database) LastIndex() (uint64, error)  { return db.bound(slices.Max) }

func (db *database) GetLog(index uint64, entry *raft.Log) error {
	t, err := db.read()
	if err != nil {
		return err
	}
	stored, found := t.entries[index]
	if !found {
		return raft.ErrLogNotFound
	}
	*entry = stored
	return nil
}

func (db *database) StoreLog(entry *raft.Log) error { return db.StoreLogs([]*raft.Log{entry}) }

func (db *database) StoreLogs(entries []*raft.Log) error {
	return db.write(func(t *tables) {
		for _, entry := range entries {
			t.entries[entry.Index] = *entry // Raft never changes an entry's data, so that is shared
		}
		var used int64
		for _, entry := range t.entries {
			used += int64(len(entry.Data))
		}
		t.size = max(t.size, used)
	})
}

func (db *database) DeleteRange(first, last uint64) error {
	return db.write(func(t *tables) {
		maps.DeleteFunc(t.entries, func(index uint64, _ raft.Log) bool { return first <= index && index <= last })
	})
}

func (db *database) Set(key, value []byte) error {
	return db.write(func(t *tables) { t.values[string(key)] = bytes.Clone(value) })
}

func (db *database) Get(key []byte) ([]byte, error) {
	t, err := db.read()
	if err != nil {
		return nil, err
	}
	value, found := t.values[string(key)]
	if !found {
		return nil, errNotFound
	}
	return bytes.Clone(value), nil
}

func (db *database) SetUint64(key []byte, value uint64) error {
	return db.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

func (db *database) GetUint64(key []byte) (uint64, error) {
	value, err := db.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
