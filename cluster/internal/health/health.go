// Package health records whether this node is fit to serve. Package audit decides that, and the other parts read it.
package health

import (
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// Verdict is how a node's state compared with that of the majority of voters.
type Verdict string

// The verdicts.
const (
	Agreed  Verdict = "agreed"
	Differs Verdict = "differs"
	// Unknown: there has been no comparison, or it found no majority.
	Unknown Verdict = "unknown"
)

// Audit is the outcome for one node of a comparison of digests.
type Audit struct {
	// Index is the log entry after which the states were compared.
	Index uint64 `json:"index"`
	// Time is cluster time, and zero if there has been no comparison.
	Time    time.Time `json:"time,omitzero"`
	Verdict Verdict   `json:"verdict"`
}

// State is safe for concurrent use, except that one goroutine alone calls SetHealthy and SetUnhealthy, in turn.
type State struct {
	caughtUp atomic.Pointer[chan struct{}] // closed while the node is healthy
	audit    atomic.Pointer[Audit]
	leaving  atomic.Bool
}

// New returns the state of a node that has yet to catch up.
func New() *State {
	s := new(State)
	s.SetUnhealthy()
	s.SetAudit(Audit{Verdict: Unknown})
	return s
}

// CaughtUp returns a channel that is closed while the node is healthy.
func (s *State) CaughtUp() <-chan struct{} { return *s.caughtUp.Load() }

// Healthy reports whether the node has caught up, and no audit has since found that its state differs.
func (s *State) Healthy() bool { return wait.Closed(s.CaughtUp()) }

// SetHealthy lets the node serve.
func (s *State) SetHealthy() { close(*s.caughtUp.Load()) }

// SetUnhealthy stops the node from serving.
func (s *State) SetUnhealthy() { s.caughtUp.Store(new(make(chan struct{}))) }

// Audit returns the latest verdict.
func (s *State) Audit() Audit { return *s.audit.Load() }

// SetAudit records a verdict.
func (s *State) SetAudit(outcome Audit) { s.audit.Store(&outcome) }

// Leaving reports whether the node is about to stop, and so must not be chosen to lead.
func (s *State) Leaving() bool { return s.leaving.Load() }

// SetLeaving cannot be undone.
func (s *State) SetLeaving() { s.leaving.Store(true) }
