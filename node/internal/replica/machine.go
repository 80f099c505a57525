package replica

import (
	"io"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/events"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/reclaim"
	"github.com/mayfly/mayfly/node/internal/session"
)

// machine is the replica as the cluster sees it.
type machine struct{ *Replica }

// Apply passes a committed entry to fsm.Machine.Apply, on every node. Each part is one
// proposal. On the node that proposed it, the replies go straight into the buffer of
// the session that waits in runner.Run.
func (m machine) Apply(e *cluster.Entry) error {
	m.appliedIndex = e.Index
	m.entry = fsm.Entry{
		Index: e.Index, Time: keyspace.Millis(e.Time), Seed: e.Seed, Level: e.Level,
		Origin: fsm.Origin(e.Origin), Parts: m.entry.Parts[:0],
	}
	for _, p := range e.Parts {
		part := fsm.Part{Payload: p.Payload}
		switch to := m.proposals.receiver(p.Local); {
		case to.client != nil:
			part.Client, part.Out, part.Postponed = to.client, to.client.Replies(), to.client.Postponed()
		case to.relay != nil:
			part.Relay = to.relay
		default:
			part.Relay = m.Sharding.Witness
		}
		m.entry.Parts = append(m.entry.Parts, part)
	}
	m.events.PubSub.NextRound()
	m.events.Backlog.BeginEntry()
	err := m.Machine.Apply(&m.entry)
	m.events.Backlog.EndEntry(e.Index)
	m.notePosted()
	m.noteLogins(e.Index)
	m.events.EndEntry()
	clear(m.entry.Parts)
	m.Reclaimer.Applied(m.entry.Time)
	return err
}

func (m machine) Forget(o cluster.Origin) { m.Machine.Forget(fsm.Origin(o)) }

func (m machine) Restore(r io.Reader) error {
	if err := m.Machine.Restore(r); err != nil {
		return err
	}
	m.saves.unsaved.restored(m.Machine.Stats().Changes.Load())
	m.noteLogins(0)
	m.Reclaimer.Restored()
	m.events.Gap()
	return nil
}

// observer is the replica as the state machine sees it.
type observer struct {
	*reclaim.Reclaimer
	hubs *events.Hubs
}

func (o observer) Listening() bool { return o.hubs.PubSub.Listening() || o.hubs.Backlog.Recording() }

func (o observer) Publish(channel, message []byte, sharded bool) int {
	o.hubs.Backlog.Add(channel, message, sharded)
	return o.hubs.PubSub.Publish(channel, message, sharded)
}

func (o observer) Changed(db int, key []byte, by fsm.Client) {
	o.hubs.Blocked.Changed(db, key)
	if o.hubs.Tracking.Len() > 0 {
		var own *tracking.Tracker
		if client, ok := by.(session.Client); ok {
			own = client.Tracker()
		}
		o.hubs.Tracking.Changed(key, own)
	}
}

func (o observer) Replaced(db int) {
	o.hubs.Replaced(db)
}
