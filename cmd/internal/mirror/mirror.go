// Package mirror keeps a Redis, or another Mayfly, equal to a cluster.
//
//	node's journal --MIRROR READ--> round --one step--> target
//	       ^                          |
//	       +------ wanted keys --- backlog <--- sweep
//
// It works in rounds, one at a time. Each asks a node what has changed since the last, and writes
// that to the target. A change arrives as the key's present value, or for a large value as edits.
// A key whose value does not fit in the round waits in the backlog, by name.
//
// # What it relies on
//
// To store a value twice does no harm, so the mirror needs no exactly-once delivery, and keeps
// nothing of its own on the target. Edits, flushes and swaps are the exception. When it is not known
// whether the target has had them, the mirror is doubtful: it copies those keys whole instead.
//
// When all else is lost it sweeps, which is also how it makes the first copy.
//
// # Shards
//
// Each shard has a lane, with its own journal, place and backlog. The lanes take turns, and a shard speaks only of
// keys that it serves at that moment, so a later value is always a newer one. Slots that a shard has gained are swept.
//
// # Goroutines
//
// One runs the rounds. The others only read the status that it publishes: one reports the lag, and
// one for each node has that node keep a journal and the mirror's place.
package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
	"github.com/mayfly/mayfly/fsm/shard"
)

const (
	// busyInterval and idleInterval are the least time between two rounds, unless work is waiting.
	busyInterval = 10 * time.Millisecond
	idleInterval = 50 * time.Millisecond
	retryPause   = 200 * time.Millisecond
)

// Options describe a mirror.
type Options struct {
	// Nodes are ways into the cluster, and Targets ways into the target. When one fails, the next is tried.
	Nodes, Targets []*redis.Options
	// Replace allows a target that has data from elsewhere.
	Replace bool
	// SkipVerify cuts over without comparing the keys.
	SkipVerify bool
	// SkipModules leaves out JSON documents and Bloom filters.
	SkipModules bool
	// Progress gets a line about once a second.
	Progress io.Writer
}

type mirror struct {
	Options
	target *target
	// lanes has one for each shard with slots, main's first. renewed is when that was last checked.
	lanes   []*lane
	renewed time.Time

	// sweep is nil unless one is under way. unswept has the slots that wait for the next.
	sweep   *sweep
	unswept shard.Set
	// littered is set while the target may have a value that is half put together.
	littered bool

	needsDefinitions bool
	// feeds are the cluster's, which a Mayfly target gets at the cut-over.
	feeds []frame
	// written is set when a client has written to the cluster.
	written bool
	changes int64
	// named holds the keys that have been reported as skipped.
	named map[key]bool

	status atomic.Pointer[status]
	// verifying silences the reports of the lag.
	verifying atomic.Bool
	// reported is the failure that was last reported, while the failures last.
	reported string
	// reporting keeps lines apart.
	reporting sync.Mutex
}

// Run mirrors the cluster until ctx ends, and then cuts over. It returns a summary in one line.
func Run(ctx context.Context, o Options) (string, error) {
	m := &mirror{Options: o, needsDefinitions: true}
	defer m.close()
	if err := m.connect(); err != nil {
		return "", err
	}
	m.target = &target{nodes: o.Targets, sourceID: m.main().source.clusterID, run: rand.Text()}
	defer m.target.close()
	if err := m.start(); err != nil {
		return "", err
	}
	m.publish()
	stopReports := m.startReports()
	defer stopReports()
	for _, l := range m.lanes {
		l.keepers.start()
	}
	for ctx.Err() == nil {
		if err := m.turn(); errors.As(err, new(finalError)) {
			return "", err
		}
	}
	return m.cutOver()
}

// connect finds the shards.
func (m *mirror) connect() error {
	first := &source{nodes: m.Nodes}
	defer first.close()
	if err := first.connect(); err != nil {
		return err
	}
	layout, err := topology.Read(context.Background(), slices.Concat(m.Nodes[first.current:], m.Nodes[:first.current]))
	if err != nil {
		return err
	}
	for _, s := range layout.Shards {
		m.lanes = append(m.lanes, m.newLane(layout, &s))
	}
	return m.main().source.connect()
}

func (m *mirror) close() {
	for _, l := range m.lanes {
		l.close()
	}
}

// start fails at once if either side does not answer: a wrong address is not worth waiting for.
func (m *mirror) start() error {
	if err := m.target.dial(); err != nil {
		return err
	}
	var known bool
	for _, l := range m.lanes {
		noted, index, err := l.keepers.recall(m.target.identity)
		if err != nil {
			return err
		}
		known, l.place.index, l.lost = known || noted, index, index == 0 && l != m.main()
	}
	if !known && !m.Replace {
		if err := m.target.requireEmpty(); err != nil {
			return err
		}
	}
	if err := m.target.claim(); err != nil {
		return err
	}
	m.status.Store(&status{at: m.main().place.at})
	if index := m.main().place.index; index == 0 {
		m.startSweep("the target has no copy that can be continued")
	} else {
		m.report("resuming after log entry %d", index)
	}
	for _, l := range m.lanes {
		if l.place.index != 0 {
			m.doubt(l)
		}
	}
	return nil
}

// doubt follows a step that may have run in part. That can also leave a value half put together.
func (m *mirror) doubt(l *lane) { l.doubtful, m.littered = true, true }

// turn runs one round, and waits until the next is due.
func (m *mirror) turn() error {
	start, changes := time.Now(), m.changes
	more, err := m.work()
	m.publish()
	switch {
	case errors.Is(err, errStale):
		time.Sleep(busyInterval)
		return nil
	case errors.As(err, new(finalError)):
		return err
	case err != nil:
		if err.Error() != m.reported {
			m.reported = err.Error()
			m.report("%v; trying again", err)
		}
		time.Sleep(retryPause)
		return err
	case more:
	case m.changes > changes:
		time.Sleep(busyInterval - time.Since(start))
	default:
		time.Sleep(idleInterval - time.Since(start))
	}
	m.reported = ""
	return nil
}

func (m *mirror) work() (more bool, err error) {
	if err := m.reachTarget(); err != nil {
		return false, err
	}
	more, err = m.runRounds()
	// A scan counts only while the journals cover it, which rounds that ended well have shown.
	if err != nil || slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.lacking > 0 || l.lost }) {
		return more, err
	}
	m.startUnswept()
	if m.sweep == nil {
		return more, nil
	}
	return true, m.advanceSweep()
}

func (m *mirror) reachTarget() error {
	t := m.target
	if t.link != nil {
		return nil
	}
	if err := t.dial(); err != nil {
		return err
	}
	if t.identity != t.claimed {
		m.startSweep("the target has restarted or been replaced")
	}
	for _, l := range m.lanes {
		m.doubt(l)
	}
	return t.claim()
}

func (m *mirror) report(format string, args ...any) {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	_, _ = fmt.Fprintf(m.Progress, format+"\n", args...) // the job matters more than its commentary
}
