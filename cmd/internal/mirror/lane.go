package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
	"github.com/mayfly/mayfly/fsm/shard"
)

// layoutInterval is the least time between two looks at which shards there are.
const layoutInterval = 500 * time.Millisecond

// lane follows one shard's journal.
type lane struct {
	name    string
	source  *source
	keepers *keepers
	// claim is what the shard served at its latest round.
	claim claim
	// down is set while the other shards cannot reach it. Its rounds would only hold theirs up.
	down bool

	// place is how far the rounds have come. The target has every change up to it, but for the backlog's keys.
	place   *place
	backlog backlog
	// doubtful is set while the target may have had some of the changes that follow place.
	doubtful bool
	// lacking counts the nodes in a row whose journals did not reach back to place.
	lacking int
	// lost is set if none did, until the next round has said which slots must therefore be swept.
	lost bool
	// served is how many wanted keys the latest round took.
	served int
	// sweptAt is the backlog's count of removed keys when all that a sweep has given it are in.
	sweptAt int
}

// claim says which keys a shard serves.
type claim struct {
	main bool
	// databases are those that go by slot. The others are main's.
	slots, databases shard.Set
}

func (c *claim) has(k key) bool {
	if !c.databases.Has(k.db()) {
		return c.main
	}
	return c.slots.Has(shard.Slot([]byte(k.name())))
}

// hasAll reports whether no other shard has keys of the database.
func (c *claim) hasAll(db int) bool {
	if !c.databases.Has(db) {
		return c.main
	}
	return c.slots == shard.AllSlots()
}

func (m *mirror) newLane(layout *topology.Layout, s *topology.Shard) *lane {
	l := &lane{
		name: s.Name, source: &source{nodes: s.Ways}, place: &place{at: time.Now()},
		claim: claim{main: s.Name == shard.Main, slots: s.Slots, databases: layout.Databases},
	}
	l.keepers = newKeepers(m, l)
	return l
}

func (l *lane) close() {
	l.keepers.close()
	l.source.close()
}

// main is the lane that brings functions and feeds. Commands over all shards go through its node.
func (m *mirror) main() *lane { return m.lanes[0] }

// want has a key copied. Around a move two shards may claim it, of which the wrong one says nothing. If none does,
// the shard that gets its slot is going to report that.
func (m *mirror) want(k key) {
	for _, l := range m.lanes {
		if l.claim.has(k) {
			l.backlog.add(k, l.place)
		}
	}
}

// covered reports whether each slot was served by some lane's shard at its latest round.
func (m *mirror) covered() bool {
	var served shard.Set
	for _, l := range m.lanes {
		served = served.With(l.claim.slots)
	}
	return served == shard.AllSlots()
}

// runRounds gives each lane one. A shard that fails does not stop the others.
func (m *mirror) runRounds() (more bool, err error) {
	var failures []error
	for _, l := range m.lanes {
		busy, err := m.runLane(l)
		if err != nil && (!errors.As(err, new(sourceError)) || errors.As(err, new(finalError))) {
			return false, err
		}
		more, failures = more || busy, append(failures, err)
	}
	err = errors.Join(failures...)
	idle := slices.ContainsFunc(m.lanes[1:], func(l *lane) bool { return l.claim.slots.Empty() })
	if !m.covered() || idle || (err != nil && len(m.lanes) > 1) {
		err = errors.Join(err, m.renewLanes())
	}
	return more, err
}

func (m *mirror) runLane(l *lane) (more bool, err error) {
	if l.down {
		return false, sourceError{fmt.Errorf("the shard %s is down", l.name)}
	}
	if err := l.source.connect(); err != nil {
		return false, err
	}
	return m.runRound(l)
}

// renewLanes adds a lane for each shard that is getting slots, and drops those of shards that have none left.
func (m *mirror) renewLanes() error {
	if time.Since(m.renewed) < layoutInterval {
		return nil
	}
	defer func() { m.renewed = time.Now() }()
	var answering, all []*redis.Options
	for _, l := range m.lanes {
		if l.source.link != nil && !l.down {
			answering = append(answering, l.source.nodes[l.source.current])
		}
		all, l.down = append(all, l.source.nodes...), false
	}
	layout, err := topology.Read(context.Background(), append(answering, all...))
	if err != nil {
		return sourceError{err}
	}
	var next []*lane
	for _, s := range layout.Shards {
		at := slices.IndexFunc(m.lanes, func(l *lane) bool { return l.name == s.Name })
		if at < 0 {
			m.report("following the shard %s too", s.Name)
			l := m.newLane(layout, &s)
			l.lost = true
			l.keepers.start()
			at, m.lanes = len(m.lanes), append(m.lanes, l)
		}
		m.lanes[at].down = !s.Up && len(layout.Shards) > 1
		next = append(next, m.lanes[at])
	}
	for _, l := range m.lanes {
		if !slices.Contains(next, l) {
			m.report("the shard %s has no slots left", l.name)
			l.keepers.end()
			l.close()
		}
	}
	m.lanes = next
	return nil
}
