package apply

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/wait"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// Writer has this node's proposals, which wait to be applied.
type Writer interface {
	Claim(seq uint64) *write.Batch
	Finish(b *write.Batch, outcome error)
	Overtake(mayHold func(seq, seen uint64) bool)
}

// Replay keeps on disk which entry is being applied again after a restart.
type Replay interface {
	// Begin reports whether the previous run ended in this entry.
	Begin(index uint64) (interrupted bool)
	End(index uint64)
}

// Config is what an Applier is built from.
type Config struct {
	Self Origin
	// Level is the newest that this build can apply.
	Level uint32
	// Dir names the data folder in errors.
	Dir string

	Machine  StateMachine
	Writer   Writer
	Replay   Replay
	Progress *Progress
	Clock    *clock.Clock
	Log      *slog.Logger
	// Healthy reports whether the node has caught up, and so takes part in audits.
	Healthy func() bool
	// Upgraded is called after the entry that brings an existing state to a higher level.
	Upgraded func()
	// Fatal stops the node, and Failed reports whether anything has.
	Fatal  func(error)
	Failed func() bool
	// Describe names the commands in an entry, and may be nil.
	Describe func(payloads [][]byte) string
}

// Applier implements consensus.Applier.
type Applier struct {
	cfg Config
	ctx context.Context

	busy     wait.Mutex // guards the state machine and the fields below
	logTime  int64
	sessions map[string]*session
	digest   *digest // the latest begun, until it is asked for
	// stateLevel is the level of the last entry executed or snapshot loaded, if hasState.
	stateLevel uint32
	hasState   bool
	// ahead is set while a reloaded state covers entries that Raft has yet to deliver.
	ahead bool
	// envelope and entry are reused, so that applying allocates nothing.
	envelope format.Entry
	entry    Entry

	running running
}

// New returns an applier. The end of ctx cuts its saves short.
func New(ctx context.Context, cfg Config) *Applier {
	return &Applier{cfg: cfg, ctx: ctx, busy: wait.NewMutex(), sessions: map[string]*session{}}
}

// MemberIDs lists the members as of the last entry applied. The slice must not be changed.
func (a *Applier) MemberIDs() []string { return a.cfg.Progress.membership.Load().ids }

// Apply takes one committed entry, on every node. On the entry's origin it then wakes the callers of Propose.
func (a *Applier) Apply(c consensus.Committed) error {
	a.busy.Lock()
	defer a.busy.Unlock()
	progress := a.cfg.Progress
	switch {
	case a.cfg.Failed():
		return consensus.ErrUnknownOutcome
	case a.ahead: // a reloaded state already covers this entry
		a.ahead = c.Index < progress.Index()
		return nil
	case c.Members != nil:
		return a.conclude(c.Index, a.reconfigure(c.Index, c.Members))
	}
	e := &a.envelope
	if err := e.Decode(c.Data); err != nil {
		return a.conclude(c.Index, err)
	}
	switch {
	case e.Term != c.Term: // the leader lost and regained the lead between sealing and appending
		progress.advance(c.Index)
		return consensus.ErrNotApplied
	case e.Kind == format.Mark: // an audit hashes the state here
		progress.advance(c.Index)
		a.beginDigest()
		return nil
	}

	// local holds the proposals that wait for this entry. Only its origin has any.
	var local *write.Batch
	if (Origin{e.Origin, e.Boot}) == a.cfg.Self {
		local = a.cfg.Writer.Claim(e.Seq)
	}
	// An origin may resend, so its session drops an entry that is a duplicate or has been overtaken.
	if e.Kind.HasOrigin() && !a.sessions[e.Origin].admits(e) {
		progress.advance(c.Index)
		if local != nil {
			// Had an earlier copy been applied, the batch would have ended then.
			a.cfg.Writer.Finish(local, consensus.ErrNotApplied)
		}
		return nil
	}
	outcome := a.conclude(c.Index, a.execute(c.Index, e, local))
	if local != nil {
		a.cfg.Writer.Finish(local, outcome)
	}
	return outcome
}

// execute gives the state machine an admitted entry. local is its batch, if that is waiting on this node.
func (a *Applier) execute(index uint64, e *format.Entry, local *write.Batch) error {
	if e.Stamp > a.logTime {
		a.logTime = e.Stamp
		a.cfg.Clock.AtLeast(e.Stamp * 1000)
	}
	payloads := e.Parts
	if e.Kind.HasOrigin() {
		s := a.sessions[e.Origin]
		if e.Boot > s.boot {
			a.forget(e.Origin, s)
		}
		payloads = s.record(e)
		if e.Kind == format.Piece {
			a.cfg.Progress.work.pieceArrived()
		}
		if len(payloads) == 0 {
			return nil
		}
	}
	parts := a.entry.Parts[:0]
	for i, payload := range payloads {
		parts = append(parts, Part{Payload: payload, Local: local.Proposal(i)})
	}
	a.entry = Entry{
		Index: index, Time: a.logTime, Seed: e.Seed, Level: a.cfg.Progress.Admission().Level,
		Origin: Origin{e.Origin, e.Boot}, Parts: parts,
	}
	a.cfg.Progress.work.begin()
	err := a.run(payloads)
	a.cfg.Progress.work.end()
	clear(parts)
	if a.hasState && a.entry.Level > a.stateLevel {
		a.cfg.Log.Info("the cluster has reached a new level", "cluster_level", a.entry.Level, "index", index)
		a.cfg.Upgraded()
	}
	a.stateLevel, a.hasState = a.entry.Level, true
	return err
}

// conclude counts an entry as applied or, if there was a failure, stops the node.
func (a *Applier) conclude(index uint64, failure error) error {
	if failure != nil {
		a.cfg.Fatal(fmt.Errorf("apply log entry %d: %w", index, failure))
		return consensus.ErrUnknownOutcome
	}
	a.cfg.Progress.advance(index)
	return nil
}

func (a *Applier) forget(id string, s *session) {
	if s.boot != 0 {
		a.cfg.Machine.Forget(Origin{ID: id, Boot: s.boot})
	}
}

// reconfigure opens a session for each new member, and closes those of the members that have gone.
func (a *Applier) reconfigure(index uint64, members []consensus.Member) error {
	admission := a.cfg.Progress.Admission().after(members)
	if err := admission.CheckLevel(a.cfg.Level); err != nil {
		return err
	}
	sessions := make(map[string]*session, len(members))
	for _, m := range members {
		sessions[m.ID] = a.sessions[m.ID]
		if sessions[m.ID] == nil {
			sessions[m.ID] = &session{since: index}
		}
	}
	for _, id := range a.MemberIDs() {
		if sessions[id] == nil {
			a.forget(id, a.sessions[id])
		}
	}
	a.setMembers(sessions, admission)
	return nil
}

func (a *Applier) setMembers(sessions map[string]*session, admission Admission) {
	a.sessions = sessions
	a.cfg.Progress.setMembers(slices.Sorted(maps.Keys(sessions)), admission)
}
