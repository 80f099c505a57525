package store

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// A logFile is a log's entries on disk: segments, or below level 2 a boltLog. Its indexes have no gaps. Changes come
// one at a time, and reads may run beside them.
type logFile interface {
	// bounds returns zeros for an empty log.
	bounds() (first, last uint64, err error)
	// read checks the entry's checksum. For an entry that the log lacks, its error is raft.ErrLogNotFound.
	read(index uint64, entry *raft.Log) error
	append(entries []*raft.Log) error
	// truncate removes the last entries, all or none.
	truncate(from, last uint64) error
	// dropHead is given the costs of the first entries. It removes as many of them as it can without holding up
	// appends for long, which is at least one.
	dropHead(first uint64, costs []int64) (count uint64, err error)
	Sync() error
	io.Closer
}

// errWriteInDoubt marks damage that would pass for a shorter log, or an earlier vote.
var errWriteInDoubt = errors.New("its last write may be lost")

const checksumBytes = 4

func checksum(entry *raft.Log) []byte {
	header := format.AppendUints(make([]byte, 0, 24), entry.Index, entry.Term, uint64(entry.Type))
	return binary.BigEndian.AppendUint32(header[:0], format.Checksum(format.Checksum(0, header), entry.Data))
}

// openLogFile opens the folder's log for writing, once check has read it.
func (f *Folder) openLogFile(check func(logFile) error) (logFile, error) {
	if f.dir.hasBoltLog() {
		return f.openBoltLog(check)
	}
	s, err := loadSegments(f.dir.sub(logName))
	if err == nil {
		err = errors.Join(check(s), s.Close())
	}
	if err != nil {
		return nil, unreadable(logName, err)
	}
	if err := s.resume(f); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// readLogFile lends out a log that may be damaged, and changes nothing.
func (d directory) readLogFile(read func(logFile) error) error {
	if d.hasBoltLog() {
		return d.readBoltLog(read)
	}
	s, err := loadSegments(d.sub(logName))
	if err != nil {
		return err
	}
	return errors.Join(read(s), s.Close())
}

// logInDoubt names the log and reports whether it may end before an entry that it has acknowledged.
func (d directory) logInDoubt() (name string, doubt bool, err error) {
	if d.hasBoltLog() {
		doubt, err = d.disk.LastWriteInDoubt(d.join(boltLogName))
		return boltLogName, doubt, err
	}
	s, err := loadSegments(d.sub(logName))
	if err != nil {
		return logName, false, err
	}
	return logName, s.inDoubt, s.Close()
}
