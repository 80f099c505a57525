package dump

import (
	"fmt"
	"io"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/script"
	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/shards"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// Backup is the data at one moment, to be written as an RDB file while writes go on.
//
// The file's version and size are sent ahead of it, and both depend on every
// key. So a backup reads its view three times: to choose the version, to count
// the bytes, and to write them.
type Backup struct {
	view *keyspace.View
	// held leaves out the keys that belong to another shard.
	held      func(db int, key []byte, e keyspace.Entry) (keyspace.Entry, bool)
	now       keyspace.Millis
	libraries [][]byte
	// Feeds come after the keys, so that nothing is appended to a stream while it
	// is being imported. A feed whose key holds another type could not be added
	// then, so it comes before.
	earlyFeeds, lateFeeds []feed
	timers                rdb.Timers
	config                config
	version               int
	// unfinished is the import that held the lock, if any.
	unfinished *Import
	// part is nil unless other shards may have keys.
	part *rdb.Part
}

type feed struct {
	db   int
	args [][]byte
}

// Freeze needs the writer's lock. What is dead at now is left out, unless it is a timer that has yet to fire.
func Freeze(s *engine.State, now keyspace.Millis) *Backup {
	b := &Backup{view: s.Keys.Freeze(), now: now, libraries: script.Libraries(s), held: shards.Held(s)}
	b.config, b.unfinished = freezeConfig(s), Locking(s)
	if s.Divided() {
		b.part = &rdb.Part{Family: s.Standing.Map.Family, Shard: s.Standing.Name, Slots: s.Standing.Claim.Held()}
	}
	if !s.Standing.IsMain() {
		b.libraries, b.config = nil, config{} // they are in main's part
	}
	for db := range keyspace.MaxDatabases {
		for _, args := range feeds.Definitions(s, db) {
			b.timers.AddFeed(db, args)
			if !s.Standing.Holds(db, args[0]) {
				continue
			}
			if e, found := s.Keys.DB(db).Get(args[0]); found && e.Type != keyspace.Stream {
				b.earlyFeeds = append(b.earlyFeeds, feed{db, args})
			} else {
				b.lateFeeds = append(b.lateFeeds, feed{db, args})
			}
		}
	}
	return b
}

// Part returns the label of a backup that has only one shard's keys, or nil.
func (b *Backup) Part() *rdb.Part { return b.part }

// Release frees what the backup holds, and ends a Plan or Save that is under way.
func (b *Backup) Release() { b.view.Release() }

// Plan settles on a version, the lowest that holds the data if given zero, and
// returns the file's size. It fails if the version cannot hold everything, and during an import
// that holds the lock: the data is then incomplete, or its deadlines are put off.
func (b *Backup) Plan(version int) (size int64, err error) {
	if b.unfinished != nil {
		return 0, fmt.Errorf("the import %.80q is in progress, so a backup would lack keys or have wrong TTLs",
			b.unfinished.Name)
	}
	b.version = version
	if version == 0 {
		b.version = rdb.OldestVersion
		if len(b.libraries) > 0 {
			b.version = rdb.FunctionVersion
		}
		err = b.each(b.view.Preview, func(_ *rdb.Key, v *rdb.Value) error {
			b.version = max(b.version, v.Version())
			return nil
		})
	}
	var n counter
	if err == nil {
		err = b.write(b.view.Preview, &n)
	}
	return int64(n), err
}

// Save writes the file that Plan measured.
func (b *Backup) Save(w io.Writer) error { return b.write(b.view.Each, w) }

type counter int64

func (n *counter) Write(p []byte) (int, error) {
	*n += counter(len(p))
	return len(p), nil
}

// pass is a view's Preview or Each.
type pass func(func(db int, key []byte, e keyspace.Entry) error) error

func (b *Backup) each(read pass, fn func(*rdb.Key, *rdb.Value) error) error {
	passed := func(d keyspace.Deadline) bool { return d.Passed(b.now) }
	var key rdb.Key
	return read(func(db int, name []byte, e keyspace.Entry) error {
		e, held := b.held(db, name, e)
		if !held {
			return nil
		}
		key = rdb.Key{DB: db, Name: name, Deadline: e.Deadline, Channel: e.Channel}
		dead, leftOut := passed(e.Deadline), passed
		if dead && !b.timers.Key(&key) {
			return nil
		}
		if dead || (passed(e.FieldDeadline) && b.timers.Fields(&key)) {
			leftOut = func(keyspace.Deadline) bool { return false }
		}
		v := export(e, leftOut)
		if e.Type == keyspace.Hash && v.Len == 0 {
			return nil
		}
		return fn(&key, v)
	})
}

func (b *Backup) write(read pass, to io.Writer) error {
	w := rdb.NewWriter(to, b.version)
	if b.part != nil {
		if err := w.Part(b.part); err != nil {
			return err
		}
	}
	if err := b.config.write(w); err != nil {
		return err
	}
	for _, code := range b.libraries {
		if err := w.Function(code); err != nil {
			return err
		}
	}
	if err := writeFeeds(w, b.earlyFeeds); err != nil {
		return err
	}
	if err := b.each(read, w.Key); err != nil {
		return err
	}
	if err := writeFeeds(w, b.lateFeeds); err != nil {
		return err
	}
	return w.Close()
}

func writeFeeds(w *rdb.Writer, all []feed) error {
	for _, f := range all {
		if err := w.Feed(f.db, f.args); err != nil {
			return err
		}
	}
	return nil
}
