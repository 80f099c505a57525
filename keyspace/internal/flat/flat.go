// Package flat reads and writes the length-prefixed strings of which packed hashes and sets are made.
package flat

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// MaxBytes bounds a packed value whatever the settings allow, since each write to one copies it.
const MaxBytes = 128 << 10

// Append adds a string: its length as an unsigned varint, then its bytes.
func Append(dst, s []byte) []byte { return append(binary.AppendUvarint(dst, uint64(len(s))), s...) }

// Price is that of passing over n strings that take up so many bytes, and of comparing or moving them.
func Price(n, bytes int) meter.Work { return meter.Work(n)*meter.Step + meter.Read(bytes)/4 }

// Next splits off the first string.
func Next(p []byte) (s, rest []byte) {
	n, width := uint64(p[0]), 1
	if n >= 0x80 {
		n, width = binary.Uvarint(p)
	}
	p = p[width:]
	return p[:n:n], p[n:]
}
