package keyspace

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

const codecBuffer = 64 << 10

// Encoder writes the varints and length-prefixed strings of which snapshots are made. It is
// buffered. After the first error it writes nothing more, and Flush returns that error.
type Encoder struct {
	w       *bufio.Writer
	err     error
	scratch [binary.MaxVarintLen64]byte
}

// NewEncoder returns an Encoder that writes to w.
func NewEncoder(w io.Writer) *Encoder { return &Encoder{w: bufio.NewWriterSize(w, codecBuffer)} }

// Uint writes an unsigned varint.
func (e *Encoder) Uint(v uint64) { e.raw(binary.AppendUvarint(e.scratch[:0], v)) }

// Int writes a zigzag varint.
func (e *Encoder) Int(v int64) { e.raw(binary.AppendVarint(e.scratch[:0], v)) }

// Float writes the eight bytes of v, little-endian.
func (e *Encoder) Float(v float64) {
	e.raw(binary.LittleEndian.AppendUint64(e.scratch[:0], math.Float64bits(v)))
}

// Bytes writes the length of p, then p.
func (e *Encoder) Bytes(p []byte) {
	e.Uint(uint64(len(p)))
	e.raw(p)
}

// String writes s as Bytes would.
func (e *Encoder) String(s string) {
	e.Uint(uint64(len(s)))
	_, e.err = e.w.WriteString(s)
}

func (e *Encoder) raw(p []byte) { _, e.err = e.w.Write(p) }

// Err returns the first error that the underlying writer gave.
func (e *Encoder) Err() error { return e.err }

// Flush writes out what is buffered and returns the first error met.
func (e *Encoder) Flush() error {
	e.err = e.w.Flush()
	return e.err
}

// Decoder reads what an Encoder wrote. After the first error every method returns a zero value,
// so a caller may read a whole record and check Err once. A loop whose count came from the input
// must check Err each time round. A Decoder reads ahead of what it has returned.
type Decoder struct {
	r   *bufio.Reader
	err error
}

// NewDecoder returns a Decoder that reads from r.
func NewDecoder(r io.Reader) *Decoder { return &Decoder{r: bufio.NewReaderSize(r, codecBuffer)} }

// Err returns the first error met. Input that ends early gives io.ErrUnexpectedEOF.
func (d *Decoder) Err() error { return d.err }

// Fail records err, unless it is nil or there is an earlier error.
func (d *Decoder) Fail(err error) {
	if err == nil || d.err != nil {
		return
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	d.err = err
}

// Uint reads an unsigned varint.
func (d *Decoder) Uint() uint64 {
	if d.err != nil {
		return 0
	}
	v, err := binary.ReadUvarint(d.r)
	if err != nil {
		d.Fail(err)
		return 0
	}
	return v
}

// Int reads a zigzag varint.
func (d *Decoder) Int() int64 {
	v := d.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Float reads a float.
func (d *Decoder) Float() float64 {
	p := d.appendRaw(nil, 8)
	if d.err != nil {
		return 0
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(p))
}

// Bytes reads a string of bytes into a fresh slice, which is nil only after an error.
func (d *Decoder) Bytes() []byte { return d.appendBytes([]byte{}) }

// String reads a string.
func (d *Decoder) String() string { return string(d.Bytes()) }

func (d *Decoder) appendBytes(dst []byte) []byte {
	n := d.Uint()
	if n > math.MaxInt32 {
		d.Fail(fmt.Errorf("string of %d bytes is too long", n))
	}
	return d.appendRaw(dst, int(n))
}

// appendRaw grows dst only in proportion to what has arrived, so a false length costs little.
func (d *Decoder) appendRaw(dst []byte, n int) []byte {
	for n > 0 && d.err == nil {
		have := len(dst)
		step := min(n, max(codecBuffer, 3*have))
		if cap(dst) < have+step {
			dst = append(make([]byte, 0, have+step), dst...)
		}
		dst = dst[:have+step]
		_, err := io.ReadFull(d.r, dst[have:])
		d.Fail(err)
		n -= step
	}
	if d.err != nil {
		return nil
	}
	return dst
}
