package feeds

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// A feed's stream is in one slot, and its keys may be on any shard. So the entry that makes a change puts the record
// in an outbox, and that shard's leader forwards it.
//
//	change --> outbox --(Take, perhaps twice)--> the stream's shard --> stream
//	             ^ Sent empties it
//
// Records are numbered by their outbox. The stream's shard keeps the last number that it has taken from each, and
// that moves with the stream's slot, so a record arrives once.

// The commands' names.
const (
	// Take has a stream, the sender's name, the number of the first record, and records.
	Take = "mayfly.feed-take"
	// Sent has a stream, and the number of the last record that its shard has taken.
	Sent = "mayfly.feed-sent"
)

// Outboxes declares the commands.
var Outboxes = &engine.Family{
	Group: command.Stream, SectionName: "feed outboxes", SectionLevel: level.Two,
	Section: func() engine.Section { return newExchange() },
	Commands: []engine.Command{
		{Name: Take, Arity: -5, Flags: command.Internal, Level: level.Two, Run: take},
		{Name: Sent, Arity: 3, Flags: command.Internal, Level: level.Two, Run: sent},
	},
}

// address names a feed's stream.
type address struct {
	db     int
	stream string
}

func sortedAddresses[V any](m map[address]V) []address {
	return slices.SortedFunc(maps.Keys(m), func(a, b address) int {
		return cmp.Or(cmp.Compare(a.db, b.db), cmp.Compare(a.stream, b.stream))
	})
}

// exchange outlives the feeds themselves, so that the numbers never start again.
type exchange struct {
	outboxes map[address]*outbox
	// taken has, for each sender, the number of its last record.
	taken map[address]map[string]int64
}

func newExchange() *exchange {
	return &exchange{outboxes: map[address]*outbox{}, taken: map[address]map[string]int64{}}
}

func exchangeOf(s *engine.State) *exchange { return engine.SectionOf[*exchange](s) }

type outbox struct {
	// gone counts the records that have left the front. The next has the number after it.
	gone int64
	// records is only appended to and cut at the front, so a snapshot can share it.
	records [][]byte
}

// outboxFor returns nil if a record can go straight to its stream. It may not overtake those that wait.
func outboxFor(c *engine.Call, stream []byte) *outbox {
	if c.Standing.Map.Epoch == 0 {
		return nil
	}
	x := exchangeOf(c.State)
	box := x.outboxes[address{c.DB, string(stream)}]
	if c.Serves(c.DB, stream) && (box == nil || len(box.records) == 0) {
		return nil
	}
	if box == nil {
		box = new(outbox)
		x.outboxes[address{c.DB, string(stream)}] = box
	}
	return box
}

// post keeps at most maxLen records, as the stream would. Its shard sees the gap in the numbers.
func (box *outbox) post(c *engine.Call, pairs [][]byte, maxLen int) {
	var record []byte
	for _, text := range pairs {
		record = append(binary.AppendUvarint(record, uint64(len(text))), text...)
	}
	c.Meter().Charge(meter.Key + meter.Copy(len(record)))
	box.records = append(box.records, record)
	box.cut(box.gone + int64(len(box.records)-maxLen))
	c.Stats.Posted.Add(1)
}

// cut removes the records up to a number.
func (box *outbox) cut(last int64) {
	if n := min(last-box.gone, int64(len(box.records))); n > 0 {
		box.gone, box.records = box.gone+n, box.records[n:]
	}
	if len(box.records) == 0 {
		box.records = nil
	}
}

var errRecord = errors.New("malformed record of a feed")

func splitRecord(record []byte) (pairs [][]byte, err error) {
	for len(record) > 0 {
		size, n := binary.Uvarint(record)
		if n <= 0 || size > uint64(len(record)-n) {
			return nil, errRecord
		}
		pairs, record = append(pairs, record[n:n+int(size)]), record[n+int(size):]
	}
	if len(pairs) < headFields || len(pairs)%2 != 0 {
		return nil, errRecord
	}
	return pairs, nil
}

// headFields counts the names and values of a change feed's event and number. An expiry's record is longer.
const headFields = 4

// ownRecords is how many more records than it was offered a shard takes from its own outbox. It is part of the log's
// meaning.
const ownRecords = 8192

func take(c *engine.Call) error {
	name, sender := c.Args[1], string(c.Args[2])
	first, ok := resp.ParseInt(c.Args[3])
	if !ok {
		return errRecord
	}
	store, skip := receiver(c, name)
	if store == nil {
		return resp.Error("TRYAGAIN this shard does not know the feed")
	}
	x, at := exchangeOf(c.State), address{c.DB, string(name)}
	if x.taken[at] == nil {
		x.taken[at] = map[string]int64{}
	}
	records, own := c.Args[4:], x.outboxes[at]
	if sender != c.Standing.Group {
		own = nil
	}
	if own != nil && len(own.records) > 0 {
		// The stream has come to this shard. New records queue behind the old, so under load only this empties the box.
		first, records = own.gone+1, own.records[:min(len(own.records), len(records)+ownRecords)]
	}
	last := x.taken[at][sender]
	skip(max(first-last-1, 0))
	for i, record := range records {
		if first+int64(i) <= last {
			continue
		}
		pairs, err := splitRecord(record)
		if err != nil {
			return err
		}
		store(pairs)
		last = first + int64(i)
	}
	x.taken[at][sender] = last
	if own != nil {
		own.cut(last)
	}
	c.Out.OK()
	return nil
}

