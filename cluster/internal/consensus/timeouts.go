package consensus

import (
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A role decides the library's two timeouts. HeartbeatTimeout is a follower's wait for its leader, and also ten times a
// leader's pause between heartbeats. LeaderLeaseTimeout is a leader's wait for a majority.
//
//	            HeartbeatTimeout  LeaderLeaseTimeout
//	leaderless  ElectionTimeout   ElectionTimeout
//	following   maxSilence        maxSilence
//	leading     ElectionTimeout   maxSilence
type role int

const (
	leaderless role = iota
	following
	leading
)

// timeouts sets them for the failureDetector. The library's API can neither change the second nor let it exceed the
// first, so they are stored straight into the atomic.Value from which the library reads its settings at each use.
type timeouts struct {
	raft     *raft.Raft
	settings *atomic.Value // holds a raft.Config
	log      *slog.Logger

	mu   sync.Mutex // guards role, and is held across the steps of a change
	role role
}

func newTimeouts(r *raft.Raft, log *slog.Logger) *timeouts {
	field := reflect.ValueOf(r).Elem().FieldByName("conf")
	settings := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*atomic.Value)
	return &timeouts{raft: r, settings: settings, log: log}
}

func (t *timeouts) store(heartbeat, leaderLease time.Duration) {
	conf := t.settings.Load().(raft.Config)
	conf.HeartbeatTimeout, conf.LeaderLeaseTimeout = heartbeat, leaderLease
	t.settings.Store(conf)
}

func (t *timeouts) set(r role) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r == t.role {
		return
	}
	t.role = r
	switch r {
	case leaderless:
		t.shorten()
	case following:
		t.store(maxSilence, maxSilence)
	case leading:
		t.shorten()
		t.store(ElectionTimeout, maxSilence)
	}
}

// checkNow gives up on the leader, unless it has been heard within ElectionTimeout.
func (t *timeouts) checkNow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.role = leaderless
	t.shorten()
}

// shorten goes through the API, because a timeout that is lowered there takes effect at once: a follower checks on
// its leader, and a leader sends a heartbeat. The first step makes it a lowering, and one that the API accepts.
func (t *timeouts) shorten() {
	t.store(ElectionTimeout+1, ElectionTimeout)
	conf := t.raft.ReloadableConfig()
	conf.HeartbeatTimeout = ElectionTimeout
	if err := t.raft.ReloadConfig(conf); err != nil {
		t.log.Error("reload Raft's timeouts", "error", err)
	}
}
