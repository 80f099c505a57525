package importer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
)

const (
	// positionReleasing marks a cut-over that has begun. Deadlines are no longer
	// all held, so the source cannot be followed any further.
	positionReleasing = "releasing"
	// lastChance is how long a cut-over waits for a source that it cannot reach.
	lastChance = 5 * time.Second
)

// place is a point in a source's stream of writes.
type place struct {
	// history is the source's replication ID. It is empty until a snapshot is in.
	history string
	offset  int64
	db      int
}

const placeFormat = "following-1 %s %d %d"

func (p place) String() string { return fmt.Sprintf(placeFormat, p.history, p.offset, p.db) }

func parsePlace(position string) (p place) {
	if _, err := fmt.Sscanf(position, placeFormat, &p.history, &p.offset, &p.db); err != nil {
		return place{}
	}
	return p
}

// follower makes the cluster a replica of a Redis.
//
// Each step that it commits carries the place that the step reaches, so the data
// and the place cannot disagree, whichever of the source, the link, the cluster
// and this process fails. It goes on from that place, or from a new snapshot if
// the source has dropped that part of its stream.
type follower struct {
	loader
	source *redis.Options
	// located is the server that is followed now, and monitor a client of it.
	located *redis.Options
	monitor atomic.Pointer[redis.Client]
	// cutOver is closed when it is time to finish.
	cutOver <-chan struct{}
	// halt ends when it is to stop without finishing.
	halt context.Context
	// finder is nil unless another server may take the source's place.
	finder finder
	// branch is set if the source is one master of a Redis Cluster.
	branch bool

	// place is what the cluster has committed.
	place place
	// ahead has the offset that each shard had come to when the run began. place was then the least of them.
	ahead []int64
	// applied is its offset, for other goroutines, and -1 while there is none.
	applied atomic.Int64
	// occupied is set if the cluster has data that a snapshot must replace.
	occupied bool
	// attached is set once the source has accepted this run as a replica.
	attached bool
}

func newFollower(cutOver, halt context.Context, t *target, source *redis.Options) *follower {
	return &follower{loader: loader{target: t, holding: true}, source: source, cutOver: cutOver.Done(), halt: halt}
}

// begin takes the import over, and finds the place from which it can go on.
func (f *follower) begin(name string) error {
	positions, err := f.target.begin(name)
	if err == nil {
		f.resume(positions)
	}
	return err
}

func (f *follower) resume(positions []string) {
	least := parsePlace(positions[0])
	for _, position := range positions {
		p := parsePlace(position)
		f.ahead = append(f.ahead, p.offset)
		if p.history != least.history {
			least = place{}
		} else if p.offset < least.offset {
			least = p
		}
	}
	f.reach(least)
	f.occupied = common(positions) != ""
}

// Follow copies a live Redis, or a whole Redis Cluster, and applies its writes until ctx ends. It then
// catches up with all that the source has at that moment, and lets keys expire
// again. Unless replace is set, it refuses a cluster with keys from elsewhere.
func Follow(ctx context.Context, source *redis.Options, replace bool, o Options) (*Summary, error) {
	t, err := connect(context.WithoutCancel(ctx), &o)
	if err != nil {
		return nil, err
	}
	defer t.close()
	if t.layout.Moving {
		return nil, errMoving
	}
	f := newFollower(ctx, t.ctx, t, source)
	defer f.closeMonitor()
	if o.Sentinel != nil {
		f.finder = o.Sentinel
	}

	positions, err := t.begin("from " + source.Addr)
	if err != nil {
		return nil, err
	}
	f.resume(positions)
	position := common(positions)
	f.occupied = f.occupied || replace
	if !f.occupied {
		if err := t.requireEmpty(); err != nil {
			return nil, errors.Join(err, t.end())
		}
	}
	var shortfall error
	if position == positionReleasing {
		o.report("finishing a cut-over that was interrupted")
	} else {
		shortfall, err = f.followAny(ctx, position)
		if err != nil {
			return nil, err
		}
	}
	f.forgetAhead()
	if err := t.commit(positionReleasing); err != nil {
		return nil, err
	}
	if err := t.release(); err != nil {
		return nil, err
	}
	return &f.Summary, errors.Join(shortfall, t.end())
}