// receiver returns the ways to give the feed with this stream a record, and to count some as lost.
func receiver(c *engine.Call, name []byte) (store func(pairs [][]byte), skip func(lost int64)) {
	if at, found := find(*feedsOf(c), name); found {
		f := &(*feedsOf(c))[at]
		return func(pairs [][]byte) { f.store(*c, pairs) }, func(lost int64) { f.dropped += lost }
	}
	t := changesOf(c.State)
	at, found := findChangeFeed(t.feeds[c.DB], name)
	if !found {
		return nil, nil
	}
	f := t.feeds[c.DB][at]
	store = func(pairs [][]byte) {
		t.appender.call = engine.Call{Step: c.Step, Op: engine.Op{DB: c.DB}, Spec: &appending}
		t.store(&note{feed: f, db: c.DB, event: string(pairs[1]), details: pairs[headFields:]})
	}
	return store, func(lost int64) {
		f.sequence += lost
		f.dropped += lost
		t.dropped += lost
	}
}

func sent(c *engine.Call) error {
	last, ok := resp.ParseInt(c.Args[2])
	if !ok {
		return errRecord
	}
	if box := exchangeOf(c.State).outboxes[address{c.DB, string(c.Args[1])}]; box != nil {
		box.cut(last)
	}
	return nil
}

// Waiting is what one outbox holds. It shares nothing that changes.
type Waiting struct {
	DB     int
	Stream []byte
	// First is the number of the first of the records.
	First   int64
	Records [][]byte
}

// Last is the number of the last record.
func (w *Waiting) Last() int64 { return w.First + int64(len(w.Records)) - 1 }

// TakeOp offers the records to the stream's shard. It replies OK.
func (w *Waiting) TakeOp(sender string) engine.Op {
	args := [][]byte{[]byte(Take), w.Stream, []byte(sender), strconv.AppendInt(nil, w.First, 10)}
	return engine.Op{DB: w.DB, Args: append(args, w.Records...)}
}

// SentOp takes the records out of the outbox.
func (w *Waiting) SentOp() engine.Op {
	return engine.Op{DB: w.DB, Args: [][]byte{[]byte(Sent), w.Stream, strconv.AppendInt(nil, w.Last(), 10)}}
}

// Outgoing returns the outboxes that are not empty.
func Outgoing(s *engine.State) (all []Waiting) {
	for at, box := range exchangeOf(s).outboxes {
		if len(box.records) > 0 {
			all = append(all, Waiting{at.db, []byte(at.stream), box.gone + 1, slices.Clip(box.records)})
		}
	}
	slices.SortFunc(all, func(a, b Waiting) int { return cmp.Or(a.DB-b.DB, bytes.Compare(a.Stream, b.Stream)) })
	return all
}

// Owes reports whether records wait here for a stream in the slots.
func Owes(s *engine.State, slots *shard.Set) bool {
	return slices.ContainsFunc(Outgoing(s), func(w Waiting) bool { return slots.Has(shard.Slot(w.Stream)) })
}

func (x *exchange) Fork() engine.Section { return nil }

func (x *exchange) Freeze() func(*keyspace.Encoder) {
	frozen := newExchange()
	for at, box := range x.outboxes {
		frozen.outboxes[at] = new(*box)
	}
	for at, numbers := range x.taken {
		frozen.taken[at] = maps.Clone(numbers)
	}
	return func(e *keyspace.Encoder) {
		e.Uint(uint64(len(frozen.outboxes)))
		for _, at := range sortedAddresses(frozen.outboxes) {
			box := frozen.outboxes[at]
			at.encode(e)
			e.Int(box.gone)
			e.Uint(uint64(len(box.records)))
			for _, record := range box.records {
				e.Bytes(record)
			}
		}
		encodeTaken(e, frozen.taken)
	}
}

func (x *exchange) Load(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		at, box := decodeAddress(d), &outbox{gone: d.Int()}
		for records := d.Uint(); records > 0 && d.Err() == nil; records-- {
			box.records = append(box.records, d.Bytes())
		}
		x.outboxes[at] = box
	}
	x.decodeTaken(d)
}

func (at address) encode(e *keyspace.Encoder) {
	e.Uint(uint64(at.db))
	e.String(at.stream)
}

func decodeAddress(d *keyspace.Decoder) address {
	return address{int(d.Uint() % keyspace.MaxDatabases), d.String()}
}

func encodeTaken(e *keyspace.Encoder, taken map[address]map[string]int64) {
	e.Uint(uint64(len(taken)))
	for _, at := range sortedAddresses(taken) {
		at.encode(e)
		e.Uint(uint64(len(taken[at])))
		for _, sender := range slices.Sorted(maps.Keys(taken[at])) {
			e.String(sender)
			e.Int(taken[at][sender])
		}
	}
}

func (x *exchange) decodeTaken(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		at, numbers := decodeAddress(d), map[string]int64{}
		for senders := d.Uint(); senders > 0 && d.Err() == nil; senders-- {
			sender := d.String()
			numbers[sender] = d.Int()
		}
		x.taken[at] = numbers
	}
}
