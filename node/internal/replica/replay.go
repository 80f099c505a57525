package replica

import (
	"context"
	"io"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/keyspace"
)

// Replay returns a new machine with the state that a stopped node's folder holds. nodeCommands are as for Start.
func Replay(ctx context.Context, folder cluster.Recovery, nodeCommands []command.Spec) (
	*fsm.Machine, cluster.Salvage, error,
) {
	m := fsm.New(fsm.Options{NodeCommands: nodeCommands})
	found, err := folder.Replay(ctx, BuildLevel(), unserved{m})
	return m, found, err
}

// unserved is a machine with no clients, as the cluster sees it.
type unserved struct{ machine *fsm.Machine }

func (u unserved) Apply(e *cluster.Entry) error {
	entry := fsm.Entry{Time: keyspace.Millis(e.Time), Seed: e.Seed, Level: e.Level, Origin: fsm.Origin(e.Origin)}
	for _, p := range e.Parts {
		entry.Parts = append(entry.Parts, fsm.Part{Payload: p.Payload})
	}
	return u.machine.Apply(&entry)
}

func (u unserved) Forget(o cluster.Origin)    { u.machine.Forget(fsm.Origin(o)) }
func (u unserved) Snapshot() cluster.Snapshot { return u.machine.Freeze() }
func (u unserved) Restore(r io.Reader) error  { return u.machine.Restore(r) }
