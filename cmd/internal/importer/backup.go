package importer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/rdb"
)

// Backup saves the cluster's data, users and settings as an RDB file. It has each shard at one moment.
func Backup(ctx context.Context, out Output, o Options) (*Summary, error) {
	layout, err := readLayout(ctx, &o)
	if err != nil {
		return nil, err
	}
	return out.save(ctx, &o, func() (io.ReadCloser, int64, error) { return downloadShards(ctx, layout, &out, &o) })
}

// BackupOf saves what a machine holds. Which keys are dead goes by the time of its last entry.
func BackupOf(ctx context.Context, m *fsm.Machine, out Output, o Options) (*Summary, error) {
	backup, _ := m.Backup(0) // nothing is loading a snapshot into it
	defer backup.Release()
	defer context.AfterFunc(ctx, backup.Release)()
	if part := backup.Part(); part != nil {
		o.report("warning: the folder has only the keys of the shard %s: restore the file together with one of "+
			"each other shard", part.Shard)
	}
	backup.IncludeSettings()
	if !out.NoUsers {
		backup.IncludeUsers()
	}
	return out.save(ctx, &o, func() (io.ReadCloser, int64, error) {
		size, err := backup.Plan(out.Version)
		if err != nil {
			return nil, 0, err
		}
		r, w := io.Pipe()
		go func() { w.CloseWithError(backup.Save(w)) }()
		return r, size, nil
	})
}

// save checks and counts a file on its way to the output. Its size is only for the reports of progress.
func (out *Output) save(ctx context.Context, o *Options, open func() (io.ReadCloser, int64, error)) (*Summary, error) {
	var c census
	err := out.write(func(w io.Writer) error {
		source, size, err := open()
		if err != nil {
			return err
		}
		defer func() { _ = source.Close() }() // it was only read
		m := &meter{Reader: source, total: size}
		defer every(time.Second, func() { o.report("saving: %v", m) })()
		var file io.Reader = m
		var skipped atomic.Int64
		if out.SkipModules {
			filtered := withoutModules(m, o, &skipped)
			defer func() { _ = filtered.Close() }()
			file = filtered
		}
		r := bufio.NewReaderSize(io.TeeReader(file, w), readBufferBytes)
		header, err := rdb.ReadFile(r, &c)
		if err == nil {
			_, err = io.Copy(io.Discard, r) // a failure of the last write is still in the buffer
		}
		if err != nil {
			return fmt.Errorf("copy the data: %w", err)
		}
		c.Version, c.Modules = header.Version, skipped.Load()
		return nil
	})
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	return &c.Summary, err
}

// withoutModules names and counts the keys that it leaves out of a file.
func withoutModules(file io.Reader, o *Options, skipped *atomic.Int64) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		w.CloseWithError(rdb.CopyWithoutModules(w, bufio.NewReaderSize(file, readBufferBytes), func(key *rdb.Key) {
			skipped.Add(1)
			o.report("skipped key %.80q in database %d: it is a JSON document or a Bloom filter", key.Name, key.DB)
		}))
	}()
	return r
}

// transfer is a link on which a file has begun.
type transfer struct {
	io.Reader
	link *link
	stop func() bool
}

func (t transfer) Close() error {
	t.stop()
	t.link.close()
	return nil
}

func download(ctx context.Context, node *redis.Options, out *Output, o *Options) (io.ReadCloser, int64, error) {
	l, err := dial(ctx, node)
	if err != nil {
		return nil, 0, err
	}
	t := transfer{link: l, stop: context.AfterFunc(ctx, l.close)}
	size, err := requestFile(l, out, o)
	if err != nil {
		return nil, 0, errors.Join(err, t.Close())
	}
	t.Reader = io.LimitReader(l.in, size)
	return t, size, nil
}

// requestFile makes do without the users or the settings, and says so, if the node will not give them.
func requestFile(l *link, out *Output, o *Options) (size int64, err error) {
	request, extras := []string{"SYNC"}, []string{"users", "settings"}
	if out.Version != 0 {
		request = append(request, "RDB-VERSION", strconv.Itoa(out.Version))
	}
	if out.part {
		request = append(request, "PART")
	}
	if out.keysOnly {
		extras = nil
	} else if out.NoUsers {
		extras = extras[1:]
	}
	needs := map[string]string{"users": "'acl|list'", "settings": "'config|get'"}
	for {
		reply, err := l.call(slices.Concat(request, extras)...)
		if err == nil {
			return bulkLength(reply)
		}
		asked := len(extras)
		extras = slices.DeleteFunc(extras, func(extra string) bool {
			cause := err.Error()
			if cause == "ERR syntax error" {
				cause = "the node is of a release that cannot give them"
			} else if !strings.Contains(cause, needs[extra]) {
				return false
			}
			o.report("warning: the backup leaves out the %s: %s", extra, cause)
			return true
		})
		if len(extras) == asked {
			return 0, err
		}
	}
}
