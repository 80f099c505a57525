package reclaim

import (
	"context"
	"sync"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

const (
	// reportedBytes bounds the dead keys that wait for the leader. One that does
	// not fit is reported again by the next read that meets it.
	reportedBytes = 16 << 20
	// reportCharge is roughly what the set spends on a key beside its name.
	reportCharge = 48
	// clockSlack is how far ahead of the leader a reporter's clock may be.
	clockSlack keyspace.Millis = 250
)

// reported is the set of dead keys that reads have met, on any node.
type reported struct {
	filled wait.Signal

	mu    sync.Mutex
	keys  [keyspace.MaxDatabases]map[string]struct{}
	bytes int
}

func (r *reported) add(db int, key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.keys[db][string(key)]; known || r.bytes >= reportedBytes {
		return
	}
	if r.keys[db] == nil {
		r.keys[db] = map[string]struct{}{}
	}
	r.keys[db][string(key)] = struct{}{}
	r.bytes += len(key) + reportCharge
	r.filled.Raise()
}

func (r *reported) take() (keys []expire.Key) {
	r.mu.Lock()
	sets := r.keys
	clear(r.keys[:])
	r.bytes = 0
	r.mu.Unlock()
	for db, set := range sets {
		for name := range set {
			keys = append(keys, expire.Key{DB: db, Name: []byte(name)})
		}
	}
	return keys
}

// Hidden reports a dead key that a read has met.
func (r *Reclaimer) Hidden(db int, key []byte) {
	if t := r.term.Load(); t != nil {
		t.reported.add(db, key)
	} else {
		r.outbox.add(note{kind: noteDead, db: db, key: key})
	}
}

// removeReported logs the deletion of reported keys. It looks at each first, so
// that the many reports of one popular key cost one entry.
func (t *term) removeReported(ctx context.Context) {
	for t.reported.filled.Wait(ctx) {
		if t.settings().Strategy == setting.Deadline {
			// Unless it has a backlog, the cycle will have removed them by then.
			wait.Pause(ctx, 2*spacing, nil)
		}
		for waiting := t.reported.take(); len(waiting) > 0 && ctx.Err() == nil; {
			looked := false
			p, _ := t.plan(time.Time{}, func(keys *keyspace.Keyspace, now keyspace.Millis,
				b expire.Budget) (p expire.Plan) {
				looked = true
				for n := 0; n < b.Keys && len(waiting) > 0 && !p.Full(b); n++ {
					key := waiting[0]
					waiting = waiting[1:]
					switch e, _ := keys.DB(key.DB).Get(key.Name); {
					case e.Due().Passed(now):
						p.Add(key.DB, key.Name)
						if !e.Deadline.Passed(now) {
							// One entry may not remove all its dead fields.
							t.reported.add(key.DB, key.Name)
						}
					case e.Due().Passed(now + clockSlack):
						t.reported.add(key.DB, key.Name)
					}
				}
				return p
			})
			if !looked {
				break
			}
			t.commit(ctx, opsOf(p, fsm.ExpireOp))
		}
		wait.Pause(ctx, sendPause, nil)
	}
}
