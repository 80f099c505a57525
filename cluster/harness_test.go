package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// patient is a limit that only a broken cluster reaches.
const patient = 40 * time.Second

func soon() time.Time { return time.Now().Add(patient) }

// ledger is the replicated state of a tally.
type ledger struct {
	// Counts says how often each payload was applied, by the text before its first space.
	Counts    map[string]int
	Digest    uint32
	Time      int64
	Forgotten []Origin
}

// tally is a state machine that counts payloads. It answers a local proposal
// by storing the new count in its Attachment. "sleep 3s" takes that long to apply.
type tally struct {
	// gate is held by a test to stall Apply and Restore.
	gate sync.Mutex
	// delay is how long each Apply takes, in nanoseconds.
	delay atomic.Int64

	mu       sync.Mutex
	state    ledger
	entries  int
	restores int
}

func (m *tally) Apply(e *Entry) error {
	time.Sleep(time.Duration(m.delay.Load()))
	for _, part := range e.Parts {
		if text, ok := bytes.CutPrefix(part.Payload, []byte("sleep ")); ok {
			pause, _ := time.ParseDuration(string(text))
			time.Sleep(pause)
		}
	}
	m.gate.Lock()
	defer m.gate.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Time < m.state.Time {
		return fmt.Errorf("log time went from %d to %d", m.state.Time, e.Time)
	}
	m.state.Time = e.Time
	m.entries++
	for _, part := range e.Parts {
		key, _, _ := strings.Cut(string(part.Payload), " ")
		if key == "panic" {
			panic("a bug")
		}
		if key == "poison" {
			return errors.New("unknown command")
		}
		m.state.Counts[strings.Clone(key)]++
		m.state.Digest = format.Checksum(m.state.Digest, fmt.Append(nil, e.Index, e.Time, e.Seed, e.Origin))
		m.state.Digest = format.Checksum(m.state.Digest, part.Payload)
		if part.Local != nil {
			part.Local.Attachment = m.state.Counts[key]
		}
	}
	return nil
}

func (m *tally) Forget(o Origin) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Forgotten = append(m.state.Forgotten, o)
}

func (m *tally) ledger() ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	copied := m.state
	copied.Counts, copied.Forgotten = maps.Clone(copied.Counts), slices.Clone(copied.Forgotten)
	return copied
}

func (m *tally) stats() (entries, restores int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries, m.restores
}

func (m *tally) Snapshot() Snapshot     { return m.ledger() }
func (l ledger) Save(w io.Writer) error { return json.NewEncoder(w).Encode(l) }
func (ledger) Release()                 {}

func (m *tally) Restore(r io.Reader) error {
	m.gate.Lock()
	defer m.gate.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = ledger{Counts: map[string]int{}}
	m.restores++
	return json.NewDecoder(r).Decode(&m.state)
}

// logBook collects a node's log, to be searched or shown after a failure.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type testNode struct {
	*Cluster
	t    testing.TB
	conf Config
	sm   *tally
	logs *logBook
}

// newNode prepares a node on a free loopback port.
func newNode(t testing.TB, name string, options ...func(*Config)) *testNode {
	n := &testNode{t: t, logs: new(logBook)}
	level := slog.LevelInfo
	if os.Getenv("MAYFLY_TEST_DEBUG") != "" {
		level = slog.LevelDebug
	}
	n.conf = Config{
		Name: name, Dir: t.TempDir(), PeerListen: "127.0.0.1:0", NoSync: true, Meta: Meta{Level: segmentsLevel},
		Logger: slog.New(slog.NewTextHandler(n.logs, &slog.HandlerOptions{Level: level})),
	}
	for _, option := range options {
		option(&n.conf)
	}
	t.Cleanup(func() {
		if n.Cluster != nil {
			n.stop()
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, n.logs)
		}
	})
	return n
}

func (n *testNode) tryStart() error {
	n.sm = &tally{state: ledger{Counts: map[string]int{}}}
	c, err := Start(n.conf, n.sm)
	if err == nil {
		n.Cluster = c
	}
	return err
}

func (n *testNode) start() *testNode {
	n.t.Helper()
	if err := n.tryStart(); err != nil {
		n.t.Fatal(err)
	}
	return n
}

