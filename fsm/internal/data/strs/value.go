package strs

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/blob"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// A string has two forms. One that was stored whole is the entry's Packed
// bytes, which an edit has to copy. The first edit that leaves it longer than
// maxPackedEdit turns it into a blob, where an edit costs only its own size.
// The functions here take either form, and the zero entry as the empty string.

// maxPackedEdit decides a value's form, so it is part of the log's meaning.
const maxPackedEdit = 4 << 10

// Redis's limits for its int and embstr encodings.
const (
	maxIntegerLen  = 20
	maxEmbeddedLen = 44
)

var valueType = &engine.ValueType{
	Type:   keyspace.String,
	Decode: func(d *keyspace.Decoder) (keyspace.Object, error) { return blob.Decode(d) },
	Encoding: func(e keyspace.Entry) string {
		if _, ok := integer(e); ok {
			return "int"
		}
		if Len(e) <= maxEmbeddedLen {
			return "embstr"
		}
		return "raw"
	},
}

// Len returns the string's length.
func Len(e keyspace.Entry) int {
	if e.Object != nil {
		return e.Object.(*blob.Blob).Len()
	}
	return len(e.Packed)
}

// Chunks passes fn the bytes from one offset up to another, clipped to the
// string, in read-only pieces until it returns false. No result may depend on
// where the pieces end.
//
// It charges by stretches that double in length, so that the charge follows
// where fn stops and not where the pieces end.
func Chunks(e keyspace.Entry, from, to int, fn func([]byte) bool) {
	const firstStretch, longestStretch = 1 << 10, 1 << 20
	from, to = max(from, 0), min(to, Len(e))
	more := true
	for stretch := firstStretch; more && from < to; stretch = min(2*stretch, longestStretch) {
		end := min(from+stretch, to)
		e.Meter.Charge(meter.Visit + meter.Read(end-from))
		if e.Object == nil {
			more = fn(e.Packed[from:end:end])
		} else {
			e.Object.(*blob.Blob).Chunks(from, end, func(p []byte) bool {
				more = fn(p)
				return more
			})
		}
		from = end
	}
}

// AppendRange appends to dst the bytes that Chunks would visit.
func AppendRange(dst []byte, e keyspace.Entry, from, to int) []byte {
	Chunks(e, from, to, func(p []byte) bool {
		dst = append(dst, p...)
		return true
	})
	return dst
}

// Bytes returns the whole string, read-only. A blob is copied, so check Len first.
func Bytes(e keyspace.Entry) []byte {
	if e.Object != nil {
		e.Meter.Charge(meter.Copy(Len(e)))
		return AppendRange(make([]byte, 0, Len(e)), e, 0, Len(e))
	}
	return e.Packed
}

// WriteAt copies p to an offset that is not negative, padding with zeros. The
// entry comes from Call.Edit, and the caller stores it. If the string would
// pass 512 MiB, nothing changes and the error is the reply.
func WriteAt(e *keyspace.Entry, p []byte, offset int) error {
	if offset > blob.MaxLen-len(p) {
		return resp.Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	if len(p) == 0 {
		return nil
	}
	// Padding takes no memory until it is written to, but it is paid for here, once.
	e.Meter.Charge(meter.Allocation + meter.Copy(max(len(p), offset+len(p)-Len(*e))+len(e.Packed)))
	if e.Object != nil {
		e.Meter.Commit()
	} else {
		if length := max(len(e.Packed), offset+len(p)); length <= maxPackedEdit {
			edited := make([]byte, length)
			copy(edited, e.Packed)
			copy(edited[offset:], p)
			e.Packed = edited
			return nil
		}
		e.Object, e.Packed = blob.From(e.Packed), nil
	}
	e.Object.(*blob.Blob).WriteAt(p, offset)
	return nil
}

func integer(e keyspace.Entry) (int64, bool) {
	if Len(e) > maxIntegerLen {
		return 0, false
	}
	return resp.ParseInt(Bytes(e))
}

func equal(e keyspace.Entry, other []byte) bool {
	if Len(e) != len(other) {
		return false
	}
	same := true
	Chunks(e, 0, len(other), func(p []byte) bool {
		other, same = bytes.CutPrefix(other, p)
		return same
	})
	return same
}

func replyRange(out *resp.Writer, e keyspace.Entry, from, to int) {
	e.Meter = nil // the writer charges, also where it drops the reply and reads nothing
	if to-from <= resp.ChunkBytes {
		out.BulkFrom(to-from, func(dst []byte) []byte { return AppendRange(dst, e, from, to) })
	} else {
		out.BulkPieces(to-from, func(yield func([]byte) bool) { Chunks(e, from, to, yield) })
	}
}

// reply writes the string, or null if there is none.
func reply(out *resp.Writer, e keyspace.Entry) {
	switch {
	case e.Type != keyspace.String:
		out.Null()
	case e.Object == nil:
		out.Bulk(e.Packed)
	default:
		replyRange(out, e, 0, Len(e))
	}
}
