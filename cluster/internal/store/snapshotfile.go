package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc64"
	"io"
	"io/fs"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/format"
)

// A snapshot is a directory of two files, laid out as raft.FileSnapshotStore does it. That store itself is not used:
// it reaches past the disk that is handed in, gives two snapshots of one millisecond the same name, accepts an old
// snapshot after a newer one, and does not sync the directory that holds the two files.
const (
	metaName  = "meta.json"
	stateName = "state.bin"
)

// A snapshotID is the name of a snapshot's directory.
type snapshotID struct {
	term, index uint64
	// millis is the Unix time at which it was begun, raised if need be to stay above all earlier ones.
	millis int64
}

func (id snapshotID) String() string { return fmt.Sprintf("%d-%d-%d", id.term, id.index, id.millis) }

func parseSnapshotID(name string) (id snapshotID, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d-%d", &id.term, &id.index, &id.millis)
	return id, err == nil && id.String() == name
}

func (id snapshotID) before(other snapshotID) bool {
	return cmp.Or(cmp.Compare(id.index, other.index), cmp.Compare(id.millis, other.millis)) < 0
}

// snapshotMeta is what meta.json holds.
type snapshotMeta struct {
	raft.SnapshotMeta
	// CRC covers state.bin.
	CRC []byte
	// MembersChecksum covers the fields that neither CRC nor the directory's name can vouch for. The previous release
	// leaves it out.
	MembersChecksum *uint32 `json:",omitempty"`
}

func (m *snapshotMeta) membersChecksum() uint32 {
	return format.Checksum(0, format.AppendUints(raft.EncodeConfiguration(m.Configuration), m.ConfigurationIndex))
}

func newStateHash() hash.Hash64 { return crc64.New(crc64.MakeTable(crc64.ECMA)) }

// A snapshot is a complete one on disk. The zero value stands for none.
type snapshot struct {
	id    snapshotID
	meta  snapshotMeta
	taken time.Time
}

// findSnapshot returns the newest snapshot in a directory, and changes nothing. It never falls back on an older one,
// which would forget what the node has acknowledged.
func findSnapshot(dir directory) (snapshot, error) {
	entries, err := dir.disk.ReadDir(dir.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return snapshot{}, err
	}
	var newest snapshot
	for _, entry := range entries {
		id, ok := parseSnapshotID(entry.Name())
		if !ok || id.before(newest.id) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return snapshot{}, err
		}
		newest = snapshot{id: id, taken: info.ModTime()}
	}
	if newest.id.index == 0 {
		return snapshot{}, nil
	}
	if err := newest.readMeta(dir); err != nil {
		return snapshot{}, unreadable("snapshot "+newest.id.String(), err)
	}
	return newest, nil
}

func (s *snapshot) readMeta(dir directory) error {
	meta := &s.meta
	data, err := dir.sub(s.id.String()).readFile(metaName)
	if err == nil {
		err = json.Unmarshal(data, meta)
	}
	switch {
	case err != nil:
		return fmt.Errorf("its %s is unreadable: %w", metaName, err)
	case meta.Version != raft.SnapshotVersionMax:
		return fmt.Errorf("its %s is of the unknown version %d", metaName, meta.Version)
	case meta.ID != s.id.String() || meta.Term != s.id.term || meta.Index != s.id.index:
		return fmt.Errorf("its %s describes another snapshot", metaName)
	case meta.MembersChecksum != nil && *meta.MembersChecksum != meta.membersChecksum():
		return fmt.Errorf("%s: %w", metaName, errChecksum)
	}
	return nil
}

// openState checks the whole state before it hands any out, so that a leader never sends damage to a follower.
func (s *snapshot) openState(dir directory) (disk.File, error) {
	file, err := dir.disk.Open(dir.sub(s.id.String()).join(stateName))
	if err != nil {
		return nil, err
	}
	sum := newStateHash()
	size, err := io.Copy(sum, file)
	if err == nil && (size != s.meta.Size || !bytes.Equal(sum.Sum(nil), s.meta.CRC)) {
		err = errChecksum
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeSnapshot takes the files by name, which unlike walking a directory needs no file descriptor.
func removeSnapshot(dir directory, name string) error {
	return errors.Join(dir.sub(name).remove(stateName), dir.sub(name).remove(metaName), dir.remove(name))
}