func (n *testNode) stop() {
	n.t.Helper()
	if err := n.Close(); err != nil {
		n.t.Error(err)
	}
}

// crash cuts the node off before it stops, so that peers get no farewell.
func (n *testNode) crash() {
	n.net.Close()
	n.stop()
}

func (n *testNode) ready() *testNode {
	n.t.Helper()
	select {
	case <-n.CaughtUp():
	case err := <-n.Failed():
		n.t.Fatalf("%s failed: %v", n.conf.Name, err)
	case <-time.After(patient):
		n.t.Fatalf("%s did not catch up: %+v", n.conf.Name, n.Status())
	}
	return n
}

// write proposes a payload and returns its count. A write that a snapshot
// overtakes has no count, and returns 0.
func (n *testNode) write(payload string) int {
	n.t.Helper()
	p := &Proposal{Payload: []byte(payload)}
	if err := n.Propose(p, soon()); err != nil {
		n.t.Errorf("write on %s: %v", n.conf.Name, err)
	}
	count, _ := p.Attachment.(int)
	return count
}

// read returns the node's state after a barrier.
func (n *testNode) read() ledger {
	n.t.Helper()
	if _, err := n.Barrier(soon()); err != nil {
		n.t.Errorf("read on %s: %v", n.conf.Name, err)
	}
	return n.sm.ledger()
}

// impersonate returns a peer port from which a test calls a node, under any member ID and cluster ID.
func impersonate(t testing.TB, id, cluster string, to *testNode) *peer.Net {
	t.Helper()
	port, err := peer.Listen(host.SystemNetwork{}, "127.0.0.1:0", "", "", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Close)
	port.Identify(id, peer.Hooks{
		Cluster: func() string { return cluster },
		Resolve: func(string) string { return to.PeerAddr() },
	})
	return port
}

func joining(nodes ...*testNode) func(*Config) {
	return func(cfg *Config) {
		cfg.Join = nil
		for _, n := range nodes {
			cfg.Join = append(cfg.Join, n.PeerAddr())
		}
	}
}

func readReplica(cfg *Config) { cfg.ReadReplica = true }

func expecting(size int) func(*Config) { return func(cfg *Config) { cfg.BootstrapExpect = size } }

// startCluster forms a cluster and waits until every node has caught up.
func startCluster(t testing.TB, size int, options ...func(*Config)) []*testNode {
	t.Helper()
	var nodes []*testNode
	for i := range size {
		all := append([]func(*Config){expecting(size), joining(nodes...)}, options...)
		nodes = append(nodes, newNode(t, fmt.Sprint("n", i+1), all...).start())
	}
	for _, n := range nodes {
		n.ready()
	}
	return nodes
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := soon(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// roles waits for one of the nodes to lead.
func roles(t testing.TB, nodes []*testNode) (leader *testNode, followers []*testNode) {
	t.Helper()
	var i int
	eventually(t, "there is a leader", func() bool {
		i = slices.IndexFunc(nodes, func(n *testNode) bool {
			term := n.consensus.View().Own
			return term != nil && term.IsOpen() && term.Ctx.Err() == nil
		})
		return i >= 0
	})
	return nodes[i], slices.Delete(slices.Clone(nodes), i, i+1)
}

func awaitVoters(t testing.TB, n *testNode, want ...*testNode) {
	t.Helper()
	eventually(t, fmt.Sprintf("there are %d members, all voters", len(want)), func() bool {
		voters := n.consensus.Voters()
		return len(n.consensus.Members()) == len(want) &&
			!slices.ContainsFunc(want, func(w *testNode) bool { return !slices.Contains(voters, w.origin.ID) })
	})
}

func requireSameState(t testing.TB, nodes ...*testNode) ledger {
	t.Helper()
	first := nodes[0].read()
	for _, n := range nodes[1:] {
		if got := n.read(); got.Digest != first.Digest || !maps.Equal(got.Counts, first.Counts) {
			t.Fatalf("%s and %s differ:\n%+v\n%+v", nodes[0].conf.Name, n.conf.Name, first, got)
		}
	}
	return first
}
