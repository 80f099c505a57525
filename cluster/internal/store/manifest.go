package store

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

const manifestName = "manifest.json"

// A manifest says which entries of which files make up the log. It is a value: a change makes a new one.
type manifest struct {
	// First is the log's first entry. The first segment may hold earlier ones, which do not count.
	First    uint64 `json:"first"`
	Segments []span `json:"segments"`
	// NextID is higher than the ID of any segment that a manifest has listed.
	NextID uint64 `json:"next_id"`
	// Partial marks a copy that is not yet the log.
	Partial bool `json:"partial,omitempty"`
}

// A span is one segment's part of the log.
type span struct {
	ID   uint64 `json:"id"`
	Base uint64 `json:"base"`
	// Last is zero for the tail, which takes appends. Any other segment may hold later entries, which do not count.
	Last uint64 `json:"last,omitempty"`
}

// through returns the manifest of a log that ends at an entry which it holds, and has no tail.
func (m manifest) through(last uint64) manifest {
	m.Segments = slices.DeleteFunc(slices.Clone(m.Segments), func(s span) bool { return s.Base > last })
	if last < m.First || len(m.Segments) == 0 {
		m.First, m.Segments = 0, nil
		return m
	}
	m.Segments[len(m.Segments)-1].Last = last
	return m
}

// from returns the manifest of a log that starts at an entry which it holds.
func (m manifest) from(first uint64) manifest {
	m.First = first
	m.Segments = slices.DeleteFunc(slices.Clone(m.Segments), func(s span) bool { return s.Last != 0 && s.Last < first })
	return m
}

// withTail returns the manifest of a log that goes on in a new segment.
func (m manifest) withTail(base uint64) manifest {
	m = m.through(base - 1)
	if len(m.Segments) == 0 {
		m.First = base
	}
	m.Segments = append(m.Segments, span{ID: m.NextID, Base: base})
	m.NextID++
	return m
}

// holding returns the segment that an entry of the log is in.
func (m manifest) holding(index uint64) span {
	return m.Segments[slices.IndexFunc(m.Segments, func(s span) bool { return s.Last == 0 || index <= s.Last })]
}

func (m manifest) lists(id uint64) bool {
	return slices.ContainsFunc(m.Segments, func(s span) bool { return s.ID == id })
}

type manifestFile struct {
	Checksum uint32          `json:"checksum"`
	Log      json.RawMessage `json:"log"`
}

func (m manifest) encode() ([]byte, error) {
	log, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return json.Marshal(manifestFile{Checksum: format.Checksum(0, log), Log: log})
}

func readManifest(dir directory) (m manifest, err error) {
	data, err := dir.readFile(manifestName)
	if err != nil {
		return m, err
	}
	var file manifestFile
	if json.Unmarshal(data, &file) != nil || format.Checksum(0, file.Log) != file.Checksum {
		return m, errors.New(manifestName + ": " + errChecksum.Error())
	}
	err = json.Unmarshal(file.Log, &m)
	if err == nil && m.Partial {
		err = errors.New("it is an unfinished copy of " + boltLogName + ", which is missing")
	}
	return m, err
}
