package dump

import (
	"bytes"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxDumpBytes is the most that a reply may hold.
const maxDumpBytes = 1 << 30

func dump(c *engine.Call) error {
	switch e, found := c.Lookup(c.Args[1]); {
	case !found:
		c.Out.Null()
	case e.Size(nil) > maxDumpBytes:
		return engine.ErrReplyTooLarge
	default:
		// Packing, compressing and the checksum take about a unit for each byte.
		c.Meter().Charge(meter.Work(e.Size(nil)))
		c.Out.Bulk(rdb.AppendPayload(nil, export(e, c.Passed)))
	}
	return nil
}

// restoring is the options of RESTORE. idle and frequency are negative unless given.
type restoring struct {
	replace, absolute bool
	idle, frequency   int64
}

func parseRestoring(args [][]byte) (o restoring, err error) {
	o.idle, o.frequency = -1, -1
	for i := 0; i < len(args) && err == nil; i++ {
		switch more := i+1 < len(args); {
		case resp.Is(args[i], "replace"):
			o.replace = true
		case resp.Is(args[i], "absttl"):
			o.absolute = true
		case resp.Is(args[i], "idletime") && more && o.frequency < 0:
			i++
			o.idle, err = resp.Int(args[i])
			if err == nil && o.idle < 0 {
				err = resp.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case resp.Is(args[i], "freq") && more && o.idle < 0:
			i++
			o.frequency, err = resp.Int(args[i])
			if err == nil && (o.frequency < 0 || o.frequency > 255) {
				err = resp.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = resp.ErrSyntax
		}
	}
	return o, err
}

// usageSetter is an Observer that keeps a record of each key's use. That is a hint of one node's, and no
// part of the state, so setting it needs no level.
type usageSetter interface {
	SetUsage(d *keyspace.DB, key []byte, idleSeconds int64, frequency int)
}

func restore(c *engine.Call) error {
	o, err := parseRestoring(c.Args[4:])
	if err != nil {
		return err
	}
	key := c.Args[1]
	_, taken := c.Lookup(key)
	if taken && !o.replace {
		return resp.Error("BUSYKEY Target key name already exists.")
	}
	ttl, err := resp.Int(c.Args[2])
	if err != nil {
		return err
	} else if ttl < 0 {
		return resp.Error("ERR Invalid TTL value, must be >= 0")
	}
	e, err := build(c, c.Args[3])
	if err != nil {
		return err
	}
	e.Deadline = keyspace.Deadline(ttl)
	if ttl != 0 && !o.absolute {
		e.Deadline = keyspace.Deadline(min(ttl, math.MaxInt64-int64(c.Now)) + int64(c.Now))
	}
	c.Out.OK()
	if ttl != 0 && keyspace.Millis(e.Deadline) <= c.Now {
		if taken {
			c.Delete(key)
		}
		return nil
	}
	if taken {
		c.Remove(key)
	}
	c.Store(key, e)
	if setter, keeps := c.Observer.(usageSetter); keeps && max(o.idle, o.frequency) >= 0 {
		setter.SetUsage(c.Database(), key, o.idle, int(o.frequency))
	}
	c.Notify(setting.EventGeneric, "restore", key)
	return nil
}

// put is IMPORT PUT key deadline payload [MORE] [CHANNEL channel]. A deadline
// that has passed is stored too, and the key expires like any other.
func put(c *engine.Call) error {
	key, payload, options := c.Args[2], c.Args[4], c.Args[5:]
	deadline, err := resp.IntBetween(c.Args[3], 0, math.MaxInt64)
	if err != nil {
		return err
	}
	more := len(options) > 0 && resp.Is(options[0], "more")
	if more {
		options = options[1:]
	}
	var channel []byte
	if len(options) == 2 && resp.Is(options[0], "channel") && deadline != 0 {
		channel = append([]byte{}, options[1]...)
	} else if len(options) > 0 {
		return resp.ErrSyntax
	}
	var e keyspace.Entry
	if more {
		e, err = withPiece(c, key, payload)
	} else {
		c.Peek(key)
		e, err = build(c, payload)
	}
	if e.Type != keyspace.None && (err == nil || more) {
		e.Deadline, e.Channel = keyspace.Deadline(deadline), channel
		c.Store(key, e)
		c.Notify(setting.EventGeneric, "restore", key)
	}
	c.Out.OK()
	return err
}

// withPiece adds to a key's value. Even after an error, an entry that it
// returns has been changed and must be stored.
func withPiece(c *engine.Call, key, payload []byte) (keyspace.Entry, error) {
	if !rdb.Intact(payload) {
		return keyspace.Entry{}, errChecksum
	}
	var t keyspace.Type
	if readPayload(c, payload, func(piece *rdb.Value, _ bool) error { t = piece.Type; return nil }) != nil {
		return keyspace.Entry{}, errFormat
	}
	e, found, err := c.Edit(key, t)
	// A key that has expired or been evicted stays gone. A hash may only have
	// run out of live fields.
	if err != nil || (!found && t != keyspace.Hash) {
		return keyspace.Entry{}, err
	}
	c.Meter().Commit() // a stream is extended in place
	e.Packed = bytes.Clone(e.Packed)
	err = readPayload(c, payload, func(piece *rdb.Value, _ bool) error { return extend(c, &e, piece) })
	return e, err
}
