package route

import (
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

// way is how a command gets its reply.
type way uint8

const (
	// toOne: it goes to the shard of its place.
	toOne way = iota
	// split: its keys are divided among their shards.
	split
	// toAll: every shard answers for its own slots.
	toAll
	// crossSlot: it is refused.
	crossSlot
)

// unit is a command, or a transaction, which is never taken apart.
type unit struct {
	// ops counts its ops. spec is that of the last.
	ops   int
	spec  *command.Spec
	way   way
	place shard.Place
	// writes is set if it must go through the log. growth is as in a session.Request.
	writes bool
	growth int
	// shared: it changes what main shares. blocks: it may wait. watches: it begins or ends a watch.
	shared, blocks, watches bool
	// redirectable is set if a client of the cluster port is told where to send it.
	redirectable bool
}

// placer decides where commands belong, by one view.
type placer struct {
	*view
	// direct is set for the cluster port, where the rules of slots hold even with one shard.
	direct bool
}

func (p placer) bySlot(db int) bool { return p.sharded(db) || (p.direct && !p.spread) }

// unit describes the command or transaction at the front of the ops.
func (p placer) unit(ops []fsm.Op) unit {
	u := unit{place: shard.Keyless, redirectable: p.direct}
	step, _ := fsm.WatchOf(&ops[0])
	inTx := step == fsm.Executing || ops[0].InTx
	for u.ops == 0 || (inTx && u.ops < len(ops) && ops[u.ops].InTx) {
		p.add(&u, &ops[u.ops], inTx)
		u.ops++
	}
	if u.place == shard.Keyless && ops[0].Token != nil {
		u.place = shard.OnMain // a resend may come through any shard, and must find the token
	}
	return u
}

func (p placer) add(u *unit, op *fsm.Op, inTx bool) {
	row, _ := commands.Resolve(op.Args) // the session has checked it
	u.spec, u.writes = &row.Spec, u.writes || row.Replicated()
	u.growth += session.Growth(&row.Spec, op.Args)
	u.blocks = !inTx && row.Is(command.Blocking)
	switch {
	case row.Is(command.Shared):
		u.shared = true
		u.join(shard.OnMain)
	case row.Group == command.Transactions:
		p.addWatch(u, op)
	case row.Is(command.DuringImport):
		u.join(shard.Spanning) // an importer speaks to each shard in turn
	case row.Is(command.AllSlots) || strings.HasSuffix(row.Name, "feed|list"):
		p.addOverAll(u, op, inTx)
	case !p.bySlot(op.DB) && (row.Keys.Named() || row.Is(command.Write)):
		u.join(shard.OnMain)
	case row.Keys.Named():
		row.Keys.Each(op.Args, func(key []byte) { u.join(shard.InSlot(shard.Slot(key))) })
		stride := session.SplitStride(row.Name)
		if u.way == crossSlot && stride > 0 && !inTx && !p.direct && op.Token == nil {
			u.way = split
			if (len(op.Args)-1)%stride != 0 {
				u.way, u.place = toOne, shard.Keyless // any shard can say what is wrong with it
			}
		}
		if u.place == shard.Keyless && !p.spread {
			u.place = shard.OnMain
		}
	case row.Is(command.Write):
		u.join(shard.OnMain)
	}
}

// addOverAll adds a command whose answer depends on every slot.
func (p placer) addOverAll(u *unit, op *fsm.Op, inTx bool) {
	switch {
	case p.direct && !inTx && op.Token == nil && u.spec.Is(command.AllSlots):
		u.place = shard.Spanning // cluster clients send it to every shard
	case p.direct && p.own.Whole():
	case !p.spread || (!p.sharded(op.DB) && u.spec.Name != "flushall"):
		u.join(shard.OnMain)
	case inTx || op.Token != nil:
		u.way = crossSlot
	default:
		u.way = toAll
	}
}

// addWatch adds an op on a watch, which lives where its first key does.
func (p placer) addWatch(u *unit, op *fsm.Op) {
	step, name := fsm.WatchOf(op)
	db, slot, named := fsm.WatchPlace(name)
	if !named {
		return
	}
	u.watches, u.redirectable = true, u.redirectable && step != fsm.Unwatching
	u.join(p.ofKey(db, slot))
	if step == fsm.Watching {
		for _, key := range op.Args[2:] {
			u.join(p.ofKey(op.DB, shard.Slot(key)))
		}
	}
}

func (p placer) ofKey(db, slot int) shard.Place {
	if p.bySlot(db) {
		return shard.InSlot(slot)
	}
	return shard.OnMain
}

// join narrows the unit's place. One that needs two places is refused.
func (u *unit) join(place shard.Place) {
	if u.place == shard.Keyless {
		u.place = place
	} else if u.place != place {
		u.way = crossSlot
	}
}

// holder returns the shard of a place, and whether that would run a unit now.
func (p placer) holder(u *unit) (h *holder, serving bool) {
	if slot, ok := u.place.Slot(); ok {
		return p.ofSlot(slot)
	}
	switch u.place {
	case shard.OnMain:
		return p.main, true
	case shard.Spanning:
		return p.self, p.own.FormerGroup == "" && (!u.writes || p.own.Outgoing == nil)
	}
	return p.self, true
}

// stamp returns the place that a unit's ops carry to a shard. While main has every slot they carry none there: it may
// be at level 1, and if it has been spread meanwhile it must refuse them, since they were not held to the rules.
func (p placer) stamp(u *unit, to *holder) shard.Place {
	if !p.spread && to == p.main {
		return shard.Unplaced
	}
	return u.place
}
