package route

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/node/internal/events/backlog"
)

// leaderRetry is how often a link to a follower tries to move to the leader, which saves a hop.
const leaderRetry = 5 * time.Second

// link is this node's tie to one member of another shard. All its requests go there, and a long poll brings back what
// that member applies. When it breaks, clients' caches are flushed and their blocked commands are sent again.
type link struct {
	remote   *remote
	id, addr string
	// ctx ends when the link breaks, and with it the requests in flight.
	ctx context.Context
	cut context.CancelFunc
	// listened is set once the member may be tracking keys for this node.
	listened atomic.Bool

	// prefixes holds those that the member has been given, in order. Whoever takes them out may send the next.
	prefixes chan []string
}

func (l *link) ask(timeout time.Duration, asked kind, body ...[]byte) (status, *reader, error) {
	m := l.remote
	return m.router.ask(l.ctx, m.name, l.addr, timeout, asked, append([][]byte{fields(nil).string(l.id)}, body...)...)
}

// follow opens a link and polls until it ends. It returns the address of a better member, or "".
func (m *remote) follow(addr string) (better string) {
	l := &link{remote: m, id: rand.Text(), addr: addr, prefixes: make(chan []string, 1)}
	l.prefixes <- nil
	l.ctx, l.cut = context.WithCancel(m.ctx)
	defer func() {
		if better == "" {
			m.unlink(l)
		} else {
			time.AfterFunc(callTimeout, l.cut) // the requests in flight may finish
		}
	}()
	if _, _, err := l.ask(callTimeout, askOpen); err != nil {
		return ""
	}
	var triedLeader time.Time
	for l.sendPrefixes() == nil && l.poll() == nil {
		report := m.report.Load()
		if report == nil || !report.Serving {
			return ""
		}
		m.setLink(l)
		if report.Leader == report.Node || time.Since(triedLeader) < leaderRetry {
			continue
		}
		triedLeader = time.Now()
		ctx, cancel := context.WithTimeout(l.ctx, pollFor)
		leader, err := m.askReport(ctx, report.memberAddr(report.Leader), askProbe)
		cancel()
		if err == nil && leader.Serving && leader.Leader == leader.Node {
			return leader.memberAddr(leader.Node)
		}
	}
	return ""
}

func (m *remote) setLink(l *link) {
	m.mu.Lock()
	old := m.link
	if old == l || l.ctx.Err() != nil {
		m.mu.Unlock()
		return
	}
	m.link = l
	if old == nil {
		close(m.linked)
	}
	m.mu.Unlock()
	if old != nil {
		m.lose(old)
	}
	if l.listened.Load() {
		m.announce(nil, true) // prefixes have gone unwatched
	}
}

// unlink breaks a link, from any goroutine. The one that it was to replace goes too.
func (m *remote) unlink(l *link) {
	l.cut()
	m.mu.Lock()
	old := m.link
	if old != nil {
		m.link, m.linked, m.downSince = nil, make(chan struct{}), time.Now()
	}
	m.mu.Unlock()
	if old != nil {
		old.cut()
		m.lose(old)
	}
}

// drop breaks a link on which a request has failed, unless it has been replaced.
func (m *remote) drop(l *link) {
	l.cut()
	if m.current() == l {
		m.unlink(l)
	}
}

func (m *remote) lose(l *link) {
	if l.listened.Load() {
		m.announce(nil, true)
	}
}

// poll waits for the member's next news, and passes it on.
func (l *link) poll() error {
	m := l.remote
	_, in, err := l.ask(pollFor+callTimeout, askPoll, fields(nil).uint(m.cursor))
	if err != nil {
		return err
	}
	regrouped := false
	if text := in.bytes(); len(text) > 0 {
		report, err := m.parseReport(text)
		if err != nil {
			return err
		}
		regrouped = m.hear(report)
	}
	hubs, next := m.router.Events(), in.uint()
	if missed := in.bool(); missed && m.cursor != 0 {
		hubs.OnGap()
	}
	hubs.PubSub.NextRound()
	for range in.count() {
		hubs.PublishForeign(in.bytes(), in.bytes(), in.bool())
	}
	m.cursor = next
	if regrouped {
		m.cursor = backlog.Now
	}
	flushed := in.bool()
	m.announce(in.strings(), flushed)
	return in.err
}

// hear takes a report, and says whether the shard has a new log. A member that lags cannot take a claim or the map
// back.
func (m *remote) hear(report *Report) (regrouped bool) {
	r := m.router
	r.mu.Lock()
	defer r.mu.Unlock()
	old := m.report.Load()
	regrouped = old != nil && old.Group != report.Group
	if old != nil && !regrouped && old.Claim.Version > report.Claim.Version {
		report.Claim = old.Claim
	}
	if old != nil && !regrouped && old.Map != nil && report.Map != nil && old.Map.Epoch > report.Map.Epoch {
		report.Map = old.Map
	}
	m.report.Store(report)
	r.renewView()
	return regrouped
}

// sendPrefixes tells the member under which prefixes this node's clients track keys, if that has changed.
func (l *link) sendPrefixes() error {
	given := <-l.prefixes
	prefixes := l.remote.router.Events().Tracking.Prefixes()
	defer func() { l.prefixes <- prefixes }()
	if slices.Equal(prefixes, given) {
		return nil
	}
	l.listened.Store(true)
	_, _, err := l.ask(callTimeout, askPrefixes, fields(nil).strings(prefixes))
	return err
}

// announcePrefixes comes before CLIENT TRACKING is answered.
func (r *Router) announcePrefixes() {
	var sending sync.WaitGroup
	for _, h := range r.view.Load().holders[1:] {
		if l := h.remote.current(); l != nil {
			sending.Go(func() {
				if l.sendPrefixes() != nil {
					h.remote.drop(l)
				}
			})
		}
	}
	sending.Wait()
}

// listener gathers the changes that are announced while a request is in flight. Its connection has not signed up for
// the keys that it reads or waits for until the answer has come, so those changes are then announced again.
type listener struct {
	changed map[string]struct{}
	flushed bool
}

func (m *remote) listen() *listener {
	l := &listener{changed: map[string]struct{}{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[l] = struct{}{}
	return l
}

// endListening takes the keys that the connection has just signed up for, and whether the member is sure to tell of
// their changes.
func (m *remote) endListening(l *listener, keys [][]byte, sure bool) {
	m.mu.Lock()
	delete(m.listeners, l)
	m.mu.Unlock()
	var again []string
	for _, key := range keys {
		if _, changed := l.changed[string(key)]; changed || l.flushed {
			again = append(again, string(key))
		}
	}
	m.router.tell(again, !sure)
}

// announce tells this node's clients of changes on the shard. flushed means that any key may have changed.
func (m *remote) announce(keys []string, flushed bool) {
	m.mu.Lock()
	for l := range m.listeners {
		l.flushed = l.flushed || flushed
		for _, key := range keys {
			l.changed[key] = struct{}{}
		}
	}
	m.mu.Unlock()
	m.router.tell(keys, flushed)
}

func (r *Router) tell(keys []string, flushed bool) {
	hubs := r.Events()
	if flushed {
		hubs.Tracking.FlushElsewhere()
		hubs.Blocked.LostTrack()
		return
	}
	for _, key := range keys {
		hubs.Tracking.ChangedElsewhere([]byte(key))
		hubs.Blocked.ChangedElsewhere([]byte(key))
	}
	hubs.Tracking.Broadcast()
}
