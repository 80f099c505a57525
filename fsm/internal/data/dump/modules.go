package dump

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/blooms"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file has the types that are modules in Redis.

func exportDocument(v *rdb.Value, e keyspace.Entry) {
	root := document.Root(e)
	v.Len, v.Elements = root.Len(), func(yield func(rdb.Element) bool) {
		text := e.Packed
		if e.Object != nil {
			e.Meter.Charge(root.AppendPrice())
			text = root.Append(make([]byte, 0, root.Len()))
		}
		yield(rdb.Element{Data: text})
	}
}

func exportFilter(v *rdb.Value, f *bloom.Filter) {
	v.Bloom.Shape = f.Shape
	v.Len, v.Elements = f.Bits.Len(), func(yield func(rdb.Element) bool) {
		f.Bits.Chunks(0, v.Len, func(p []byte) bool { return yield(rdb.Element{Data: p}) })
	}
}

// restoreDocument fills an entry that has no value. A document comes in one piece of one element.
func restoreDocument(c *engine.Call, e *keyspace.Entry, piece *rdb.Value) error {
	if e.Object != nil || e.Packed != nil {
		return errFormat
	}
	for text := range piece.Elements {
		root, err := document.Parse(c.Meter(), text.Data)
		if err != nil {
			return errFormat + resp.Error(": "+err.Error())
		}
		*e = document.WithRoot(*e, root)
		e.Packed = bytes.Clone(e.Packed)
	}
	return nil
}

func extendFilter(c *engine.Call, e *keyspace.Entry, piece *rdb.Value) error {
	shape := piece.Bloom.Shape
	c.Meter().Charge(meter.Allocation*meter.Work(len(shape.Layers)) + meter.Work(piece.Len))
	if e.Object == nil {
		if err := blooms.Admit(c, shape, 0); err != nil {
			return err
		}
		e.Object = bloom.New(shape)
	}
	// The filter may have been given items, and so layers, since its first piece.
	f := e.Object.(*bloom.Filter)
	sameSize := func(a, b bloom.Layer) bool { return a.Bytes == b.Bytes && a.Probes == b.Probes }
	if !slices.EqualFunc(f.Layers[:min(len(f.Layers), len(shape.Layers))], shape.Layers, sameSize) {
		return errFormat
	}
	for run := range piece.Elements {
		f.Bits.WriteAt(run.Data, piece.Bloom.Offset)
	}
	return nil
}
