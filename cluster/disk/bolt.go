package disk

import (
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// OpenDatabase implements Disk.
func (OS) OpenDatabase(path string, mode Mode) (Database, error) {
	db, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		NoSync:                  mode == Unsynced,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			ReadOnly: mode == ReadOnly,
			// Without a timeout, a locked file blocks for ever.
			Timeout: time.Second,
			// Otherwise each commit rewrites a free list that compaction makes long.
			NoFreelistSync: true,
			FreelistType:   bbolt.FreelistMapType,
		},
	})
	if err != nil {
		return nil, err
	}
	return db, nil
}