// followAny finds out whether the source is a Redis Cluster.
func (f *follower) followAny(ctx context.Context, position string) (shortfall, err error) {
	t := f.target
	if f.finder == nil {
		clustered, err := topology.InRedisCluster(t.ctx, f.source)
		if err != nil && f.place.history == "" {
			return nil, fmt.Errorf("import from %s: %w", f.source.Addr, err)
		}
		if clustered {
			c := &clusterFollower{holder: t}
			defer func() { f.Summary = c.Summary }()
			return c.follow(ctx, f.source, position)
		}
	}
	defer context.AfterFunc(ctx, t.reportCutOver)()
	return f.follow(ctx)
}

func (t *target) reportCutOver() {
	t.report("cutting over once caught up; interrupt again to stop here and resume later")
}

// forgetAhead has every shard take the steps that follow.
func (f *follower) forgetAhead() {
	f.ahead = nil
	for _, l := range f.target.lanes {
		l.ahead = false
	}
}

func (t *target) requireEmpty() error {
	for _, l := range t.lanes {
		info, err := l.client().InfoMap(t.ctx, "keyspace").Result()
		if err != nil {
			return err
		}
		if len(info["Keyspace"]) > 0 {
			return errors.New("the cluster has keys, and a live import makes it an exact copy of the source: " +
				"pass --replace to delete them")
		}
	}
	return nil
}

func (f *follower) reach(p place) {
	f.place = p
	if p.history == "" {
		p.offset = -1
	}
	f.applied.Store(p.offset)
}

// follow returns when the cut-over can go ahead, or with an error when it
// cannot. A shortfall is the reason why it has to go ahead without catching up.
func (f *follower) follow(ctx context.Context) (shortfall, err error) {
	defer every(time.Second, f.lagReporter())()
	var told string
	for graceLeft := lastChance; ; time.Sleep(retryPause) {
		start := time.Now()
		err = f.attach()
		if err == nil {
			f.reportLeftBehind()
			return nil, nil
		}
		if f.halt.Err() != nil {
			return nil, context.Cause(f.halt)
		}
		resumable := f.place.history != ""
		if !errors.As(err, new(linkError)) || (!f.attached && (isReply(err) || !resumable)) {
			return nil, fmt.Errorf("import from %s: %w", f.source.Addr, err)
		}
		if err.Error() != told {
			told = err.Error()
			f.target.report("no link to the source: %v; trying again", err)
		}
		if ctx.Err() != nil {
			graceLeft -= time.Since(start) + retryPause
		}
		switch {
		case graceLeft > 0:
		case resumable:
			return fmt.Errorf("cut over without the source, so any writes past its offset %d are missing: %w",
				f.place.offset, err), nil
		default:
			return nil, fmt.Errorf("the snapshot of %s is only partly loaded: %w", f.source.Addr, err)
		}
	}
}

// sourceOffset is how far the source's stream has come.
func (f *follower) sourceOffset() (int64, error) {
	info, err := f.monitor.Load().InfoMap(f.target.ctx, "replication").Result()
	if err != nil {
		return 0, linkError{err}
	}
	offset, err := strconv.ParseInt(strings.TrimSpace(info["Replication"]["master_repl_offset"]), 10, 64)
	if err != nil {
		return 0, errors.New("its INFO has no master_repl_offset")
	}
	return offset, nil
}

// lagReporter returns a function that prints the lag, if there is any news.
func (f *follower) lagReporter() func() {
	var told string
	return func() {
		if f.applied.Load() < 0 || f.monitor.Load() == nil {
			return
		}
		offset, err := f.sourceOffset()
		applied := f.applied.Load()
		if err != nil || applied < 0 {
			return // a failure of the link is reported where it is met
		}
		line := fmt.Sprintf("following: lag %s, at offset %d", humanize.IBytes(uint64(max(offset-applied, 0))), applied)
		if line != told {
			told = line
			f.target.report("%s", line)
		}
	}
}
