// Package audit decides when a node is healthy: once it has caught up, and for as long as its state agrees with the
// majority's. It finds a node whose state differs, and repairs it.
//
//	leader:  pick an index -> collect each member's digest there -> judge -> send each its verdict
//	member:  catch up -> healthy -> "differs" -> note that on disk -> copy a majority's state -> healthy
//
// # Promises
//
//   - Only a majority of the voters can find that a node differs, and not if all their builds are newer than its.
//   - Such a node serves no data until it is repaired, even across a restart. It keeps its log and its vote, but
//     opens no term and sends no snapshot. The state that differed is kept in a file.
//   - The audits of an idle cluster write nothing.
//
// # Assumptions
//
// Equal states save equal bytes, and a majority of the voters are right.
//
// # Goroutines
//
// Auditor.Lead runs for one term on the leader. Auditor.Run runs on every node, and alone makes it healthy or not. The
// peer port's goroutines give digests and states, and pass a verdict to Run by a signal.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/apply"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/members"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	// restFactor times what an audit took is the least wait for the next, which keeps the cost under half a percent
	// of a core whatever the size of the state.
	restFactor = 200
	// maxLag is how long an audit waits for a member that is behind.
	maxLag = 5 * time.Second
	// digestTimeout bounds the hashing of the largest state.
	digestTimeout = 10 * time.Minute
)

// Consensus is what audits need of Raft.
type Consensus interface {
	ID() string
	Members() []consensus.Member
	TakeSnapshot() error
}

// State is the applied state.
type State interface {
	DigestAt(index uint64) (string, error)
	Freeze() *apply.Frozen
	Reload(fetch func(atLeast uint64) (io.Reader, error)) error
}

// Reader waits for the applied state to catch up.
type Reader interface {
	Barrier(deadline time.Time) (now int64, err error)
	AwaitApplied(index uint64, deadline time.Time) bool
}

// Directory describes the other members.
type Directory interface {
	Member(id string) members.Member
	Survey(ctx context.Context, nodes []consensus.Member) map[string]members.Answer
}

// Config is what an Auditor is built from.
type Config struct {
	// Every is the least time between audits.
	Every time.Duration
	// Build is this build's "version/level".
	Build string

	Consensus Consensus
	State     State
	Reader    Reader
	Directory Directory
	Health    *health.State
	Folder    *store.Folder
	Net       *peer.Net
	Log       *slog.Logger
	// Applied returns the index of the last entry applied, and Now cluster time in Unix milliseconds.
	Applied func() uint64
	Now     func() int64
	// Hello announces this boot in the log, and Mark appends an entry at which every node takes a digest.
	Hello func(deadline time.Time) error
	Mark  func(*consensus.Term) (index uint64, err error)
	// Resign passes the lead on, if this node has it.
	Resign func()
}

// Auditor is one node's part in audits.
type Auditor struct {
	cfg      Config
	ctx      context.Context
	diverged wait.Signal
}

// New returns an auditor that works until ctx ends, and registers its handlers.
func New(ctx context.Context, cfg Config) *Auditor {
	a := &Auditor{cfg: cfg, ctx: ctx, diverged: wait.NewSignal()}
	cfg.Net.Handle(peer.OpDigest, a.serveDigest)
	cfg.Net.Handle(peer.OpVerdict, a.serveVerdict)
	cfg.Net.Handle(peer.OpState, a.serveState)
	return a
}

// Lead compares the members' states, soon after the term opens and then at intervals, until the term ends.
func (a *Auditor) Lead(t *consensus.Term) {
	every := faults.Hasten(a.cfg.Every)
	for pause := every / 12; wait.Sleep(t.Ctx, pause); {
		pause = every
		if len(a.cfg.Consensus.Members()) == 1 {
			continue
		}
		if index, ok := a.pickIndex(t, every/60); ok {
			took := a.compare(t, index)
			pause = max(every, faults.Hasten(restFactor*took))
		}
	}
}

