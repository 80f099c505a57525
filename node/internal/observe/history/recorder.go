// Package history keeps a node's last few minutes, and joins the members'
// reports into one view of the cluster.
package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/replica"
)

const (
	stepMs     = 2000
	pointsKept = 150
	eventsKept = 50
)

// Recorder samples a node whether or not anyone looks, so that charts are full
// when a page opens. A sample only reads counters. Every node takes it at the
// same multiples of cluster time, which lets their points be added up. Nothing
// passes between nodes until someone asks for an Overview.
type Recorder struct {
	// ExpiryLag is the time from each deadline to the removal on this node.
	ExpiryLag stats.Histogram
	node      *observe.Node

	mu     sync.Mutex
	points []Point // oldest first
	events []Event // oldest first

	// asking lets one caller at a time build an overview, and guards what follows.
	asking   sync.Mutex
	reports  map[string]nodeReport // each member's last answer, by ID
	latest   Overview
	latestAt time.Time
}

// New is called before the replica starts.
func New(node *observe.Node) *Recorder {
	r := &Recorder{node: node}
	node.Replica.Reclaimer.OnLag(func(lag time.Duration) { r.ExpiryLag.Observe(lag, 1) })
	node.Replica.Handle(replica.TopicDashboard, r.answer)
	return r
}

// Run samples until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	before, status := r.read(), cluster.Status{}
	for {
		now, next := r.node.Replica.Cluster.Now(), r.node.Replica.Cluster.Status()
		r.mu.Lock()
		r.events = last(append(r.events, changes(status, next, now)...), eventsKept)
		r.mu.Unlock()
		status = next

		due := (now+stepMs/10)/stepMs*stepMs + stepMs // the margin allows for waking early
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(due-now) * time.Millisecond):
		}
		after := r.read()
		point := after.since(&before, due)
		before = after
		r.mu.Lock()
		// Cluster time may step back when a node first hears from its leader.
		r.points = slices.DeleteFunc(r.points, func(p Point) bool { return p.AtMs >= due })
		r.points = last(append(r.points, point), pointsKept)
		r.mu.Unlock()
	}
}

func last[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }
