package route

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/wait"
)

const (
	// pollFor is the longest that a poll goes unanswered, so that its origin can tell a quiet link from a dead one.
	pollFor = 400 * time.Millisecond
	// guestPatience is how long a guest outlives its last request.
	guestPatience = 5 * time.Second
	// mostChanges is how many changed keys wait for a poll. Past it the origin is told that any may have changed.
	mostChanges = 100_000
)

// guest is this node's side of a link: what it holds for one node of another shard.
//
// To this node it is one client that caches keys. So that node hears of a change to any key that its own clients have
// cached, or wait for.
type guest struct {
	host *host
	// busy counts the requests in progress. expiry ends a guest that has gone silent.
	busy   sync.WaitGroup
	expiry *time.Timer
	// proposal is for its writes, of which there is one at a time. told is the report that its poll has last had.
	proposal cluster.Proposal
	told     *published

	tracker  tracking.Tracker
	tracking sync.Once
	news     wait.Signal

	mu       sync.Mutex // guards what follows. The tracking table's lock comes first.
	changed  map[string]struct{}
	flushed  bool
	prefixes *tracking.Tracker
	// watches are those that may be in the replicated table under this node's name.
	watches map[string]struct{}
}

// enter returns the guest with the ID. The caller leaves when it is done.
func (h *host) enter(id string, opens bool) (*guest, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.guests[id]
	switch {
	case h.closed || (g == nil && !opens):
		return nil, errors.New("the link has ended")
	case g == nil:
		g = &guest{host: h, news: wait.NewSignal()}
		g.changed, g.watches = map[string]struct{}{}, map[string]struct{}{}
		g.tracker.Invalidate, g.tracker.Relay = g.invalidate, true
		g.expiry = time.AfterFunc(guestPatience, func() { h.dismiss(id) })
		h.guests[id] = g
		h.leaving.Add(1)
	}
	g.expiry.Reset(guestPatience)
	g.busy.Add(1)
	return g, nil
}

// leave ends a request. The guest's next may come on another connection, and the lock orders the two.
func (h *host) leave(g *guest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	g.busy.Done()
}

func (h *host) dismiss(id string) {
	h.mu.Lock()
	g := h.guests[id]
	delete(h.guests, id)
	h.mu.Unlock()
	if g == nil {
		return
	}
	defer h.leaving.Done()
	g.expiry.Stop()
	g.busy.Wait()
	g.follow(nil)
	h.router.Events().Tracking.Remove(&g.tracker)
	var ops []fsm.Op
	for name := range g.watches {
		op := fsm.UnwatchOp(name)
		op.Place = shard.Keyless
		ops = append(ops, op)
	}
	// If the node stops first, its next start clears the watches.
	for len(ops) > 0 && h.router.ctx.Err() == nil && h.router.Commit(ops...) != nil {
		wait.Pause(h.router.ctx, time.Second, nil)
	}
}

func (h *host) close() {
	h.mu.Lock()
	h.closed = true
	ids := slices.Collect(maps.Keys(h.guests))
	h.mu.Unlock()
	for _, id := range ids {
		h.dismiss(id)
	}
	h.leaving.Wait()
}

// invalidate is called under the tracking table's lock.
func (g *guest) invalidate(keys []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flushed = g.flushed || keys == nil || len(g.changed)+len(keys) > mostChanges
	for _, key := range keys {
		g.changed[key] = struct{}{}
	}
	if g.flushed {
		clear(g.changed)
	}
	g.news.Raise()
}

// follow replaces the prefixes under which the guest hears of every change.
func (g *guest) follow(prefixes []string) {
	table := &g.host.router.Events().Tracking
	var next *tracking.Tracker
	if len(prefixes) > 0 {
		next = &tracking.Tracker{Invalidate: g.invalidate, Relay: true}
		table.Add(next, prefixes)
	}
	g.mu.Lock()
	old := g.prefixes
	g.prefixes = next
	g.mu.Unlock()
	if old != nil {
		table.Remove(old)
	}
}

// poll waits until there is something to tell: a new report, messages after the index, or changes to keys.
func (g *guest) poll(after uint64) fields {
	r := g.host.router
	timeout := time.NewTimer(pollFor)
	defer timeout.Stop()
	report := g.host.report.Load()
	portion, grown := r.Events().Backlog.After(after)
	if report == g.told && len(portion.Messages) == 0 && !portion.Missed {
		select {
		case <-report.changed:
		case <-grown:
		case <-g.news:
		case <-timeout.C:
		case <-r.ctx.Done():
		}
		report = g.host.report.Load()
		portion, _ = r.Events().Backlog.After(portion.Next)
	}
	answer := answerWith(statusDone)
	if report == g.told {
		answer = answer.bytes(nil)
	} else {
		answer, g.told = answer.bytes(report.text), report
	}
	answer = answer.uint(portion.Next).bool(portion.Missed).int(len(portion.Messages))
	for _, m := range portion.Messages {
		answer = answer.bytes(m.Channel).bytes(m.Text).bool(m.Sharded)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	answer = answer.bool(g.flushed).strings(slices.Collect(maps.Keys(g.changed)))
	g.changed, g.flushed = map[string]struct{}{}, false
	return answer
}

// guestClient records one connection's results, and signs the guest up for the keys that it depends on. That happens
// under the state's lock, so no change can be missed.
type guestClient struct {
	recorder
	guest *guest
}

func (g *guest) newClient(flags int, quota resp.Quota) *guestClient {
	c := &guestClient{guest: g}
	c.out.Quota = quota
	c.begin(flags)
	return c
}

// begin starts the record of another connection's commands, in the memory of the last.
func (c *guestClient) begin(flags int) {
	c.out.Truncate(0)
	c.result = result{marks: c.marks[:0]}
	c.timed, c.listening = true, flags&partListens != 0
	if g := c.guest; c.listening {
		g.tracking.Do(func() { g.host.router.Events().Tracking.Add(&g.tracker, nil) })
	}
}

func (c *guestClient) KeyRead(op int, key []byte) {
	c.recorder.KeyRead(op, key)
	c.listenTo(key)
}

func (c *guestClient) Block(db int, w fsm.Wait) {
	c.recorder.Block(db, w)
	for _, key := range w.Keys {
		c.listenTo(key)
	}
}

func (c *guestClient) listenTo(key []byte) {
	if r := c.guest.host.router; c.listening {
		r.Events().Tracking.Read(&c.guest.tracker, key, r.Settings().TrackingMaxKeys)
	}
}

// noteWatches remembers the watches that a batch may begin. It returns the ops of each part that has any.
func (g *guest) noteWatches(batch *fsm.Routed, flags []int) map[int][]fsm.Op {
	var parts map[int][]fsm.Op
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, payload := range batch.Payloads {
		if flags[i]&partWatches == 0 {
			continue
		}
		if parts == nil {
			parts = map[int][]fsm.Op{}
		}
		parts[i], _ = new(fsm.PayloadDecoder).Decode(payload) // it has been checked
		for _, op := range parts[i] {
			if step, name := fsm.WatchOf(&op); step == fsm.Watching {
				g.watches[string(name)] = struct{}{}
			}
		}
	}
	return parts
}

// endWatches forgets those that a part has ended.
func (g *guest) endWatches(ops []fsm.Op, res *result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range min(len(ops), len(res.marks)) {
		if step, name := fsm.WatchOf(&ops[i]); step == fsm.Unwatching || step == fsm.Executing {
			delete(g.watches, string(name))
		}
	}
}