// pickIndex returns an index at which every member can take a digest. A log that is moving gets a mark. One that
// stands still needs none, so an idle cluster writes nothing.
func (a *Auditor) pickIndex(t *consensus.Term, quiet time.Duration) (index uint64, ok bool) {
	index = a.cfg.Applied()
	if !wait.Sleep(t.Ctx, quiet) {
		return 0, false
	}
	if a.cfg.Applied() == index {
		return index, true
	}
	index, err := a.cfg.Mark(t)
	return index, err == nil
}

// compare tells each member that gave a fingerprint how it compares. It returns how long the leader's own took.
func (a *Auditor) compare(t *consensus.Term, index uint64) time.Duration {
	all, log := a.cfg.Consensus.Members(), a.cfg.Log
	prints, took := a.collect(t.Ctx, index, all)
	verdicts, split := judge(all, prints)
	if split {
		log.Error("the members' states differ, and no majority of the voters agree", "index", index, "digests", prints)
	}
	var telling sync.WaitGroup
	for id, verdict := range verdicts {
		name := a.cfg.Directory.Member(id).Name
		if verdict == health.Differs {
			log.Error("a member's state differs from the majority's", "member", name, "index", index)
		} else if verdict == health.Unknown && !split {
			log.Error("the builds' states differ: the older is left as it is, and the upgrade should be taken back",
				"member", name, "index", index, "digests", prints)
		}
		outcome := health.Audit{Index: index, Time: time.UnixMilli(a.cfg.Now()), Verdict: verdict}
		if id == a.cfg.Consensus.ID() {
			// Last, since a leader that differs gives up its term.
			defer a.Accept(outcome)
			continue
		}
		telling.Go(func() {
			request, _ := json.Marshal(outcome) // a time of this era cannot fail
			// The next audit makes up for a loss.
			_, _ = a.cfg.Net.Call(t.Ctx, id, peer.CallTimeout, peer.OpVerdict, request)
		})
	}
	telling.Wait()
	return took
}

// collect returns the fingerprints by member, and how long this node's own took.
func (a *Auditor) collect(
	ctx context.Context, index uint64, all []consensus.Member,
) (prints map[string]fingerprint, took time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	prints = map[string]fingerprint{}
	var mu sync.Mutex
	keep := func(id string, got fingerprint) {
		mu.Lock()
		defer mu.Unlock()
		prints[id] = got
	}
	self := a.cfg.Consensus.ID()
	var asking sync.WaitGroup
	for _, m := range all {
		if m.ID == self {
			continue
		}
		asking.Go(func() {
			var got fingerprint
			reply, err := a.cfg.Net.Call(ctx, m.ID, digestTimeout, peer.OpDigest, format.AppendUints(nil, index))
			if err == nil && json.Unmarshal(reply, &got) == nil {
				keep(m.ID, got)
			}
		})
	}
	began := time.Now()
	if got, err := a.fingerprintAt(index); err == nil {
		keep(self, got)
	}
	took = time.Since(began)
	defer time.AfterFunc(maxLag+5*took, cancel).Stop()
	asking.Wait()
	return prints, took
}

func (a *Auditor) fingerprintAt(index uint64) (fingerprint, error) {
	if !a.cfg.Reader.AwaitApplied(index, time.Now().Add(maxLag)) {
		return fingerprint{}, errors.New("this node is behind")
	}
	sum, err := a.cfg.State.DigestAt(index)
	return fingerprint{Build: a.cfg.Build, Sum: sum}, err
}

func (a *Auditor) serveDigest(call peer.Request) ([]byte, error) {
	got, err := a.fingerprintAt(format.NewReader(call.Body).Uint())
	if err != nil {
		return nil, err
	}
	return json.Marshal(got)
}

func (a *Auditor) serveVerdict(call peer.Request) ([]byte, error) {
	var outcome health.Audit
	if err := json.Unmarshal(call.Body, &outcome); err != nil {
		return nil, err
	}
	a.Accept(outcome)
	return nil, nil
}

// Accept takes the leader's verdict on this node.
func (a *Auditor) Accept(outcome health.Audit) {
	a.cfg.Health.SetAudit(outcome)
	if outcome.Verdict == health.Differs {
		a.diverged.Raise()
	}
}
