// Package snapshot decides when a snapshot is taken, how fast it is written and how much log is kept behind it.
//
//	Count -> Run (in turn) -> Raft -> Snapshot (freeze) -> Save (paced) -> Raft compacts
//
// It promises that the log stays within a small multiple of the threshold, and that snapshots at most double what a
// node writes. A snapshot that fails is tried again until one succeeds. It assumes that freezing the state is cheap.
//
// Raft's apply goroutine calls Count, Snapshot and Restore, and its snapshot goroutine calls Save. They share one
// atomic counter.
package snapshot

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	defaultThreshold = 64 << 20
	// keptEntries outlive a snapshot whatever their size. A healthy follower can be an entry behind for each member
	// that writes, and if it were sent a snapshot for that, its own writes in flight would fail.
	keptEntries = 8
	// The pause after a failure doubles, because each attempt may fill the disk that the log needs too.
	firstRetry, slowestRetry = time.Second, time.Minute
)

// Consensus is what snapshots need of Raft.
type Consensus interface {
	TakeSnapshot() error
	SendingSnapshot() bool
}

// State is the applied state.
type State interface {
	Snapshot() (*apply.Frozen, error)
	Restore(index uint64, from io.Reader) error
}

// Config is what a Manager is built from.
type Config struct {
	// Threshold is the least amount of log between snapshots, in bytes; 0 is a default.
	Threshold int64
	Consensus Consensus
	State     State
	Peers     Peers
	// Applied returns the index of the last entry applied.
	Applied func() uint64
	Folder  *store.Folder
	Log     *slog.Logger
}

// Manager implements consensus.Snapshotter.
type Manager struct {
	cfg     Config
	ctx     context.Context
	due     wait.Signal
	unsaved atomic.Int64
	// requested is set while a snapshot is wanted however little log there is.
	requested atomic.Bool
	turn      turn
}

// New returns a manager that works, once Run is called, until ctx ends.
func New(ctx context.Context, cfg Config) *Manager {
	m := &Manager{cfg: cfg, ctx: ctx, due: wait.NewSignal(), turn: turn{peers: cfg.Peers}}
	cfg.Folder.Log.Keep(m.threshold()/2, keptEntries)
	return m
}

// threshold is never below the size of the last snapshot, so saving snapshots at most doubles what a node writes,
// however large its state.
func (m *Manager) threshold() int64 {
	return max(cmp.Or(m.cfg.Threshold, defaultThreshold), m.cfg.Folder.Snapshots.Latest().Size)
}

// Unsaved is the number of bytes of log applied since the last snapshot.
func (m *Manager) Unsaved() int64 { return m.unsaved.Load() }

// Count adds to Unsaved.
func (m *Manager) Count(bytes int64) {
	if m.unsaved.Add(bytes) >= m.threshold() {
		m.due.Raise()
	}
}

// Request has Run take a snapshot soon. It does not wait.
func (m *Manager) Request() {
	m.requested.Store(true)
	m.due.Raise()
}

// Retry says that a snapshot has failed, whoever asked for it.
func (m *Manager) Retry() { m.due.Raise() }

// Run takes a snapshot whenever enough log has been applied or one has been requested, and after a failure until one
// succeeds.
func (m *Manager) Run() {
	pause := firstRetry
	for m.due.Wait(m.ctx) {
		requested := m.requested.Swap(false)
		if failure := m.cfg.Folder.Snapshots.Failures().Last; failure != nil {
			m.cfg.Log.Error("snapshot failed: the log grows until one succeeds", "error", failure, "retry_in", pause)
			wait.Sleep(m.ctx, pause)
			pause = min(2*pause, slowestRetry)
		} else if !requested && m.Unsaved() < m.threshold() {
			continue
		}
		take := m.takeInTurn
		if requested {
			take = m.take
		}
		if take() {
			pause = firstRetry
		}
	}
}

// take reports whether it has saved a snapshot.
func (m *Manager) take() bool {
	err := m.cfg.Consensus.TakeSnapshot()
	if m.ctx.Err() != nil {
		return false
	}
	if err != nil {
		if m.cfg.Folder.Snapshots.Failures().Last == nil {
			m.cfg.Log.Warn("snapshot put off", "error", err)
			wait.Sleep(m.ctx, firstRetry)
		}
		m.Request()
		return false
	}
	return true
}

// Snapshot freezes the state.
func (m *Manager) Snapshot() (consensus.Snapshot, error) {
	state, err := m.cfg.State.Snapshot()
	if err != nil {
		return nil, err
	}
	return &pending{Frozen: state, manager: m, index: m.cfg.Applied(), covers: m.Unsaved()}, nil
}

// Restore loads the folder's latest snapshot.
func (m *Manager) Restore(from io.Reader) error {
	m.unsaved.Store(0)
	return m.cfg.State.Restore(m.cfg.Folder.Snapshots.Latest().Index, from)
}

// pending is a snapshot that is frozen and not yet saved.
type pending struct {
	*apply.Frozen
	manager *Manager
	index   uint64
	// covers is the part of Unsaved that it makes up for.
	covers int64
}

func (p *pending) Save(to io.Writer) error {
	m := p.manager
	if err := p.Frozen.Save(&paced{to: to, snapshot: p, applied: p.index, resumed: time.Now()}); err != nil {
		return err
	}
	m.unsaved.Store(max(0, m.Unsaved()-p.covers))
	// A follower that is loading the previous snapshot needs the log since then.
	keep := m.threshold() / 2
	if m.cfg.Consensus.SendingSnapshot() {
		keep *= 8
	}
	m.cfg.Folder.Log.Keep(keep, keptEntries)
	return nil
}
