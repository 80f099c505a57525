package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/topology"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
)

// commands says where each write has its keys.
var commands = func() *command.Table[struct{}] {
	table := new(command.Table[struct{}])
	for _, spec := range fsm.Commands() {
		table.Add(spec, struct{}{})
	}
	return table
}()

// splittable has the writes that mean the same when they are made key by key: the command for one key, and its
// number of arguments. A source passes an MSETNX on only if it took effect.
var splittable = map[string]struct {
	name   string
	stride int
}{"del": {"del", 1}, "unlink": {"unlink", 1}, "mset": {"set", 2}, "msetnx": {"set", 2}}

// laneOf returns the lane of the shard that has a key.
func (t *target) laneOf(db int, key []byte) *lane { return t.lanes[t.layout.Holder(db, key)] }

// main returns the lane that takes functions, feeds, users and settings.
func (t *target) main() *lane { return t.lanes[0] }

// addToAll gives each shard a command.
func (t *target) addToAll(db int, args ...[]byte) {
	for _, l := range t.lanes {
		l.add(db, args...)
	}
}

// route gives one of a source's writes to the shards that it concerns.
func (t *target) route(db int, args [][]byte) error {
	row, unknown := commands.Resolve(args)
	if unknown != nil || !t.layout.Spread {
		t.main().add(db, args...) // which says what is wrong with it, if anything is
		return nil
	}
	var lanes []*lane
	if row.Keys.Named() {
		row.Keys.Each(args, func(key []byte) { lanes = append(lanes, t.laneOf(db, key)) })
	}
	lanes = slices.Compact(lanes)
	switch single, splits := splittable[row.Name]; {
	case row.Name == "flushall" || (row.Name == "flushdb" && t.layout.Sharded(db)):
		t.addToAll(db, args...)
	case len(lanes) == 0:
		t.main().add(db, args...)
	case len(lanes) == 1:
		lanes[0].add(db, args...)
	case splits:
		for group := range slices.Chunk(args[1:], single.stride) {
			t.laneOf(db, group[0]).add(db, append([][]byte{[]byte(single.name)}, group...)...)
		}
	default:
		return errors.New("its keys are on several shards, so the cluster would refuse it from a client too: " +
			"give them one {tag}, or import into one shard")
	}
	return nil
}

// misplaced reports whether a shard has refused a step for a key that it does not serve.
func misplaced(err error) bool { return strings.Contains(err.Error(), "outside the slot") }

var errMoving = errors.New("slots are being moved: wait until 'mayfly shards' shows no move, " +
	"or run 'mayfly shards cancel'")

// requireStill checks that the keys are where they were when the import connected, and are staying there.
func (t *target) requireStill() error {
	now, err := topology.Read(t.ctx, t.layout.Ways())
	if err == nil && (now.Moving || !now.Same(t.layout)) {
		return errMoving
	}
	return err
}

// changeFeeds runs commands on main, after all that has been gathered and before all that follows, on any shard.
// Otherwise a feed would record the loading of another shard's keys, or miss the timers that fire there.
func (t *target) changeFeeds(db int, args ...[]byte) error {
	if !t.layout.Spread {
		t.main().add(db, args...)
		return t.sendFull()
	}
	if err := t.commit(positionLoading); err != nil {
		return err
	}
	t.main().add(db, args...)
	if err := t.commit(positionLoading); err != nil {
		return err
	}
	return t.awaitFeeds()
}

// awaitFeeds waits until every shard has the feeds that main has.
func (t *target) awaitFeeds() error {
	for start := time.Now(); t.ctx.Err() == nil; time.Sleep(retryPause / 10) {
		now, err := topology.Read(t.ctx, t.layout.Ways())
		if err == nil {
			err = now.RequireUp()
		}
		for i := 1; err == nil && i < len(now.Shards); i++ {
			if now.Shards[i].Edition < now.Shards[0].Edition {
				err = fmt.Errorf("the shard %s has not learnt of a feed", now.Shards[i].Name)
			}
		}
		if err == nil || time.Since(start) > patience {
			return err
		}
	}
	return errInterrupted
}
