package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/mayfly/mayfly/keyspace"
)

const writeBufferBytes = 64 << 10

// output writes values in the plainest encodings, which every version reads and
// none of which needs a whole value in memory. Redis picks its own as it loads.
type output struct {
	// sink is nil when everything stays in buf.
	sink io.Writer
	buf  []byte
	sum  uint64
	err  error
}

func (o *output) flush() {
	if o.err == nil {
		o.sum = checksum(o.sum, o.buf)
		_, o.err = o.sink.Write(o.buf)
	}
	o.buf = o.buf[:0]
}

func (o *output) raw(p []byte) {
	for o.sink != nil && len(o.buf)+len(p) > writeBufferBytes {
		n := max(writeBufferBytes-len(o.buf), 0)
		o.buf, p = append(o.buf, p[:n]...), p[n:]
		o.flush()
	}
	o.buf = append(o.buf, p...)
}

func (o *output) byte(b byte) { o.buf = append(o.buf, b) }

func (o *output) uint64(n uint64) { o.buf = binary.LittleEndian.AppendUint64(o.buf, n) }

func (o *output) length(n uint64) {
	switch {
	case n < 1<<6:
		o.byte(byte(n))
	case n < 1<<14:
		o.buf = binary.BigEndian.AppendUint16(o.buf, 0x4000|uint16(n))
	case n <= math.MaxUint32:
		o.buf = binary.BigEndian.AppendUint32(append(o.buf, 0x80), uint32(n))
	default:
		o.buf = binary.BigEndian.AppendUint64(append(o.buf, 0x81), n)
	}
}

func (o *output) count(n int) { o.length(uint64(n)) }

func (o *output) text(p []byte) {
	o.count(len(p))
	o.raw(p)
}

func kindOf(v *Value, version int) byte {
	switch {
	case v.Type == keyspace.JSON || v.Type == keyspace.Bloom:
		return typeModule
	case v.FieldDeadline != 0:
		return typeHashTTL
	case v.Type == keyspace.Stream && version >= activeTimeVersion:
		return typeStreamActive
	case v.Type == keyspace.Stream && version >= streamCounterVersion:
		return typeStreamCounters
	}
	return [...]byte{keyspace.String: typeString, keyspace.List: typeList, keyspace.Set: typeSet,
		keyspace.ZSet: typeZSet, keyspace.Hash: typeHash, keyspace.Stream: typeStream}[v.Type]
}

func (o *output) value(kind byte, v *Value) {
	if v.Type == keyspace.Stream {
		o.stream(kind, v)
		return
	}
	if kind == typeModule {
		o.moduleValue(v)
		return
	}
	if kind == typeHashTTL {
		o.uint64(uint64(v.FieldDeadline))
	}
	o.count(v.Len)
	for e := range v.Elements {
		switch kind {
		case typeString:
			o.raw(e.Data)
		case typeList, typeSet:
			o.text(e.Data)
		case typeZSet:
			o.text(e.Data)
			o.uint64(math.Float64bits(e.Score))
		case typeHashTTL:
			o.length(uint64(max(e.Deadline-v.FieldDeadline+1, 0)))
			fallthrough
		case typeHash:
			o.text(e.Data)
			o.text(e.Value)
		}
	}
}

func (o *output) function(code []byte) {
	o.byte(opFunction)
	o.text(code)
}

// seal ends the payload that began at start.
func (o *output) seal(start, version int) []byte {
	o.buf = binary.LittleEndian.AppendUint16(o.buf, uint16(version))
	o.uint64(checksum(0, o.buf[start:]))
	return o.buf
}

// AppendPayload appends what DUMP gives for the value, in its lowest Version.
func AppendPayload(dst []byte, v *Value) []byte {
	o, version := output{buf: dst}, v.Version()
	kind := kindOf(v, version)
	o.byte(kind)
	o.value(kind, v)
	if !v.Stream.Extras.empty() {
		o.raw(append([]byte(auxExtras), v.Stream.Extras.encode()...))
	}
	return o.seal(len(dst), version)
}

// AppendFunctions appends what FUNCTION DUMP gives for the libraries' sources.
func AppendFunctions(dst []byte, codes [][]byte) []byte {
	o := output{buf: dst}
	for _, code := range codes {
		o.function(code)
	}
	return o.seal(len(dst), FunctionVersion)
}

// Writer writes a file. Its methods refuse what the version cannot hold.
type Writer struct {
	out         output
	version, db int
}

// NewWriter starts a file of a version from OldestVersion to NewestVersion.
func NewWriter(w io.Writer, version int) *Writer {
	return &Writer{out: output{sink: w, buf: fmt.Appendf(nil, "REDIS%04d", version)}, version: version, db: -1}
}

func (w *Writer) aux(name string, content []byte) {
	w.out.byte(opAux)
	w.out.text([]byte(name))
	w.out.text(content)
}

func (w *Writer) use(db int) {
	if db != w.db {
		w.db = db
		w.out.byte(opSelect)
		w.out.count(db)
	}
}

// Function writes the source of a library.
func (w *Writer) Function(code []byte) error {
	if w.version < FunctionVersion {
		return fmt.Errorf("RDB version %d cannot hold functions: they need %d", w.version, FunctionVersion)
	}
	w.out.function(code)
	return w.out.err
}

// Feed writes the arguments of an EXPIRE.FEED ADD.
func (w *Writer) Feed(db int, args [][]byte) error {
	var p packer
	p.reset()
	for _, arg := range args {
		p.text(arg)
	}
	w.use(db)
	w.aux(auxFeed, p.finish())
	return w.out.err
}

// Key writes a key and its whole value.
func (w *Writer) Key(key *Key, v *Value) error {
	if v.FieldDeadline != 0 && w.version < fieldDeadlineVersion {
		return fmt.Errorf("RDB version %d cannot hold the field TTLs of key %.80q in database %d: they need %d",
			w.version, key.Name, key.DB, fieldDeadlineVersion)
	}
	w.use(key.DB)
	if key.Channel != nil {
		w.aux(auxChannel, key.Channel)
	}
	if v.Type == keyspace.Stream && w.version < v.Version() {
		w.aux(auxCounters, counters(&v.Stream))
	}
	if !v.Stream.Extras.empty() {
		w.aux(auxExtras, v.Stream.Extras.encode())
	}
	if key.Deadline != 0 {
		w.out.byte(opDeadlineMs)
		w.out.uint64(uint64(key.Deadline))
	}
	kind := kindOf(v, w.version)
	w.out.byte(kind)
	w.out.text(key.Name)
	w.out.value(kind, v)
	return w.out.err
}

// Close ends the file. It does not close what it writes to.
func (w *Writer) Close() error {
	w.out.byte(opEnd)
	w.out.flush()
	w.out.uint64(w.out.sum)
	w.out.flush()
	return w.out.err
}
