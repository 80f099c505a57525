package mirror

import "time"

const (
	// maxBacklogBytes bounds a backlog, counting each key as its name and keyCost.
	maxBacklogBytes = 32 << 20
	keyCost         = 96
)

// place is a point in the cluster's history.
type place struct {
	index uint64
	// at is a moment by which the cluster had acknowledged nothing past the index.
	at time.Time
}

// key is a database's number in one byte, and a name.
type key string

func keyOf(db int, name []byte) key { return key(append([]byte{byte(db)}, name...)) }

func (k key) db() int      { return int(k[0]) }
func (k key) name() string { return string(k[1:]) }

// backlog is the keys whose values are yet to be copied, oldest first. It has only their names,
// and each only once, however often it is written meanwhile.
type backlog struct {
	queue []waiting
	has   map[key]struct{}
	bytes int
	// removed counts the keys that have left.
	removed int
}

type waiting struct {
	key
	// since is a place that the key's change came after.
	since *place
}

func (b *backlog) holds(k key) bool {
	_, found := b.has[k]
	return found
}

func (b *backlog) add(k key, since *place) {
	if b.holds(k) {
		return
	}
	if b.has == nil {
		b.has = map[key]struct{}{}
	}
	b.has[k] = struct{}{}
	b.queue = append(b.queue, waiting{k, since})
	b.bytes += len(k) + keyCost
}

// remove takes out the oldest n.
func (b *backlog) remove(n int) {
	for _, w := range b.queue[:n] {
		delete(b.has, w.key)
		b.bytes -= len(w.key) + keyCost
	}
	clear(b.queue[:n])
	b.queue = b.queue[n:]
	b.removed += n
	if len(b.queue) == 0 {
		b.queue, b.has = nil, nil // a map never shrinks
	}
}

// swap follows the keys of two databases that have been exchanged.
func (b *backlog) swap(one, other int) {
	clear(b.has)
	for i := range b.queue {
		w := &b.queue[i]
		if db := w.db(); db == one || db == other {
			w.key = keyOf(one+other-db, []byte(w.name()))
		}
		b.has[w.key] = struct{}{}
	}
}
