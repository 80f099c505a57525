package streams

import (
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// purgedPerAppend is how many old receipts an append removes. It adds at most one, so they cannot pile
// up. The figure is part of the log's meaning.
const purgedPerAppend = 16

// idempotence is XADD's IDMP or IDMPAUTO. Without either the producer is empty, and with IDMPAUTO the
// message is.
type idempotence struct{ producer, message string }

// parse reads an option from the front of args, and returns how many arguments it took, if any.
func (i *idempotence) parse(args [][]byte) (taken int, err error) {
	switch {
	case len(args) > 2 && resp.Is(args[0], "idmp"):
		taken = 3
	case len(args) > 1 && resp.Is(args[0], "idmpauto"):
		taken = 2
	default:
		return 0, nil
	}
	switch {
	case i.producer != "":
		return 0, resp.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0 && taken == 2:
		return 0, resp.Error("ERR syntax error, IDMPAUTO requires a non-empty producer ID")
	case len(args[1]) == 0:
		return 0, resp.Error("ERR syntax error, IDMP requires a non-empty producer ID")
	case taken == 3 && len(args[2]) == 0:
		return 0, resp.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	case taken == 3:
		i.message = string(args[2])
	}
	i.producer = string(args[1])
	return taken, nil
}

// nameOfContent returns a name for the pairs that does not depend on their order: the sum of their
// 128-bit hashes. Receipts keep it, so it may never change.
func nameOfContent(m *meter.Meter, pairs [][]byte) string {
	var high, low uint64
	for i := 0; i < len(pairs); i += 2 {
		m.Charge(2*meter.Visit + meter.Read(len(pairs[i])+len(pairs[i+1])))
		field, value := xxh3.Hash128(pairs[i]).Bytes(), xxh3.Hash128(pairs[i+1]).Bytes()
		pair := xxh3.Hash128(append(field[:], value[:]...))
		var carry uint64
		low, carry = bits.Add64(low, pair.Lo, 0)
		high += pair.Hi + carry
	}
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low))
}

// retention returns the stream's own, or else the default.
func (o *Opened) retention() stream.Retention {
	if receipts := o.Receipts(); receipts != nil {
		return receipts.Retention
	}
	return stream.Retention{Seconds: o.call.Settings.StreamIdmpSeconds, Count: o.call.Settings.StreamIdmpCount}
}

// findRepeat returns the ID that the message already has, if any, and then counts the repeat.
func (o *Opened) findRepeat(i idempotence) (stream.ID, bool) {
	receipts := o.Receipts()
	if receipts == nil {
		return stream.ID{}, false
	}
	// Each of a search's comparisons may read all of both names. This pays for the receipt's storing too.
	comparisons := 4 * bits.Len(uint(receipts.Len()))
	o.call.Meter().ChargeEach(comparisons, meter.Step+meter.Read(len(i.producer)+len(i.message)))
	id, found := receipts.Find(i.producer, i.message, o.call.Now)
	if found {
		o.commit(0)
		receipts.Repeats++
		o.settle()
	}
	return id, found
}

// keepReceipt follows an append, which may not have been idempotent.
func (o *Opened) keepReceipt(i idempotence, id stream.ID) {
	if i.producer == "" && o.Receipts() == nil {
		return
	}
	o.SetRetention(o.retention())
	receipts := o.Receipts()
	changes := receipts.Purge(o.call.Now, purgedPerAppend)
	if i.producer != "" {
		receipts.Put(stream.Receipt{Producer: i.producer, Message: i.message, ID: id})
		receipts.Added++
		changes += 2 // it may have replaced another
	}
	o.call.Meter().ChargeEach(changes, stream.ReceiptPrice(receipts.Len()))
}

func xcfgset(c *engine.Call) error {
	var given stream.Retention
	for args := c.Args[2:]; len(args) > 0; args = args[2:] {
		var err error
		switch {
		case len(args) > 1 && resp.Is(args[0], "idmp-duration"):
			err = parseRetention(&given.Seconds, args[1], "IDMP-DURATION", stream.MaxRetentionSeconds, "seconds")
		case len(args) > 1 && resp.Is(args[0], "idmp-maxsize"):
			err = parseRetention(&given.Count, args[1], "IDMP-MAXSIZE", stream.MaxRetentionCount, "entries")
		default:
			err = resp.ErrSyntax
		}
		if err != nil {
			return err
		}
	}
	if given == (stream.Retention{}) {
		return resp.Error("ERR At least one parameter must be specified")
	}
	s, err := Open(c, c.Args[1])
	if err != nil {
		return err
	}
	if !s.Found {
		return engine.ErrNoKey
	}
	old := s.retention()
	s.SetRetention(stream.Retention{Seconds: cmp.Or(given.Seconds, old.Seconds), Count: cmp.Or(given.Count, old.Count)})
	s.settle()
	c.Out.OK()
	return nil
}

func parseRetention(into *int, text []byte, option string, most int64, unit string) error {
	n, err := resp.Int(text)
	switch {
	case *into != 0:
		return resp.Errorf("ERR %s specified multiple times", option)
	case err != nil:
		return err
	case n < 1 || n > most:
		return resp.Errorf("ERR %s must be between 1 and %d %s", option, most, unit)
	}
	*into = int(n)
	return nil
}

// receiptFields is how many pairs report.receipts writes. A stream that has never used idempotence has
// none, since clients written for Redis 8.0 refuse fields that they do not know.
func receiptFields(s *stream.Stream) int {
	if s.Receipts() == nil {
		return 0
	}
	return 6
}

func (r report) receipts(c *engine.Call, s *stream.Stream) {
	receipts := s.Receipts()
	if receipts == nil {
		return
	}
	producers, messages := receipts.Live(c.Meter(), c.Now)
	r.field("idmp-duration").Int(receipts.Retention.Seconds)
	r.field("idmp-maxsize").Int(receipts.Retention.Count)
	r.field("pids-tracked").Int(producers)
	r.field("iids-tracked").Int(messages)
	r.field("iids-added").Int64(receipts.Added)
	r.field("iids-duplicates").Int64(receipts.Repeats)
}
