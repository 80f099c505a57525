// Package history keeps a node's last week, and joins the members' reports into one view of the cluster.
package history

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/alerts"
	"github.com/mayfly/mayfly/node/internal/observe/archive"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
)

const (
	minuteMs = 60_000
	hourMs   = 60 * minuteMs
	weekMs   = 7 * 24 * hourMs
	// There is a point for each stepMs of the last hour, and for each minute of the last week.
	stepMs     = 2000
	eventsKept = 2000
	// idleSave is how long a node that has nothing to do goes without writing its history.
	idleSave = 10 * time.Minute
)

// Recorder samples a node whether or not anyone looks, so that charts are full
// when a page opens. A sample only reads counters. Every node takes it at the
// same multiples of cluster time, which lets their points be added up. Nothing
// passes between nodes until someone asks.
type Recorder struct {
	// ExpiryLag is the time from each deadline to the removal on this node.
	ExpiryLag stats.Histogram
	node      *observe.Node

	steps, minutes *archive.Series[Point]
	// Snapshots are kept apart, since a busy node takes enough to push all else out.
	events, snapshots      *archive.Series[Event]
	recentSizes, weekSizes *archive.Series[Footprint]
	firing                 atomic.Pointer[[]alerts.Alert]
	// noted is set by an event, until it has been saved.
	noted atomic.Bool

	askReport  fleet.Question[fleet.None, nodeReport]
	askSlowlog fleet.Question[fleet.None, []SlowCommand]
	askPast    fleet.Question[Range, Past]

	// asking lets one caller at a time build an overview, and guards what follows.
	asking   sync.Mutex
	reports  map[string]nodeReport // each member's last answer, by ID
	latest   Overview
	latestAt time.Time
}

// New is called before the replica starts.
func New(node *observe.Node) *Recorder {
	var dir string
	if node.Dir != "" {
		dir = filepath.Join(node.Dir, "history")
	}
	r := &Recorder{node: node,
		steps:       archive.New[Point](dir, "steps", hourMs/stepMs),
		minutes:     archive.New[Point](dir, "minutes", weekMs/minuteMs),
		events:      archive.New[Event](dir, "events", eventsKept),
		snapshots:   archive.New[Event](dir, "saves", eventsKept),
		recentSizes: archive.New[Footprint](dir, "prefixes-hour", hourMs/recentSizesMs),
		weekSizes:   archive.New[Footprint](dir, "prefixes-week", weekMs/weekSizesMs),
	}
	r.firing.Store(new([]alerts.Alert))
	node.Replica.Reclaimer.OnLag(func(lag time.Duration) { r.ExpiryLag.Observe(lag, 1) })
	r.askReport = fleet.Declare(node.Fleet, "account/1", r.ownReport)
	r.askSlowlog = fleet.Declare(node.Fleet, "slowlog/1", r.ownSlowlog)
	r.askPast = fleet.Declare(node.Fleet, "past/1", r.ownPast)
	return r
}

type stored interface {
	Load() error
	Flush() error
}

func (r *Recorder) eachSeries(do func(stored) error) (err error) {
	for _, series := range []stored{r.steps, r.minutes, r.events, r.snapshots, r.recentSizes, r.weekSizes} {
		err = errors.Join(err, do(series))
	}
	return err
}

// Run samples until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	if err := r.eachSeries(stored.Load); err != nil {
		r.node.Logger.Warn("cannot read the dashboard's history", "error", err)
	}
	saver := saver{Recorder: r}
	defer saver.save()
	watch, before := r.newWatch(), r.read()
	for {
		now := r.node.Replica.Cluster.Now()
		watch.look(now)
		if r.noted.Swap(false) || time.Since(saver.savedAt) > idleSave {
			saver.save()
		}
		due := (now+stepMs/10)/stepMs*stepMs + stepMs // the margin allows for waking early
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(due-now) * time.Millisecond):
		}
		after := r.read()
		r.addPoint(after.since(&before, due))
		r.addFootprint(due)
		if after.ops != before.ops || after.levels.CommitIndex != before.levels.CommitIndex {
			saver.save()
		}
		before = after
	}
}

// addPoint also sums up each minute that has ended, even one that a restart has cut short.
func (r *Recorder) addPoint(p Point) {
	r.steps.Add(p)
	ended := p.AtMs / minuteMs * minuteMs
	// A minute that lies ahead is from a clock that was wrong.
	summed := ended - hourMs
	for _, minute := range last(r.minutes.All(), 1) {
		summed = minute.AtMs
		if summed > ended {
			summed = ended - minuteMs
		}
	}
	for _, minute := range join(since(r.steps.All(), summed), overTime, summed, ended, minuteMs) {
		r.minutes.Add(minute)
	}
}

// saver logs a failure to save once, and not at each step.
type saver struct {
	*Recorder
	savedAt time.Time
	failing bool
}

func (s *saver) save() {
	err := s.eachSeries(stored.Flush)
	if err != nil && !s.failing {
		s.node.Logger.Warn("cannot write the dashboard's history", "error", err)
	}
	s.savedAt, s.failing = time.Now(), err != nil
}

func last[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }
