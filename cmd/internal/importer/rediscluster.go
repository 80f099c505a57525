package importer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
)

// A Redis Cluster is followed by one follower for each master. Each has an import of its own, a branch of the one that
// holds the lock, and so a position of its own. No key is on two masters, so their writes need no order between them.
//
// That fails when the source moves a slot. And no one master's keys can be deleted alone, as a new snapshot or a flush
// would need. In those cases everything is copied afresh.

// maxMasters leaves room in a shard's table of imports.
const maxMasters = 60

// afresh is a reason to copy everything again.
type afresh string

func (a afresh) Error() string { return string(a) }

const errResharded afresh = "the Redis Cluster has moved slots"

// clusterFollower makes the cluster a replica of a whole Redis Cluster.
type clusterFollower struct {
	Summary
	// holder is the import that has the lock. Its position says how the source's slots were divided.
	holder  *target
	masters topology.RedisCluster
}

func (c *clusterFollower) position() string {
	return fmt.Sprintf("following-cluster-1 %x", sha256.Sum256([]byte(c.masters.Division())))
}

// follow is that of a follower, for all masters. position is the holder's.
func (c *clusterFollower) follow(ctx context.Context, source *redis.Options, position string) (shortfall, err error) {
	t := c.holder
	defer context.AfterFunc(ctx, t.reportCutOver)()
	for nodes := []*redis.Options{source}; ; nodes = c.masters.Ways() {
		c.masters, err = topology.ReadRedisCluster(t.ctx, nodes)
		switch {
		case err != nil:
			return nil, err
		case len(c.masters) > maxMasters:
			return nil, fmt.Errorf("the Redis Cluster has %d masters, and an import can follow %d: "+
				"import their RDB files one after another", len(c.masters), maxMasters)
		case c.masters.Migrating(t.ctx):
			return nil, errors.New("the Redis Cluster is moving slots: run the import when that has ended")
		}
		shortfall, err = c.followMasters(ctx, position)
		cause, again := errors.AsType[afresh](err)
		if !again {
			return shortfall, err
		}
		position = positionLoading
		if err := t.commit(position); err != nil {
			return nil, err
		}
		t.report("copying every key again: %v", cause)
	}
}

// prepare takes the lock, and empties the cluster unless the followers can resume.
func (c *clusterFollower) prepare(followers []*follower, position string) error {
	t := c.holder
	if err := t.lockEmpty(position != "" || t.Replace); err != nil {
		return err
	}
	resumes := position == c.position()
	if !resumes {
		if err := t.commit(positionLoading); err != nil {
			return err
		}
	}
	for i, f := range followers {
		if err := f.begin(fmt.Sprintf("%s #%d", t.name, i)); err != nil {
			return err
		}
		if resumes {
			continue
		}
		f.reach(place{})
		f.forgetAhead()
		f.occupied = false
		if err := f.target.commit(""); err != nil {
			return err
		}
	}
	if resumes {
		return nil
	}
	if position != "" || t.Replace {
		t.addFlush()
	}
	return t.commit(c.position())
}

func (c *clusterFollower) followMasters(ctx context.Context, position string) (shortfall, err error) {
	t := c.holder
	halt, stop := context.WithCancelCause(t.ctx)
	defer stop(nil)
	var followers []*follower
	for i, master := range c.masters {
		o := *t.Options
		o.Progress = prefixed{t.Progress, fmt.Sprintf("master %d of %d: ", i+1, len(c.masters))}
		branch, err := connectTo(t.ctx, &o, t.layout)
		if err != nil {
			return nil, err
		}
		defer branch.close()
		f := newFollower(ctx, halt, branch, master.Ways[0])
		defer f.closeMonitor()
		f.finder, f.branch, f.keysOnly = masterFinder{c.masters, i}, true, i > 0
		followers = append(followers, f)
	}
	for _, f := range followers {
		if err := f.probe(); err != nil && (position == "" || isReply(err)) {
			return nil, fmt.Errorf("import from %s: %w", f.source.Addr, err)
		}
	}
	if err := c.prepare(followers, position); err != nil {
		return nil, err
	}
	watch := func() {
		if c.resharded() {
			stop(errResharded)
		}
	}
	defer every(time.Second, watch)()
	var following sync.WaitGroup
	shortfalls := make([]error, len(followers))
	for i, f := range followers {
		following.Go(func() {
			var err error
			shortfalls[i], err = f.follow(ctx)
			if err != nil {
				stop(err)
			}
		})
	}
	following.Wait()
	watch() // keys that have left for a new master have been seen only as deletions
	c.Summary = Summary{}
	for _, f := range followers {
		c.include(&f.Summary)
	}
	return errors.Join(shortfalls...), context.Cause(halt)
}

// resharded is false if no node answers, which the followers deal with.
func (c *clusterFollower) resharded() bool {
	now, err := topology.ReadRedisCluster(c.holder.ctx, c.masters.Ways())
	return err == nil && (now.Division() != c.masters.Division() || now.Migrating(c.holder.ctx))
}

// include adds what one master has given.
func (s *Summary) include(part *Summary) {
	for t, n := range part.Keys {
		s.Keys[t] += n
	}
	s.Functions += part.Functions
	s.Commands += part.Commands
}

// probe finds out whether the master would accept a replica, so that a wrong user costs the cluster no write.
func (f *follower) probe() error {
	l, err := dial(f.target.ctx, f.source)
	if err != nil {
		return err
	}
	defer l.close()
	_, err = l.call("REPLCONF", "capa", "eof")
	return err
}

// admitFromMaster reports whether a branch is to apply a command, which it may instead take as a reason to stop.
func (f *follower) admitFromMaster(name string) (bool, error) {
	switch name {
	case "flushall", "flushdb":
		return false, afresh("a master has been flushed")
	case "restore-asking":
		return false, errResharded
	}
	return name != "function" || !f.keysOnly, nil
}

// masterFinder follows some slots through a failover.
type masterFinder struct {
	known topology.RedisCluster
	index int
}

func (masterFinder) name() string { return "the Redis Cluster" }

func (m masterFinder) Locate(ctx context.Context, _ *redis.Options) (*redis.Options, error) {
	// The master itself is asked last: if it is cut off, it still takes itself for one.
	own := m.known[m.index]
	others := append(m.known[:m.index:m.index], m.known[m.index+1:]...)
	now, err := topology.ReadRedisCluster(ctx, append(append(others.Ways(), own.Ways[1:]...), own.Ways[0]))
	for _, master := range now {
		if master.Slots == own.Slots {
			return master.Ways[0], nil
		}
	}
	return nil, errors.Join(err, fmt.Errorf("no master has just the slots %.80s", own.Slots))
}

// prefixed says whose line each is.
type prefixed struct {
	to     io.Writer
	prefix string
}

func (p prefixed) Write(line []byte) (int, error) {
	_, err := io.WriteString(p.to, p.prefix+string(line))
	return len(line), err
}
