package cluster

import (
	"time"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// segmentsLevel is the first level whose builds can all open a log that is kept in segments.
	segmentsLevel = 2
	// migrationRetry is long, because each attempt may fill the disk that the log needs too.
	migrationRetry = time.Minute
)

// migrateLog moves the log to segments once no member can go back to a build of level 1.
func (c *Cluster) migrateLog() {
	for {
		risen := c.progress.LevelRisen()
		if c.progress.Admission().Level >= segmentsLevel {
			break
		}
		select {
		case <-risen:
		case <-c.ctx.Done():
			return
		}
	}
	wait.Retry(c.ctx, migrationRetry, func() error {
		err := c.folder.Log.Migrate(c.ctx)
		if err != nil && c.ctx.Err() == nil {
			c.cfg.Logger.Warn("the log stays in its old format", "error", err, "retry_in", migrationRetry)
		}
		return err
	})
}
