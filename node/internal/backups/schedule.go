// Package backups saves a node's data to a folder at an interval, and deletes the old files.
//
// The folder is the only record. The newest file's name says when the last good backup was taken, so a
// restart neither repeats one nor forgets how old it is. A name also holds the cluster's ID and the
// node's name, and no other file is ever deleted. So nodes can share a folder, and the empty cluster
// that is started after a disaster cannot rotate away the backups that it is to be restored from.
package backups

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/node/internal/replica"
)

const (
	// retryAfter is the longest pause after a failure.
	retryAfter = time.Minute
	// quorumPatience is how long a backup waits to learn that this node's copy is current.
	quorumPatience = 10 * time.Second
)

// Options say where and when to save.
type Options struct {
	Dir      string
	Every    time.Duration
	Keep     int
	Compress bool
	Logger   *slog.Logger
}

// Schedule takes one node's backups.
type Schedule struct {
	options Options
	replica *replica.Replica
	started time.Time
	// latest is nil until a good backup is known.
	latest   atomic.Pointer[saved]
	failures atomic.Int64
}

// New returns a schedule that does nothing until it is run.
func New(r *replica.Replica, o Options) *Schedule {
	return &Schedule{options: o, replica: r, started: time.Now()}
}

// Status is what monitoring says of a schedule.
type Status struct {
	Every time.Duration
	// Taken and Bytes describe the last good backup, and are zero if there is none.
	Taken time.Time
	Bytes int64
	// Age is the time since then or, if there is none, since the node started.
	Age      time.Duration
	Failures int64
}

// Status touches no disk.
func (s *Schedule) Status() Status {
	status := Status{Every: s.options.Every, Age: time.Since(s.started), Failures: s.failures.Load()}
	if latest := s.latest.Load(); latest != nil {
		status.Taken, status.Bytes, status.Age = latest.taken, latest.bytes, max(time.Since(latest.taken), 0)
	}
	return status
}

func (s *Schedule) series() series {
	status := s.replica.Cluster.Status()
	return newSeries(s.options.Dir, status.ClusterID, status.Name)
}

// Run takes backups until ctx ends. The replica must have started.
func (s *Schedule) Run(ctx context.Context) {
	var pause time.Duration
	if found, _ := s.series().list(); len(found) > 0 { // a folder that cannot be read fails the first backup
		latest := found[len(found)-1]
		s.latest.Store(&latest)
		pause = min(time.Until(latest.taken.Add(s.options.Every)), s.options.Every)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if !s.replica.AwaitCatchUp(ctx) {
			return
		}
		start := time.Now()
		err := s.take(ctx)
		// Even a backup that takes longer than the interval is followed by a rest.
		pause = max(s.options.Every-time.Since(start), s.options.Every/10)
		if err != nil && ctx.Err() == nil {
			pause = min(s.options.Every, retryAfter)
			s.failures.Add(1)
			s.options.Logger.Error("a scheduled backup failed", "error", err, "retry_in", pause)
		}
	}
}

func (s *Schedule) take(ctx context.Context) error {
	// A node that is cut off must not pass its stale copy off as a good backup.
	now, err := s.replica.ReadTime(false, time.Now().Add(quorumPatience))
	if err != nil {
		return errors.New("no majority confirms that this node's data is current")
	}
	taken := time.Now()
	backup, loaded := s.replica.Machine.Backup(now)
	if !loaded {
		return errors.New("the node is loading a snapshot")
	}
	defer backup.Release()
	defer context.AfterFunc(ctx, backup.Release)()
	backup.IncludeUsers()
	backup.IncludeSettings()
	if _, err := backup.Plan(0); err != nil {
		return err
	}
	files := s.series()
	file, err := files.add(ctx, taken, s.options.Compress, backup.Save)
	if err != nil {
		return err
	}
	s.latest.Store(&file)
	s.options.Logger.Info("backup saved", "file", file.path, "bytes", file.bytes,
		"took", time.Since(taken).Round(time.Millisecond))
	if err := files.prune(s.options.Keep, file); err != nil {
		s.options.Logger.Warn("an old backup could not be deleted", "error", err)
	}
	return nil
}
