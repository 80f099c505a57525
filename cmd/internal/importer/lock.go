package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// positionAborting marks an abort that has begun. If the import is run again instead, it starts afresh.
const positionAborting = "aborting"

// lock keeps all other writes, and backups, out until the import ends. A cluster that cannot do so yet, or
// a user who may not ask, gets a warning: such an import worked before there was a lock.
// The lock also keeps slots from moving.
func (t *target) lock() error {
	for _, l := range t.lanes {
		err := l.do("import", "lock", t.name, t.token).Err()
		if unavailable(err) || (err != nil && strings.HasPrefix(err.Error(), "NOPERM")) {
			t.report("warning: other writes and backups are not kept out, so make none until the import ends: %v", err)
			break
		}
		if err != nil {
			return fmt.Errorf("keep other writes out: %w", err)
		}
	}
	return t.requireStill()
}

// unavailable reports whether the error is that of a command which is newer than the cluster.
func unavailable(err error) bool {
	return isReply(err) && (strings.Contains(err.Error(), "is not available until") ||
		strings.HasPrefix(err.Error(), "ERR unknown subcommand") ||
		strings.HasPrefix(err.Error(), "ERR unknown command"))
}

// takeLock comes once the source has accepted this run, so that a wrong address costs the cluster no write.
func (f *follower) takeLock() error {
	if f.attached || f.branch {
		return nil
	}
	return f.target.lockEmpty(f.occupied)
}

// lockEmpty takes the lock. Unless the cluster may have keys, it gives the lock back if anything is amiss.
func (t *target) lockEmpty(mayHaveKeys bool) error {
	err := t.lock()
	if mayHaveKeys {
		return err
	}
	if err == nil {
		err = t.requireEmpty() // a write may have come since the first look
	}
	if err != nil {
		return errors.Join(err, t.end())
	}
	return nil
}

// Abort ends the import that keeps other writes out, and returns its name. What it has written stays, with
// the true deadlines. A run of it that is still alive fails at its next step.
func Abort(ctx context.Context, o Options) (name string, err error) {
	t, err := connect(ctx, &o)
	if err != nil {
		return "", err
	}
	defer t.close()
	for _, l := range t.lanes {
		_ = l.do("import", "end", "", "").Err() // only to bring the node up to date, which INFO does not wait for
		info, err := l.client().InfoMap(ctx, "persistence").Result()
		if err != nil {
			return "", fmt.Errorf("ask which import is in progress: %w", err)
		}
		name = cmp.Or(name, info["Persistence"]["import_name"])
	}
	if name == "" {
		return "", errors.New("no import is in progress")
	}
	if _, err := t.begin(name); err != nil {
		return "", err
	}
	if name != replacingName {
		if err := t.commit(positionAborting); err != nil {
			return "", err
		}
		if err := t.release(); err != nil {
			return "", err
		}
	}
	return name, t.end()
}
