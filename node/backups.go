package node

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/node/internal/backups"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// Backups has a node save the data, users and settings as RDB files, on a schedule.
type Backups struct {
	// Dir is the folder for the files. If it is empty there are none.
	Dir string
	// Every is the time from one to the next: at least a second, and by default an hour.
	Every time.Duration
	// Keep is how many of this node's files stay, by default 24.
	Keep int
	// Gzip compresses them.
	Gzip bool
}

func (b Backups) check() error {
	switch {
	case b.Dir == "" && b != Backups{}:
		return errors.New("backup-every, backup-keep and backup-gzip need backup-dir")
	case b.Every != 0 && b.Every < time.Second:
		return fmt.Errorf("backup-every is %v: it must be at least 1s", b.Every)
	case b.Keep < 0:
		return fmt.Errorf("backup-keep is %d: it must be at least 1", b.Keep)
	}
	return nil
}

// backupSchedule returns nil if no backups are wanted.
func (c *Config) backupSchedule(r *replica.Replica) *backups.Schedule {
	b := c.Backups
	if b.Dir == "" {
		return nil
	}
	return backups.New(r, backups.Options{
		Dir: b.Dir, Every: cmp.Or(b.Every, time.Hour), Keep: cmp.Or(b.Keep, 24), Compress: b.Gzip, Logger: c.Logger,
	})
}

// measuredDir is the data folder, unless that is on a simulated disk.
func (c *Config) measuredDir() string {
	if c.Host.Disk != nil {
		return ""
	}
	return c.Dir
}
