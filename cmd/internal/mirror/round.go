package mirror

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/shard"
)

const (
	// A round asks for the values of at most so many of the backlog's keys, with so many bytes of names.
	maxWanted      = 4096
	maxWantedBytes = 1 << 20
)

// errStale says that the target lacked what a step built on. The next round repairs that.
var errStale = errors.New("the target has dropped a key that was being changed")

// round takes one answer of a shard's to the target.
type round struct {
	*mirror
	*lane
	// now is what the shard serves, and gained the slots that it has begun to serve since the last round.
	now    claim
	gained shard.Set
	// editing is the key that the latest edit frame named. It is empty if its edits are to be passed over.
	editing key
	// edited and swapped say what the round has held, and begun that the target may have a part of it.
	edited, swapped, begun bool
	changes                int64
	// feeds is not nil once the round has brought definitions.
	feeds []frame
}

// wanted returns the oldest of the backlog: not many more than the last round could take.
func (l *lane) wanted() []waiting {
	wanted, bytes := l.backlog.queue[:min(len(l.backlog.queue), 2*l.served+64, maxWanted)], 0
	for i, w := range wanted {
		bytes += len(w.key)
		if bytes > maxWantedBytes {
			return wanted[:i+1]
		}
	}
	return wanted
}

func (m *mirror) options() string {
	var options []string
	if m.needsDefinitions {
		options = append(options, "definitions")
	}
	if !m.target.mayfly {
		options = append(options, "whole-streams")
	}
	if m.target.before72 {
		options = append(options, "no-active-times")
	}
	return strings.Join(options, ",")
}

// runRound reports whether more work is known to be waiting.
func (m *mirror) runRound(l *lane) (more bool, err error) {
	asked, wanted := time.Now(), l.wanted()
	first, err := l.source.ask(l.place.index, m.options(), wanted)
	if err != nil {
		return false, err
	}
	reached := place{index: uint64(first.args[0].number()), at: l.place.at}
	if first.name != "begin" {
		m.placeLost(l, reached)
		return true, nil
	}
	complete, served := first.args[1].flag(), min(int(first.args[3].number()), len(wanted))
	m.written = m.written || first.args[2].flag()
	r, sweep := round{mirror: m, lane: l, now: claim{main: l.claim.main, slots: shard.AllSlots()}}, m.sweep
	if err := r.run(); err != nil {
		l.source.close() // the rest of the round is still on its way
		return false, r.failed(err)
	}
	// After a swap the wanted names may be those of other keys, and a new sweep has emptied the backlog.
	if !r.swapped && m.sweep == sweep {
		l.backlog.remove(served)
	}
	if complete {
		reached.at, l.doubtful = asked, false
	}
	if r.feeds != nil {
		m.feeds, m.needsDefinitions = r.feeds, false
	}
	if l.lost {
		r.gained = r.now.slots
	}
	m.sweepSlots(r.gained)
	l.claim, l.place, l.lacking, l.lost = r.now, &reached, 0, false
	m.littered, m.changes = false, m.changes+r.changes
	if len(wanted) > 0 {
		l.served = served
	}
	if l.backlog.bytes > maxBacklogBytes && len(l.backlog.queue) > maxWanted {
		m.startSweep("the target has fallen too far behind")
	}
	return !complete || len(l.backlog.queue) > 0, nil
}

// placeLost follows a node's answer that its journal does not reach back far enough. Another's may.
func (m *mirror) placeLost(l *lane, present place) {
	l.lacking++
	if l.place.index != 0 && l.lacking < len(l.source.nodes) {
		l.source.next()
		return
	}
	if l == m.main() {
		m.startSweep("no node has kept the changes that the target lacks")
	} else {
		l.lost = true
	}
	l.place, l.lacking = &present, 0
	m.written = true // for all that is known
}

// failed decides what a round's error means.
func (r *round) failed(err error) error {
	r.target.step.reset()
	if r.begun || r.swapped {
		r.doubt(r.lane)
	}
	cause, refused := errors.AsType[refusal](err)
	switch {
	case !refused || cause.passing() || errors.As(err, new(sourceError)) || errors.As(err, new(finalError)):
		return err
	case strings.Contains(string(cause), "taken it over"):
		return err // the next claim finds out by whom
	case r.edited || strings.HasPrefix(string(cause), "ERR no such key"):
		return errStale
	}
	return finalError{err}
}

