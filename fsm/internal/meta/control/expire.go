package control

import (
	"sync"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/faults"
	"github.com/mayfly/mayfly/keyspace"
)

// Expire is the name of the command by which the leader removes dead keys. Its
// arguments are keys of one database.
const Expire = "mayfly.expire"

// fieldsPerCommand bounds the hash fields that one command removes. The keys
// stay due, so the leader names them again. It is part of the log's meaning.
const fieldsPerCommand = 4096

// keysPerWorker is the least work for which another goroutine pays.
const keysPerWorker = 256

// Removal is the family of the leader's deletes.
var Removal = &engine.Family{Group: command.Generic, Commands: []engine.Command{
	{Name: Expire, Arity: -2, Flags: command.Internal, Run: expire},
	{Name: Evict, Arity: -3, Flags: command.Internal, Run: evict},
}}

// verdict is what the first pass found under one key. At most one flag is set.
type verdict struct {
	deleted, deadFields bool
	entry               keyspace.Entry
}

var verdictLists = sync.Pool{New: func() any { return new([]verdict) }}

// expire works in two passes, however many workers there are. The first deletes
// dead keys and touches nothing but their partitions, so it can be split by partition.
// The second does all that has an order or may reach other keys, in the order
// of the arguments.
func expire(c *engine.Call) error {
	keys := c.Args[1:]
	if c.Sharded(c.DB) {
		keys = withoutParked(c, keys)
	}
	list := verdictLists.Get().(*[]verdict)
	defer verdictLists.Put(list)
	*list = append((*list)[:0], make([]verdict, len(keys))...)
	verdicts := *list
	defer clear(verdicts)

	workers := max(min(c.Observer.Workers(), len(keys)/keysPerWorker), 1)
	var group sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		group.Go(func() { deleteDead(c, keys, verdicts, worker, workers) })
	}
	deleteDead(c, keys, verdicts, 0, workers)
	group.Wait()

	budget := fieldsPerCommand
	for i, key := range keys {
		switch v := &verdicts[i]; {
		case v.deleted:
			c.Expired(key, v.entry)
		case v.deadFields:
			if e, found := c.Database().Get(key); found {
				budget -= c.Reap(key, e, max(budget, 1))
			}
		}
	}
	return nil
}

func deleteDead(c *engine.Call, keys [][]byte, verdicts []verdict, worker, workers int) {
	db := c.Database()
	for i, key := range keys {
		if workers > 1 && c.Keys.Shard(key)%workers != worker {
			continue
		}
		// The key may have been set anew since the leader chose it.
		switch e, _ := db.Get(key); {
		case e.Deadline.Passed(c.Now):
			verdicts[i] = verdict{deleted: true, entry: c.Detach(e)}
			db.Delete(key)
		case e.FieldDeadline.Passed(c.Now):
			verdicts[i].deadFields = true
		}
	}
}

// withoutParked takes the keys that the shard does not serve out of the list, and out of the cycle's way. A key
// expires only on the side of a move that serves it.
func withoutParked(c *engine.Call, keys [][]byte) (served [][]byte) {
	parking := engine.SectionOf[engine.Parking](c.State)
	for _, key := range keys {
		if c.Serves(c.DB, key) || faults.Bug("parked-expiry") {
			served = append(served, key)
		} else {
			parking.Park(c, key)
		}
	}
	return served
}
