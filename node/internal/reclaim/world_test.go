package reclaim

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

const commitTime = time.Millisecond

// world is three keepers and their machines, joined by a perfect log. It runs
// in a synctest bubble, so every sleep moves a fake clock.
type world struct {
	t     *testing.T
	nodes []*member

	leader  atomic.Pointer[member]
	term    atomic.Uint64
	endTerm context.CancelFunc
	work    sync.WaitGroup

	mu  sync.Mutex
	log []fsm.Entry
	// proposed counts the leader's own entries, and ahead the most that were
	// uncommitted at once.
	proposed, open, ahead int
	peak                  int64
}

type member struct {
	*Reclaimer
	world    *world
	id       string
	values   atomic.Pointer[setting.Values]
	caughtUp chan struct{}
	events   []string
}

// observer is the part of a member that its machine sees.
type observer struct {
	*Reclaimer
	m *member
}

func (observer) Listening() bool                 { return true }
func (observer) Changed(int, []byte, fsm.Client) {}
func (observer) Replaced(int)                    {}

func (o observer) Publish(_, message []byte, _ bool) int {
	o.m.events = append(o.m.events, string(message))
	return 1
}

func newWorld(t *testing.T, settings ...string) *world {
	w := &world{t: t, endTerm: func() {}}
	t.Cleanup(w.work.Wait)
	for i := range 3 {
		w.nodes = append(w.nodes, w.newMember(i))
	}
	w.configure(settings...)
	w.elect(0)
	for _, m := range w.nodes {
		close(m.caughtUp)
		m.start()
	}
	time.Sleep(2 * tick)
	return w
}

// newMember gives each node another number of workers.
func (w *world) newMember(i int) *member {
	m := &member{world: w, id: strconv.Itoa(i), caughtUp: make(chan struct{})}
	configured := func(l fsm.Layers) {
		values, err := setting.Resolve(map[string]string{"expire-workers": strconv.Itoa(1 + 2*i)}, l.Set)
		if err != nil {
			w.t.Error(err)
		}
		m.values.Store(values)
	}
	configured(fsm.Layers{})
	m.Reclaimer = New(m.values.Load, slog.New(slog.DiscardHandler))
	m.Bind(fsm.New(fsm.Options{Observer: observer{m.Reclaimer, m}, Configured: configured}))
	return m
}

func (m *member) start() {
	w := m.world
	w.work.Go(func() { m.run(w.t.Context(), m, func(msg []byte) { w.leader.Load().Receive(msg) }) })
}

func (m *member) NowMicros() int64          { return time.Now().UnixMicro() }
func (m *member) CaughtUp() <-chan struct{} { return m.caughtUp }

func (m *member) Status() cluster.Status {
	s := cluster.Status{ID: m.id, Term: m.world.term.Load(), LeaderID: m.world.leader.Load().id}
	for i := range 3 {
		s.Members = append(s.Members, cluster.Member{ID: strconv.Itoa(i), Alive: true})
	}
	return s
}

func (w *world) elect(i int) {
	w.endTerm()
	ctx, cancel := context.WithCancel(w.t.Context())
	m := w.nodes[i]
	w.endTerm = cancel
	w.leader.Store(m)
	w.term.Add(1)
	w.work.Go(func() { m.lead(ctx, m, w) })
}

func (w *world) Propose(payload []byte) error {
	w.locked(func() { w.proposed, w.open, w.ahead = w.proposed+1, w.open+1, max(w.ahead, w.open+1) })
	defer w.locked(func() { w.open-- })
	w.commit(payload)
	return nil
}

func (w *world) ProposeShared(payload []byte) error { return w.Propose(payload) }

func (w *world) locked(fn func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fn()
}

func (w *world) proposals() (n int) {
	w.locked(func() { n = w.proposed })
	return n
}

func (w *world) commit(payload []byte) {
	e := fsm.Entry{Level: level.Newest, Time: keyspace.Millis(time.Now().UnixMilli()), Seed: 1,
		Parts: []fsm.Part{{Payload: payload}}}
	time.Sleep(commitTime)
	w.locked(func() {
		w.log = append(w.log, e)
		for _, m := range w.nodes {
			m.apply(&e)
		}
		w.peak = max(w.peak, w.nodes[0].used())
	})
}

func (m *member) apply(e *fsm.Entry) {
	if err := m.machine.Apply(e); err != nil {
		m.world.t.Error(err)
	}
	m.Applied(e.Time)
}

func (w *world) configure(pairs ...string) {
	values := map[string]string{"notify-keyspace-events": "Exe"}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		values[pairs[0]] = pairs[1]
	}
	w.commit(fsm.AppendPayload(nil, fsm.ConfigSetOp(values)))
}

// each returns the command n times, with # replaced by 0, 1, 2, ...
func each(n int, command string) (ops []fsm.Op) {
	for i := range n {
		ops = append(ops, fsm.Op{Args: bytes.Fields([]byte(strings.ReplaceAll(command, "#", strconv.Itoa(i))))})
	}
	return ops
}

func (w *world) write(n int, command string) { w.commit(fsm.AppendPayload(nil, each(n, command)...)) }

// flood writes batches of ten keys through the node, as fast as it admits them.
func (m *member) flood(prefix string, batches int, options string) {
	for batch := range batches {
		payload := fsm.AppendPayload(nil, each(10, fmt.Sprintf("SET %s%d-# %0200d %s", prefix, batch, 0, options))...)
		if !m.Admit(len(payload), time.Now().Add(2500*time.Millisecond)) {
			m.world.t.Error("a write was not admitted in time")
			return
		}
		m.world.commit(payload)
		m.Release(len(payload))
	}
}

type reader struct{}

func (reader) Started()                  {}
func (reader) Finished(int, fsm.Outcome) {}
func (reader) KeyRead(int, []byte)       {}
func (reader) Block(int, fsm.Wait)       {}

func (m *member) read(n int, command string) {
	q := fsm.Query{Ops: each(n, command), Now: keyspace.Millis(time.Now().UnixMilli()), Client: reader{},
		Out: &resp.Writer{}}
	if answered, _, err := m.machine.Read(&q); err != nil || answered != n {
		m.world.t.Errorf("%d of %d reads answered: %v", answered, n, err)
	}
}

func (m *member) used() (n int64) {
	m.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) { n = keys.Used() })
	return n
}

// holds fails unless every node stores that many keys with the prefix, dead or alive.
func (w *world) holds(prefix string, want int) {
	w.t.Helper()
	for _, m := range w.nodes {
		got := 0
		m.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
			keys.DB(0).Scan(0, 1<<30, func(key []byte, _ keyspace.Entry) {
				if strings.HasPrefix(string(key), prefix) {
					got++
				}
			})
		})
		if got != want {
			w.t.Fatalf("node %s holds %d %q keys, want %d", m.id, got, prefix, want)
		}
	}
}

// agrees fails unless all nodes have the same data and have seen the same events.
func (w *world) agrees() {
	w.t.Helper()
	seen := map[string]bool{}
	w.locked(func() {
		for _, m := range w.nodes {
			digest, err := m.machine.Digest()
			if err != nil {
				w.t.Error(err)
			}
			seen[digest+strings.Join(m.events, " ")] = true
		}
	})
	if len(seen) != 1 {
		w.t.Error("the nodes differ in data or events")
	}
}
