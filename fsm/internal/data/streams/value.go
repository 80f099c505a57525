package streams

import (
	"iter"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

var valueType = &engine.ValueType{
	Type:     keyspace.Stream,
	Decode:   func(d *keyspace.Decoder) (keyspace.Object, error) { return stream.Decode(d) },
	Encoding: func(keyspace.Entry) string { return "stream" },
}

// view returns the stream under a key, to be read, or nil.
func view(c *engine.Call, key []byte) (*stream.Stream, error) {
	e, _, err := c.Typed(key, keyspace.Stream)
	s, _ := e.Object.(*stream.Stream)
	if s != nil {
		c.Meter().Charge(s.SeekPrice(stream.MaxID))
	}
	return s, err
}

// Opened is a stream that may be changed. For a missing key it is a new one,
// which is not in the database until it is stored.
type Opened struct {
	*stream.Stream
	Found bool

	call  *engine.Call
	key   []byte
	entry keyspace.Entry
}

// Open looks up a stream for a replicated command, and commits, since a stream is changed in place.
func Open(c *engine.Call, key []byte) (Opened, error) {
	o, err := prepare(c, key)
	c.Meter().Commit()
	return o, err
}

// prepare is Open for a command whose work is not bounded by its arguments. It works out what it
// will do, and calls commit before it changes anything.
func prepare(c *engine.Call, key []byte) (Opened, error) {
	e, found, err := c.Edit(key, keyspace.Stream)
	if err != nil {
		return Opened{}, err
	}
	if !found {
		e.Object = new(stream.Stream)
	}
	return Opened{e.Object.(*stream.Stream), found, c, key, e}, nil
}

// commit stops the command unless it can afford the changes that it is about to make.
func (o *Opened) commit(estimate meter.Work) {
	o.call.Meter().Afford(estimate)
	o.call.Meter().Commit()
}

// get is Get, metered.
func (o *Opened) get(id stream.ID) (stream.Entry, bool) {
	o.call.Meter().Charge(o.SeekPrice(id))
	return o.Get(id)
}

// Store follows the stream's creation or a change to its entries.
func (o *Opened) Store() { o.call.Store(o.key, o.entry) }

// settle follows a change to groups or counters. As in Redis that is no change
// to the key for WATCH, tracking or blocked clients.
func (o *Opened) settle() {
	o.call.Meter().Charge(meter.Key)
	o.call.Database().Put(o.key, o.entry)
	o.call.Touched(o.key)
}

func (o *Opened) notify(event string) { o.call.Notify(setting.EventStream, event, o.key) }

// Add appends an entry, trims if trim is not nil, and stores the stream. It
// returns false, changing nothing, unless the ID is after the stream's last.
func (o *Opened) Add(id stream.ID, pairs [][]byte, trim *stream.Trim) bool {
	return o.add(id, pairs, o.planTrim(trim, keepReferences, id), idempotence{})
}

func (o *Opened) add(id stream.ID, pairs [][]byte, trim trimPlan, once idempotence) bool {
	o.commit(0)
	o.call.Meter().ChargeEach(len(pairs)+4, meter.Visit)
	if tap := o.call.Tap; tap != nil && trim.mode <= keepReferences && once.producer == "" {
		defer tap.Done(o.call, tap.Appending(o.call, o.key), true)
	}
	settings := o.call.Settings
	if !o.Append(id, pairs, stream.Limits{Entries: settings.StreamNodeEntries, Bytes: settings.StreamNodeBytes}) {
		return false
	}
	o.keepReceipt(once, id)
	trimmed := trim.apply() > 0
	o.Store()
	o.notify("xadd")
	if trimmed {
		o.notify("xtrim")
	}
	return true
}

func replyID(out *resp.Writer, id stream.ID) {
	out.Meter.Charge(2 * meter.Visit)
	var scratch [41]byte
	out.Bulk(id.Append(scratch[:0]))
}

func replyEntry(out *resp.Writer, e stream.Entry) {
	out.Array(2)
	replyIDAndFields(out, e)
}

func replyIDAndFields(out *resp.Writer, e stream.Entry) {
	replyID(out, e.ID)
	out.Array(2 * e.Len())
	for field, value := range e.Fields {
		out.Bulk(field)
		out.Bulk(value)
	}
}

// priceOfReply estimates what replyEntry charges.
func priceOfReply(e stream.Entry) meter.Work {
	price := 2*meter.Visit + meter.Reply
	for field, value := range e.Fields {
		price += 2*meter.Reply + meter.Copy(len(field)+len(value))
	}
	return price
}

// replyEach writes an array of the first count items, or of all for zero.
func replyEach[T any](out *resp.Writer, items iter.Seq[T], count int64, write func(*resp.Writer, T)) {
	start, n := out.Len(), 0
	for item := range items {
		out.Meter.Charge(meter.Visit)
		write(out, item)
		n++
		if int64(n) == count {
			break
		}
	}
	out.InsertArray(start, n)
}
