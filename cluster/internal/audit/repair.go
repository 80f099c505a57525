package audit

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/health"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// Run makes the node healthy once it has caught up, and repairs it whenever an audit finds that its state differs.
func (a *Auditor) Run() {
	hello := func() error { return a.cfg.Hello(time.Now().Add(5 * time.Second)) }
	barrier := func() error {
		_, err := a.cfg.Reader.Barrier(time.Now().Add(time.Minute))
		return err
	}
	// A node that is like this one may lead meanwhile, and must know not to pass the lead here.
	if a.cfg.Folder.Identity().Diverged {
		a.cfg.Health.SetAudit(health.Audit{Verdict: health.Differs})
	}
	if !wait.Retry(a.ctx, consensus.RetryPause, hello) {
		return
	}
	for {
		if a.cfg.Folder.Identity().Diverged && !a.repair() {
			return
		}
		// The first barrier also sets this node's clock.
		if !wait.Retry(a.ctx, consensus.RetryPause, barrier) {
			return
		}
		a.cfg.Health.SetHealthy()
		if !a.diverged.Wait(a.ctx) {
			return
		}
		a.cfg.Health.SetUnhealthy()
		// On disk, because the node's snapshot may hold the same fault.
		if !a.setDiverged(true) {
			return
		}
	}
}

func (a *Auditor) setDiverged(diverged bool) bool {
	return a.cfg.Folder.Update(func(id *store.Identity) bool {
		id.Diverged = diverged
		return true
	})
}

// repair replaces the state, in memory and on disk, with that of a member which an audit has found in the majority.
// The node keeps its log and its vote, which have checksums of their own, so the quorum is not touched. repair fails
// only if the node stops.
func (a *Auditor) repair() bool {
	outcome := a.cfg.Health.Audit()
	outcome.Verdict = health.Differs
	a.cfg.Health.SetAudit(outcome)
	a.cfg.Log.Error("this node's state differs from the majority's: it serves no data until it has reloaded",
		"index", outcome.Index)
	a.cfg.Resign()
	a.keepEvidence()
	var source string
	reloaded := wait.Retry(a.ctx, consensus.ElectionTimeout, func() (err error) {
		a.cfg.Resign()
		source, err = a.reloadFromMajority(outcome.Index)
		return err
	})
	if !reloaded || !wait.Retry(a.ctx, time.Second, a.cfg.Consensus.TakeSnapshot) {
		return false
	}
	a.cfg.Health.SetAudit(health.Audit{Verdict: health.Unknown})
	a.cfg.Log.Info("state reloaded from the majority", "from", source)
	return a.setDiverged(false)
}

// keepEvidence saves the state that is about to be replaced, since nothing else shows what went wrong. The repair
// matters more, and goes ahead without it.
func (a *Auditor) keepEvidence() {
	state := a.cfg.State.Freeze()
	defer state.Release()
	path, err := a.cfg.Folder.KeepEvidence(state.Index(), state.Save)
	if err != nil {
		a.cfg.Log.Warn("the state that differed was not kept", "error", err)
		return
	}
	a.cfg.Log.Warn("the state that differed is kept", "file", path)
}

// reloadFromMajority tries the members that agreed at the index or later, and returns the name of the one that served.
func (a *Auditor) reloadFromMajority(index uint64) (source string, err error) {
	for id, answer := range a.cfg.Directory.Survey(a.ctx, a.cfg.Consensus.Members()) {
		if !answer.Serving || answer.Audit.Verdict != health.Agreed || answer.Audit.Index < index {
			continue
		}
		err := a.reloadFrom(id)
		if err == nil {
			return answer.Record.Name, nil
		}
		a.cfg.Log.Warn("reload failed", "from", answer.Record.Name, "error", err)
	}
	return "", errors.New("no member could give its state")
}

// reloadFrom checks the member's state in a file first, so a broken transfer changes nothing.
func (a *Auditor) reloadFrom(id string) error {
	file, err := a.cfg.Folder.Scratch()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it has no name, and goes with its handle
	conn, err := a.cfg.Net.Acquire(a.ctx, id)
	if err != nil {
		return err
	}
	defer conn.Release()
	return a.cfg.State.Reload(func(atLeast uint64) (io.Reader, error) {
		stream, err := conn.Download(peer.OpState, format.AppendUints(nil, atLeast))
		if err != nil {
			return nil, err
		}
		if err := format.CheckSnapshot(io.TeeReader(stream, file)); err != nil {
			return nil, err
		}
		_, err = file.Seek(0, io.SeekStart)
		return file, err
	})
}

// serveState streams this node's state at an index no lower than the one asked for.
func (a *Auditor) serveState(call peer.Request) ([]byte, error) {
	index := format.NewReader(call.Body).Uint()
	if !a.cfg.Reader.AwaitApplied(index, time.Now().Add(maxLag)) || !a.cfg.Health.Healthy() {
		return nil, fmt.Errorf("this node has no healthy state at index %d", index)
	}
	state := a.cfg.State.Freeze()
	defer state.Release()
	return nil, state.Save(call.Stream)
}
