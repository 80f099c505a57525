package simdisk

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
)

// FlipBit damages one bit of one file, both of which the seed picks, and returns the file's path. It returns "" if no
// file holds anything.
func (d *Disk) FlipBit() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := d.root.filledFiles("/")
	if len(files) == 0 {
		return ""
	}
	path := files[d.random.IntN(len(files))]
	n := d.find(path)
	if n.tables != nil {
		n.tables = d.damageTables(n.tables)
	} else {
		// A file may have been made long with zeros, which would draw nearly every flip.
		used := max(1, len(bytes.TrimRight(n.data, "\x00")))
		n.data = append(d.flipped(n.data[:used]), n.data[used:]...)
		n.dirty = append(n.dirty, span{0, used})
	}
	d.sync(n)
	return path
}

func (n *node) filledFiles(path string) (paths []string) {
	if len(n.data) > 0 || n.tables != nil {
		return []string{path}
	}
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		paths = append(paths, n.names[name].filledFiles(filepath.Join(path, name))...)
	}
	return paths
}

func (m *machine) flipped(data []byte) []byte {
	data = bytes.Clone(data)
	if len(data) > 0 {
		data[m.random.IntN(len(data))] ^= 1 << m.random.IntN(8)
	}
	return data
}

// damageTables flips a bit in an entry or a value. Damage to the pages that lead to them is tested on real files.
func (m *machine) damageTables(old *tables) *tables {
	next := &tables{entries: maps.Clone(old.entries), values: maps.Clone(old.values), size: old.size}
	indexes, keys := slices.Sorted(maps.Keys(old.entries)), slices.Sorted(maps.Keys(old.values))
	switch {
	case len(indexes) > 0:
		index := indexes[m.random.IntN(len(indexes))]
		entry := old.entries[index]
		entry.Data = m.flipped(entry.Data)
		next.entries[index] = entry
	case len(keys) > 0:
		key := keys[m.random.IntN(len(keys))]
		next.values[key] = m.flipped(old.values[key])
	}
	return next
}
