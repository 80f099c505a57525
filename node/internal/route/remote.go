package route

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/events/backlog"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/wait"
)

const (
	// callTimeout is for a request that a member answers at once.
	callTimeout = time.Second
	// A shard that is down is looked for eagerly at first, since an election is soon over.
	firstRetry, lastRetry = 20 * time.Millisecond, 500 * time.Millisecond
	// readers is how many batches of reads may be on their way to one shard, so that a long read holds up few others.
	readers = 4
)

// remote is another shard.
type remote struct {
	router *Router
	name   string
	report atomic.Pointer[Report]
	// cursor is the index of the last entry whose messages have come. Only the link's goroutine uses it.
	cursor        uint64
	reads, writes queue

	ctx      context.Context
	stop     context.CancelFunc
	starting sync.Once

	mu   sync.Mutex // guards what follows
	link *link
	// linked is closed when there is a link, which there has not been since downSince.
	linked    chan struct{}
	downSince time.Time
	listeners map[*listener]struct{}
}

func newRemote(r *Router, name string) *remote {
	m := &remote{
		router: r, name: name, cursor: backlog.Now, linked: make(chan struct{}), downSince: time.Now(),
		listeners: map[*listener]struct{}{},
	}
	m.reads.filled, m.writes.filled = wait.NewSignal(), wait.NewSignal()
	m.ctx, m.stop = context.WithCancel(r.ctx)
	if r.started && r.CaughtUp() {
		m.cursor = 0 // the shard is new, and this node's subscribers are owed all that it has published
	}
	return m
}

func (m *remote) start() {
	m.starting.Do(func() {
		running := &m.router.running
		running.Go(m.keepLink)
		running.Go(func() { m.serve(&m.writes, askWrite) })
		for range readers {
			running.Go(func() { m.serve(&m.reads, askRead) })
		}
	})
}

// current returns the link, or nil.
func (m *remote) current() *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.link
}

// longDown reports whether the shard has been out of reach for longer than a request would wait.
func (m *remote) longDown() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.link == nil && time.Since(m.downSince) > m.router.requestTimeout()
}

// awaitLink returns nil if there is none by the deadline.
func (m *remote) awaitLink(deadline time.Time) *link {
	for {
		m.mu.Lock()
		l, linked := m.link, m.linked
		m.mu.Unlock()
		left := time.Until(deadline)
		if l != nil || left <= 0 || m.longDown() || !wait.Pause(m.ctx, left, linked) {
			return l
		}
	}
}

// keepLink follows one member after another, for as long as the shard is in the map.
func (m *remote) keepLink() {
	warned := false
	for retry := firstRetry; m.ctx.Err() == nil; retry = min(retry*5/4, lastRetry) {
		for addr := m.find(); addr != ""; {
			began := time.Now()
			addr = m.follow(addr)
			if time.Since(began) > lastRetry {
				retry, warned = firstRetry, false
			}
		}
		if !warned && m.longDown() && m.ctx.Err() == nil {
			warned = true
			m.router.log.Warn("a shard does not answer, or has no leader", "shard", m.name)
		}
		wait.Pause(m.ctx, retry, nil)
	}
}

