package stream

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The bounds of a Retention.
const (
	MaxRetentionSeconds = 86_400
	MaxRetentionCount   = 10_000
)

// What Size counts beside the bytes of names.
const (
	receiptsCharge = 512
	receiptCharge  = 320
)

// Receipt records that a producer's message became an entry, so that a repeat of it can be known.
type Receipt struct {
	Producer, Message string
	ID                ID
}

func (r Receipt) size() int64 { return int64(receiptCharge + len(r.Producer) + len(r.Message)) }

// Retention says for how long after its entry's time a receipt counts, and how many a producer may have.
type Retention struct{ Seconds, Count int }

// Valid reports whether both figures are within their bounds.
func (r Retention) Valid() bool {
	return 1 <= r.Seconds && r.Seconds <= MaxRetentionSeconds && 1 <= r.Count && r.Count <= MaxRetentionCount
}

// Receipts is what a stream keeps for idempotent appends. A receipt that is too old is ignored at once,
// and removed by later appends.
type Receipts struct {
	// Retention is changed only by SetRetention.
	Retention Retention
	// Added counts the receipts ever made, and Repeats the appends that one has stopped.
	Added, Repeats int64

	// The three trees are copy-on-write, and hold the same receipts.
	byMessage, byProducer, byAge *btree.BTreeG[Receipt]
	counts                       *btree.Map[string, int]
	size                         int64
}

// ReceiptPrice is the price of adding or removing one receipt among so many, apart from its bytes.
func ReceiptPrice(receipts int) meter.Work { return 4 * (meter.Allocation + meter.Search(receipts)) }

// Receipts returns the stream's receipts, or nil if it has never had a Retention. They may be changed
// only if the stream may.
func (s *Stream) Receipts() *Receipts { return s.receipts }

// SetRetention forgets all receipts, unless the stream has this retention already.
func (s *Stream) SetRetention(to Retention) {
	old := s.receipts
	if old != nil && old.Retention == to {
		return
	}
	byMessage := func(a, b Receipt) int {
		return cmp.Or(cmp.Compare(a.Producer, b.Producer), cmp.Compare(a.Message, b.Message))
	}
	// XSETID can make an ID come twice, so the message breaks ties.
	byAge := func(a, b Receipt) bool { return a.ID.Less(b.ID) || a.ID == b.ID && byMessage(a, b) < 0 }
	s.receipts = &Receipts{
		Retention: to,
		byMessage: newTree(func(a, b Receipt) bool { return byMessage(a, b) < 0 }),
		byProducer: newTree(func(a, b Receipt) bool {
			return a.Producer < b.Producer || a.Producer == b.Producer && byAge(a, b)
		}),
		byAge:  newTree(byAge),
		counts: btree.NewMap[string, int](16),
		size:   receiptsCharge,
	}
	if old != nil {
		s.receipts.Added, s.receipts.Repeats = old.Added, old.Repeats
	}
}

func (rs *Receipts) clone() *Receipts {
	clone := *rs
	clone.byMessage, clone.byProducer, clone.byAge = rs.byMessage.Copy(), rs.byProducer.Copy(), rs.byAge.Copy()
	clone.counts = rs.counts.Copy()
	return &clone
}

// Len returns the number of receipts, including those that are too old.
func (rs *Receipts) Len() int { return rs.byAge.Len() }

// All visits them, oldest first.
func (rs *Receipts) All() iter.Seq[Receipt] { return rs.byAge.Scan }

func (rs *Receipts) tooOld(r Receipt, now keyspace.Millis) bool {
	latest := int64(now) - 1000*int64(rs.Retention.Seconds)
	return latest >= 0 && r.ID.Ms <= uint64(latest)
}

// Find returns the ID that a message was given, if its receipt still counts.
func (rs *Receipts) Find(producer, message string, now keyspace.Millis) (ID, bool) {
	r, found := rs.byMessage.Get(Receipt{Producer: producer, Message: message})
	return r.ID, found && !rs.tooOld(r, now)
}

// Put adds a receipt, in place of any for its message. A producer that has too many loses its oldest.
func (rs *Receipts) Put(r Receipt) {
	if old, found := rs.byMessage.Get(r); found {
		rs.remove(old)
	}
	if count, _ := rs.counts.Get(r.Producer); count >= rs.Retention.Count {
		var oldest Receipt
		rs.byProducer.Ascend(Receipt{Producer: r.Producer}, func(first Receipt) bool {
			oldest = first
			return false
		})
		rs.remove(oldest)
	}
	count, _ := rs.counts.Get(r.Producer)
	rs.counts.Set(r.Producer, count+1)
	rs.byMessage.Set(r)
	rs.byProducer.Set(r)
	rs.byAge.Set(r)
	rs.size += r.size()
}

func (rs *Receipts) remove(r Receipt) {
	if count, _ := rs.counts.Get(r.Producer); count > 1 {
		rs.counts.Set(r.Producer, count-1)
	} else {
		rs.counts.Delete(r.Producer)
	}
	rs.byMessage.Delete(r)
	rs.byProducer.Delete(r)
	rs.byAge.Delete(r)
	rs.size -= r.size()
}

// Purge removes up to limit receipts that are too old, and returns how many.
func (rs *Receipts) Purge(now keyspace.Millis, limit int) (removed int) {
	for ; removed < limit; removed++ {
		oldest, found := rs.byAge.Min()
		if !found || !rs.tooOld(oldest, now) {
			break
		}
		rs.remove(oldest)
	}
	return removed
}

// Live counts the receipts that are not too old, and the producers that have one.
func (rs *Receipts) Live(m *meter.Meter, now keyspace.Millis) (producers, receipts int) {
	producers, receipts = rs.counts.Len(), rs.Len()
	old := map[string]int{}
	for r := range rs.All() {
		if !rs.tooOld(r, now) {
			break
		}
		m.Charge(2*meter.Search(rs.counts.Len()) + meter.Read(len(r.Producer)))
		receipts--
		old[r.Producer]++
		if count, _ := rs.counts.Get(r.Producer); count == old[r.Producer] {
			producers--
		}
	}
	return producers, receipts
}
