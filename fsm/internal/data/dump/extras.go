package dump

import (
	"cmp"
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// standIn is the consumer that holds released entries in the part of a value that Redis reads. It has
// the name that XPENDING shows for them. Unless it is also a real consumer, it has never been seen.
const standIn = ""

func exportExtras(m *meter.Meter, s *stream.Stream) (x rdb.Extras) {
	if receipts := s.Receipts(); receipts != nil {
		x.RetentionSeconds, x.RetentionCount = uint64(receipts.Retention.Seconds), uint64(receipts.Retention.Count)
		x.ReceiptsAdded, x.Repeats = uint64(receipts.Added), uint64(receipts.Repeats)
		for r := range receipts.All() {
			x.Receipts = append(x.Receipts,
				rdb.Receipt{Producer: []byte(r.Producer), Message: []byte(r.Message), ID: rdb.ID(r.ID)})
		}
	}
	for g := range s.Groups {
		if g.ReleasedCount() == 0 {
			continue
		}
		m.ChargeEach(g.ReleasedCount(), meter.Search(g.ReleasedCount()))
		var released []stream.Pending
		for p := range g.PendingFrom(stream.ID{}) {
			if p.Released != 0 {
				released = append(released, p)
			}
		}
		slices.SortFunc(released, func(a, b stream.Pending) int { return cmp.Compare(a.Released, b.Released) })
		release := rdb.Release{Group: []byte(g.Name)}
		for _, p := range released {
			release.IDs = append(release.IDs, rdb.ID(p.ID))
		}
		x.Releases = append(x.Releases, release)
	}
	return x
}

// restoreExtras reports whether all of them fit the stream, which has its groups by now.
func restoreExtras(m *meter.Meter, s *stream.Stream, x *rdb.Extras) bool {
	if x.RetentionSeconds != 0 {
		retention := stream.Retention{
			Seconds: int(min(x.RetentionSeconds, math.MaxInt32)), Count: int(min(x.RetentionCount, math.MaxInt32)),
		}
		if !retention.Valid() {
			return false
		}
		s.SetRetention(retention)
		receipts := s.Receipts()
		receipts.Added, receipts.Repeats = int64(x.ReceiptsAdded), int64(x.Repeats)
		for _, r := range x.Receipts {
			m.Charge(stream.ReceiptPrice(receipts.Len()) + meter.Work(len(r.Producer)+len(r.Message)))
			receipts.Put(stream.Receipt{Producer: string(r.Producer), Message: string(r.Message), ID: stream.ID(r.ID)})
		}
	}
	for _, release := range x.Releases {
		g, found := s.EditGroup(string(release.Group))
		if !found {
			return false
		}
		if !g.HasQueue() && len(release.IDs) > 0 {
			m.ChargeEach(g.PendingCount(), stream.PendingPrice(g.PendingCount()))
		}
		m.ChargeEach(1+2*len(release.IDs), stream.PendingPrice(g.PendingCount()))
		for _, id := range release.IDs {
			p, found := g.Pending(stream.ID(id))
			if !found {
				return false
			}
			g.Release(p.ID, p.Deliveries)
		}
		if consumer, _ := g.Consumer(standIn); consumer.Seen == 0 && consumer.Pending() == 0 {
			g.DeleteConsumer(standIn)
		}
	}
	return true
}
