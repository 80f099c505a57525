package route

import (
	"cmp"
	"slices"

	"github.com/mayfly/mayfly/fsm/shard"
)

// view is what this node believes of the shards at one moment.
type view struct {
	own *shard.Standing
	// layout is the newest map that the node has seen.
	layout *shard.Map
	// alone is set while main is the only shard. spread is set while the rules of sharding apply.
	alone, spread bool
	holders       []*holder
	self, main    *holder
	// holderOf has an index into holders for each slot. It is nil unless spread.
	holderOf *[shard.Slots]uint8
	changed  chan struct{}
}

// holder is one shard.
type holder struct {
	name string
	// remote is nil for this node's own shard.
	remote *remote
	// report is nil until a remote shard has been heard from, and claim is then empty.
	report *Report
	claim  shard.Claim
}

// renewView needs Router.mu.
func (r *Router) renewView() {
	v := &view{own: r.own, layout: &r.own.Map, changed: make(chan struct{})}
	if main := r.remotes[shard.Main]; main != nil {
		if report := main.report.Load(); report != nil && report.Map.Epoch > v.layout.Epoch {
			v.layout = report.Map
		}
	}
	v.self = &holder{name: v.own.Name, claim: v.own.Claim}
	v.main = v.self
	r.findHolders(v)
	v.alone = v.own.Whole() && len(v.holders) == 1
	v.spread = v.layout.Spread
	if v.spread {
		v.assignSlots()
	}
	if old := r.view.Swap(v); old != nil {
		close(old.changed)
	}
}

// findHolders lists the shards of the map, and has a remote for each of the others.
func (r *Router) findHolders(v *view) {
	for name, m := range r.remotes {
		if record := v.layout.Find(name); record == nil {
			m.stop()
			delete(r.remotes, name)
		}
	}
	v.holders = []*holder{v.self}
	for _, record := range v.layout.Shards {
		if record.Name == v.self.name {
			continue
		}
		m := r.remotes[record.Name]
		if m == nil {
			m = newRemote(r, record.Name)
			r.remotes[record.Name] = m
		}
		if r.started {
			m.start()
		}
		h := &holder{name: record.Name, remote: m, report: m.report.Load()}
		if h.report != nil && !record.Lost {
			h.claim = h.report.Claim
		}
		if h.name == shard.Main {
			v.main = h
		}
		v.holders = append(v.holders, h)
	}
}

// assignSlots gives each slot to the newest claim on it. The map's records are claims too, and leave no slot out.
func (v *view) assignSlots() {
	type claim struct {
		version uint32
		slots   shard.Set
		holder  uint8
	}
	var claims []claim
	for i, h := range v.holders[:min(len(v.holders), shard.MaxShards)] {
		if record := v.layout.Find(h.name); record != nil {
			claims = append(claims, claim{record.Version, record.Slots, uint8(i)})
		}
		claims = append(claims, claim{h.claim.Version, h.claim.Held(), uint8(i)})
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.version, b.version) })
	v.holderOf = new([shard.Slots]uint8)
	for _, c := range claims {
		for _, run := range c.slots.Ranges() {
			for slot := run[0]; slot <= run[1]; slot++ {
				v.holderOf[slot] = c.holder
			}
		}
	}
}

// sharded reports whether a database's keys go by slot.
func (v *view) sharded(db int) bool { return v.spread && v.layout.Databases.Has(db) }

// ofSlot returns the slot's shard, and whether that would serve it now. One that has not been heard from may.
func (v *view) ofSlot(slot int) (h *holder, serving bool) {
	if !v.spread {
		return v.main, true
	}
	h = v.holders[v.holderOf[slot]]
	return h, h.claim.Served.Has(slot) || (h.remote != nil && h.report == nil)
}

// find returns the shard with the name, or nil.
func (v *view) find(name string) *holder {
	if i := slices.IndexFunc(v.holders, func(h *holder) bool { return h.name == name }); i >= 0 {
		return v.holders[i]
	}
	return nil
}

// cover returns the shards that between them serve each slot once. If their claims do not add up, as in the middle
// of a move, it returns one to wait for.
func (v *view) cover() (cover []*holder, missing *holder) {
	if !v.spread {
		return []*holder{v.main}, nil
	}
	var covered shard.Set
	for _, h := range v.holders {
		switch {
		case !h.claim.Sealed.Empty():
			return nil, h
		case covered.Overlaps(h.claim.Served):
			return nil, h
		case !h.claim.Served.Empty():
			cover, covered = append(cover, h), covered.With(h.claim.Served)
		}
	}
	for slot := range shard.AllSlots().Without(covered).All() {
		return nil, v.holders[v.holderOf[slot]]
	}
	return cover, nil
}
