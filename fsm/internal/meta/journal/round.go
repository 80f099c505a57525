package journal

import (
	"encoding/binary"
	"sort"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/script"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// These bound a round, and so the time for which it holds the lock and the memory of both ends.
// A round takes at least one chunk and one value.
const (
	roundRecordBytes = 2 << 20
	roundValueBytes  = 1 << 20
	roundValues      = 4096
)

// Key names a key in any database.
type Key struct {
	DB   int
	Name []byte
}

// Request is what a mirror asks for.
type Request struct {
	// After is the index of the last entry that it has heard of.
	After uint64
	// Wanted are keys whose values it wants, changed or not.
	Wanted []Key
	// Definitions asks for the functions and feeds, changed or not.
	Definitions bool
	// WholeStreams keeps a stream from being cut into pieces, which Redis could not put together.
	WholeStreams bool
	// NoActiveTimes leaves out of streams what Redis 7.0 cannot read.
	NoActiveTimes bool
}

// Round is the changes of a stretch of the log, gathered by key.
//
// If the stretch reaches the present, the round is complete, and has values too. Otherwise it has
// none: a value from past its end would hold edits that a later round is going to repeat.
type Round struct {
	Request
	// reached is the index of the last entry that has been gathered.
	reached        uint64
	lost, complete bool
	written        bool
	recordBytes    int

	// shuffles holds the frames of flushes and swaps. They come first, and keys has followed them.
	shuffles []byte
	keys     [keyspace.MaxDatabases]changed
	gained   shard.Set

	// The rest is set by Capture.
	standing  *shard.Standing
	now       keyspace.Millis
	values    []value
	served    int
	libraries [][]byte
	feeds     [keyspace.MaxDatabases][][][]byte
}

// changed holds one database's changed keys, in order of first change.
type changed struct {
	list   []*changedKey
	byName map[string]*changedKey
}

type changedKey struct {
	name []byte
	// edits are frames. They are no use once whole is set.
	edits [][]byte
	whole bool
	// captured is set if the key is among the round's values.
	captured bool
}

type value struct {
	Key
	entry keyspace.Entry
}

// NewRound returns a round that has gathered nothing.
func NewRound(r Request) *Round { return &Round{Request: r, reached: r.After} }

// Unread is a part of a journal, which may be read with no lock.
type Unread struct {
	chunks []chunk
	// end is the index up to which the chunks hold everything.
	end uint64
}

// Unread returns what the round should gather next, and needs the lock.
func (r *Round) Unread(j *Journal) Unread {
	if r.lost || r.reached < j.since || r.reached > j.index {
		r.lost = true
		return Unread{end: j.index}
	}
	u := Unread{end: r.reached}
	first := sort.Search(len(j.chunks), func(i int) bool { return j.chunks[i].last > r.reached })
	for _, c := range j.chunks[first:] {
		if r.recordBytes >= roundRecordBytes {
			return u
		}
		r.recordBytes += len(c.records)
		u.chunks, u.end = append(u.chunks, c), c.last
	}
	u.end = j.index
	return u
}

// Gather takes in a part of a journal.
func (r *Round) Gather(u Unread) {
	for _, c := range u.chunks {
		var index uint64
		for rest := c.records; len(rest) > 0; {
			k, db := kind(rest[0]), int(rest[1])
			var body []byte
			body, rest = cutCounted(rest[2:])
			if k == kindEntry {
				index, _ = binary.Uvarint(body)
			} else if index > r.reached {
				r.take(k, db, body)
			}
		}
	}
	r.reached = u.end
}

func (r *Round) take(k kind, db int, body []byte) {
	switch k {
	case kindKey:
		r.keys[db].find(body).whole = true
	case kindEdit:
		name, frames := cutCounted(body)
		key := r.keys[db].find(name)
		key.edits = append(key.edits, frames)
	case kindFlush:
		r.keys[db] = changed{}
		r.shuffles = appendFrame(r.shuffles, "flush", decimal(db))
	case kindSwap:
		other := int(body[0])
		r.keys[db], r.keys[other] = r.keys[other], r.keys[db]
		r.shuffles = appendFrame(r.shuffles, "swap", decimal(db), decimal(other))
	case kindDefinitions:
		r.Definitions = true
	case kindGained:
		slots, _ := shard.ParseSet(string(body), shard.Slots) // Gained wrote it
		r.gained = r.gained.With(slots)
	case kindWrite:
		r.written = true
	}
}

func (c *changed) find(name []byte) *changedKey {
	key := c.byName[string(name)]
	if key == nil {
		if c.byName == nil {
			c.byName = map[string]*changedKey{}
		}
		key = &changedKey{name: name}
		c.list, c.byName[string(name)] = append(c.list, key), key
	}
	return key
}

// Capture ends the round: it gathers the rest, and takes values, the wanted ones first. It needs
// the writer's lock. What is dead at now counts as gone.
func (r *Round) Capture(j *Journal, s *engine.State, now keyspace.Millis) {
	r.Gather(r.Unread(j))
	if r.lost {
		return
	}
	r.standing, r.Definitions = s.Standing, r.Definitions && s.Standing.IsMain()
	if r.Definitions {
		r.libraries = script.Libraries(s)
		for db := range r.feeds {
			r.feeds[db] = feeds.Definitions(s, db)
		}
	}
	r.now, r.complete = now, r.reached == j.index
	if !r.complete {
		return
	}
	var bytes int64
	capture := func(db int, name []byte) bool {
		if !s.Serves(db, name) {
			return true
		}
		if bytes >= roundValueBytes || len(r.values) == roundValues {
			return false
		}
		e, _ := s.Keys.DB(db).Get(name)
		bytes += e.Size(name)
		r.values = append(r.values, value{Key{db, name}, e.Detached()})
		return true
	}
	for _, wanted := range r.Wanted {
		if !capture(wanted.DB, wanted.Name) {
			return
		}
		r.served++
		if key := r.keys[wanted.DB].byName[string(wanted.Name)]; key != nil {
			key.captured = true
		}
	}
	for db := range r.keys {
		for _, key := range r.keys[db].list {
			if !key.whole || key.captured {
				continue
			}
			key.captured = capture(db, key.name)
			if !key.captured {
				return
			}
		}
	}
}
