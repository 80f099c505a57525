package streams

import (
	"math"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// deleteMode says what removing an entry does about the groups that refer to it. The zero mode is one
// that was not given, and acts as keepReferences.
type deleteMode uint8

const (
	keepReferences   deleteMode = iota + 1 // it stays pending
	deleteReferences                       // it stops being pending
	onlyAcknowledged                       // it is not removed while a group has it pending or unread
)

// modeNamed returns the mode that an option names, or zero.
func modeNamed(option []byte) deleteMode {
	switch {
	case resp.Is(option, "keepref"):
		return keepReferences
	case resp.Is(option, "delref"):
		return deleteReferences
	case resp.Is(option, "acked"):
		return onlyAcknowledged
	}
	return 0
}

// references is what a mode needs to know of a stream's groups.
type references struct {
	*Opened
	mode deleteMode
	// holders names the groups that have anything pending, and price is that of looking in them all.
	holders []string
	price   meter.Work
	// Every group has read the entries up to readByAll.
	readByAll stream.ID
}

func (o *Opened) references(mode deleteMode) references {
	r := references{Opened: o, mode: mode, readByAll: stream.MaxID}
	if mode <= keepReferences {
		return r
	}
	for g := range meter.Each(o.call.Meter(), meter.Visit, o.Groups) {
		if g.LastID.Less(r.readByAll) {
			r.readByAll = g.LastID
		}
		if g.PendingCount() > 0 {
			r.holders = append(r.holders, g.Name)
			r.price += meter.Search(o.GroupCount()) + meter.Read(len(g.Name)) + stream.PendingPrice(g.PendingCount())
		}
	}
	return r
}

// holdBack reports whether the mode forbids removing the entry.
func (r *references) holdBack(id stream.ID) bool {
	if r.mode != onlyAcknowledged {
		return false
	}
	for _, name := range r.holders {
		if _, pending := r.Group(name).Pending(id); pending {
			return true
		}
	}
	return r.readByAll.Less(id)
}

// drop takes the entry from every group's pending entries, if the mode says so.
func (r *references) drop(id stream.ID) {
	if r.mode != deleteReferences {
		return
	}
	for _, name := range r.holders {
		g, _ := r.EditGroup(name)
		g.Acknowledge(id)
	}
}

// trimPlan is a trim that has been paid for. Where groups have a say, it lists the entries that go.
type trimPlan struct {
	references
	trim *stream.Trim
	ids  []stream.ID
}

// planTrim changes nothing. The trim may be nil. Unless adding is zero, the plan is for the stream as it
// will be with one more entry, of that ID.
func (o *Opened) planTrim(trim *stream.Trim, mode deleteMode, adding stream.ID) trimPlan {
	m := o.call.Meter()
	if trim == nil {
		return trimPlan{}
	}
	plan := trimPlan{references: o.references(mode), trim: trim}
	if mode <= keepReferences {
		m.Charge(o.TrimPrice(*trim, m.Spare()))
		return plan
	}
	most := math.MaxInt
	if !trim.ByID {
		most = o.Len() - trim.MaxLen
		if adding != (stream.ID{}) {
			most++
		}
	}
	if trim.WholeBlocks && trim.Limit > 0 {
		most = min(most, trim.Limit)
	}
	consider := func(id stream.ID) (more bool) {
		unread := mode == onlyAcknowledged && plan.readByAll.Less(id)
		if len(plan.ids) >= most || unread || trim.ByID && !id.Less(trim.MinID) {
			return false
		}
		m.Charge(2*meter.Visit + plan.price)
		if !plan.holdBack(id) {
			plan.ids = append(plan.ids, id)
		}
		return true
	}
	more := true
	o.All()(func(e stream.Entry) bool {
		more = consider(e.ID)
		return more
	})
	m.Charge(o.RemovePrice(plan.ids))
	if more && adding != (stream.ID{}) {
		consider(adding)
	}
	return plan
}

// apply returns how many entries it has removed.
func (p *trimPlan) apply() int {
	switch {
	case p.trim == nil:
		return 0
	case p.mode <= keepReferences:
		return p.Trim(*p.trim)
	}
	p.Remove(p.ids)
	for _, id := range p.ids {
		p.drop(id)
	}
	return len(p.ids)
}