// addresses lists where the shard's members may be.
func (r *Router) addresses(name string) (addrs []string) {
	v := r.view.Load()
	if h := v.find(name); h != nil && h.report != nil {
		for _, member := range h.report.Members {
			addrs = append(addrs, member.PeerAddr)
		}
	}
	if record := v.layout.Find(name); record != nil {
		addrs = append(addrs, record.Peers...)
	}
	if name == shard.Main {
		addrs = append(addrs, r.join...)
	}
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// find asks all members at once, and returns the address of the first that serves, or "".
func (m *remote) find() (addr string) {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	var found sync.Once
	var asking sync.WaitGroup
	for _, candidate := range m.router.addresses(m.name) {
		asking.Go(func() {
			// A member may begin to serve while another keeps the search waiting.
			for tries := 0; tries < int(callTimeout/recheckEvery); tries++ {
				report, err := m.askReport(ctx, candidate, askProbe)
				if err == nil && report.Serving {
					// A name may stand for several members, and a link must stay with one.
					found.Do(func() { addr = report.memberAddr(report.Node) })
					cancel()
				}
				if err != nil || !wait.Pause(ctx, recheckEvery, nil) {
					return
				}
			}
		})
	}
	asking.Wait()
	return addr
}

func (r *Report) memberAddr(id string) string {
	for _, member := range r.Members {
		if member.ID == id {
			return member.PeerAddr
		}
	}
	return ""
}

// refusal is a member's own word that a request has had no effect.
type refusal string

func (r refusal) Error() string { return string(r) }

// ask makes one request of whichever node of the named shard is at the address.
func (r *Router) ask(
	ctx context.Context, name, addr string, timeout time.Duration, asked kind, body ...[]byte,
) (status, *reader, error) {
	head := fields(nil).uint(uint64(asked)).string(r.view.Load().own.Map.Family).string(name)
	answer, err := r.Cluster.AskShard(ctx, addr, timeout, append([][]byte{head}, body...)...)
	if err != nil {
		return 0, nil, err
	}
	in := &reader{rest: answer}
	s := status(in.uint())
	if s == statusRefused {
		return s, nil, refusal(in.string())
	}
	return s, in, in.err
}

func (m *remote) askReport(ctx context.Context, addr string, asked kind) (*Report, error) {
	_, in, err := m.router.ask(ctx, m.name, addr, callTimeout, asked)
	if err != nil {
		return nil, err
	}
	return m.parseReport(in.bytes())
}

// parseReport refuses the word of a group that the map does not have under this name.
func (m *remote) parseReport(text []byte) (*Report, error) {
	report := new(Report)
	if err := json.Unmarshal(text, report); err != nil {
		return nil, err
	}
	if m.name == shard.Main && report.Map == nil {
		return nil, errMalformed
	}
	record := m.router.Map().Find(m.name)
	if m.name != shard.Main && (record == nil || record.Lost || record.Group != report.Group) {
		return nil, errors.New("the node is not in the group that the map has for its shard")
	}
	return report, nil
}

// AskAt puts a question to a member of another shard, as replica.Replica.Ask does to one of this shard.
func (r *Router) AskAt(ctx context.Context, name, addr string, topic replica.Topic, msg []byte) ([]byte, error) {
	_, in, err := r.ask(ctx, name, addr, time.Minute, askTopic, []byte{byte(topic)}, msg)
	if err != nil {
		return nil, err
	}
	return in.bytes(), in.err
}

// MainAddresses lists where main may be found, with the member that this node is linked to first.
func (r *Router) MainAddresses() []string {
	addrs := r.addresses(shard.Main)
	if main := r.view.Load().main.remote; main != nil {
		if l := main.current(); l != nil {
			addrs = append([]string{l.addr}, addrs...)
		}
	}
	return addrs
}

// AskEveryone is replica.Replica.AskOthers for the nodes of all shards.
func (r *Router) AskEveryone(ctx context.Context, topic replica.Topic, msg []byte) [][]byte {
	var mu sync.Mutex
	var answers [][]byte
	var asking sync.WaitGroup
	for _, h := range r.view.Load().holders[1:] {
		if h.report == nil || h.remote.longDown() {
			continue
		}
		for _, member := range h.report.Members {
			if !member.Alive {
				continue
			}
			asking.Go(func() {
				if answer, _ := r.AskAt(ctx, h.name, member.PeerAddr, topic, msg); len(answer) > 0 {
					mu.Lock()
					defer mu.Unlock()
					answers = append(answers, answer)
				}
			})
		}
	}
	own := r.AskOthers(ctx, topic, msg)
	asking.Wait()
	return append(own, answers...)
}
