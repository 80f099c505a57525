package observe

import (
	"context"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

const diskEvery = 5 * time.Second

// DiskUse is the size of the data folder's files, and of the file system that holds them.
type DiskUse struct{ FolderBytes, FreeBytes, TotalBytes int64 }

// Disk returns the latest measure, or nil. It touches no disk, so that one which hangs cannot hang a scrape.
func (n *Node) Disk() *DiskUse { return n.disk.Load() }

// watchDisk measures the data folder until ctx ends.
func (n *Node) watchDisk(ctx context.Context) {
	for {
		n.disk.Store(measureDisk(n.Dir))
		select {
		case <-ctx.Done():
			return
		case <-time.After(diskEvery):
		}
	}
}

func measureDisk(dir string) *DiskUse {
	var system syscall.Statfs_t
	if syscall.Statfs(dir, &system) != nil {
		return nil
	}
	block := int64(system.Bsize) // its type differs between systems
	use := &DiskUse{FreeBytes: int64(system.Bavail) * block, TotalBytes: int64(system.Blocks) * block}
	// The separator makes a folder of a link to one. Files come and go meanwhile, so errors are passed over.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			use.FolderBytes += info.Size()
		}
		return nil
	})
	return use
}