func (r *round) run() error {
	for db := 0; r.littered && db < r.target.databases; db++ {
		r.target.add(db, "unlink", r.target.staging())
	}
	for {
		f, err := r.source.frame()
		if err != nil {
			return err
		}
		// A key's edits stay in one step with the check that it exists.
		if f.name == "end" || (f.name != "do" && len(r.target.step.encoded) >= stepBytes) {
			r.begun = true
			if err := r.target.commit(); err != nil || f.name == "end" {
				return err
			}
		}
		if err := r.take(f); err != nil {
			return err
		}
	}
}

func (r *round) take(f frame) error {
	t := r.target
	switch f.name {
	case "slots":
		return r.takeSlots(f)
	case "flush", "swap":
		return r.shuffle(f)
	case "functions":
		t.add(0, "function", []byte("restore"), f.args[0].text, []byte("flush"))
		r.feeds = []frame{}
	case "feed":
		r.feeds = append(r.feeds, f)
	case "name":
		r.backlog.add(f.key(), r.place)
	case "edit":
		return r.beginEdits(f)
	case "do":
		r.edit(f)
	case "gone":
		if f.db() < t.databases {
			t.add(f.db(), "unlink", f.args[1].text)
		}
		if !slices.Equal(f.args[1].text, t.staging()) {
			r.changes++
		}
	case "value":
		p := piece{db: f.db(), name: f.args[1].text, deadline: f.args[2].text,
			first: f.args[3].flag(), last: f.args[4].flag(), payload: f.args[5].text}
		if len(f.args) > 6 {
			p.channel = f.args[6].text
		}
		if r.SkipModules && rdb.HoldsModule(p.payload) {
			r.skip(f.key(), p)
			return nil
		}
		if p.last {
			r.changes++
		}
		return errors.Join(t.requireDatabase(p.db), t.put(p))
	}
	return nil
}

func (r *round) takeSlots(f frame) error {
	for i, set := range []*shard.Set{&r.now.slots, &r.now.databases, &r.gained} {
		if err := set.UnmarshalText(f.args[i].text); err != nil {
			return finalf("%s sent slots that this mirror cannot read: %w", r.source.addr(), err)
		}
	}
	return nil
}

func (r *round) shuffle(f frame) error {
	t := r.target
	r.changes++
	switch {
	case f.name == "flush" && !r.now.hasAll(f.db()):
		// The target cannot flush one shard's share.
		if r.now.databases.Has(f.db()) {
			r.sweepSlots(r.now.slots)
		}
	case f.name == "swap" && (!r.now.hasAll(f.db()) || !r.now.hasAll(int(f.args[1].number())) || !r.gained.Empty()):
		r.startSweep("a database was swapped just before slots moved")
	case r.doubtful:
		// A second swap would undo the first, and a second flush would drop what has been written since.
		r.startSweep("a database was flushed or swapped while the mirror was cut off")
	case f.name == "swap":
		r.swapped = true
		other := int(f.args[1].number())
		t.add(0, "swapdb", f.args[0].text, f.args[1].text)
		r.backlog.swap(f.db(), other)
		if r.sweep != nil {
			r.startSweep("")
		}
		return t.requireDatabase(max(f.db(), other))
	case f.db() < t.databases:
		t.add(f.db(), "flushdb", []byte("async"))
	}
	return nil
}

// beginEdits turns to copying the whole value unless the target is known to have the one before.
func (r *round) beginEdits(f frame) error {
	r.editing = f.key()
	if r.doubtful || r.backlog.holds(r.editing) {
		r.backlog.add(r.editing, r.place)
		r.editing = ""
		return nil
	}
	r.edited = true
	r.target.requireKey(f.db(), f.args[1].text)
	return r.target.requireDatabase(f.db())
}

func (r *round) edit(f frame) {
	if r.editing == "" {
		return
	}
	r.changes++
	name := string(f.args[0].text)
	r.target.add(r.editing.db(), name, texts(f.args[1:])...)
	// By the target's clock, these may have removed all that was left of the key.
	if name == "pexpireat" || name == "hpexpireat" || name == "hdel" {
		r.target.requireKey(r.editing.db(), f.args[1].text)
	}
}
