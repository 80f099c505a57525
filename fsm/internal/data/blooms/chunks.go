package blooms

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The first chunk of a filter is its shape, and comes with the cursor 1. Each further one is bits of one
// layer, and comes with one more than the offset at which it ends.

const maxChunkBytes = 16 << 20

func scanDump(c *engine.Call) error {
	cursor, ok := resp.ParseInt(c.Args[2])
	if !ok || cursor < 0 {
		return resp.Error("Second argument must be numeric")
	}
	f, err := find(c)
	if err != nil {
		return err
	}
	c.Out.Array(2)
	if cursor == 0 {
		c.Meter().ChargeEach(len(f.Layers), meter.Allocation)
		c.Out.Int(1)
		c.Out.Bulk(rdb.AppendBloomHeader(nil, f.Shape))
		return nil
	}
	from, layerEnd := cursor-1, int64(0)
	for _, l := range f.Layers {
		layerEnd += l.Bytes
		if from < layerEnd {
			to := min(layerEnd, from+maxChunkBytes)
			c.Out.Int64(to + 1)
			c.Out.BulkPieces(int(to-from), func(yield func([]byte) bool) { f.Bits.Chunks(int(from), int(to), yield) })
			return nil
		}
	}
	c.Out.Int(0)
	c.Out.Bulk(nil)
	return nil
}

func loadChunk(c *engine.Call) error {
	cursor, ok := resp.ParseInt(c.Args[2])
	if !ok || cursor < 0 {
		return resp.Error("ERR Second argument must be numeric")
	}
	e, found, err := c.Edit(c.Args[1], keyspace.Bloom)
	if err != nil {
		return err
	}
	chunk := c.Args[3]
	f, _ := e.Object.(*bloom.Filter)
	switch end := cursor - 1; {
	case !found && cursor != 1:
		return errNotFound
	case !found:
		shape, err := rdb.ReadBloomHeader(chunk)
		if err != nil {
			return resp.Error("ERR received bad data: " + err.Error())
		}
		if err := Admit(c, shape, 0); err != nil {
			return err
		}
		f = bloom.New(shape)
	case end < int64(len(chunk)) || end > int64(f.Bits.Len()):
		return resp.Error("ERR invalid offset - the chunk does not lie within the filter")
	default:
		c.Meter().Charge(meter.Copy(len(chunk)))
		f.Bits.WriteAt(chunk, int(end)-len(chunk))
	}
	store(c, e, f)
	c.Out.OK()
	return nil
}
