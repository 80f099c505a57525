package vm

import (
	"runtime"
	"strings"
)

// pieceBytes is the most that is copied at once. A copy cannot be interrupted,
// and a collector that waits for a long one holds up the whole process, Raft's
// heartbeats included.
const pieceBytes = 256 << 10

// Buffer builds a string, charging as it grows.
type Buffer struct {
	VM   *VM
	text strings.Builder
}

// Reserve charges for n more bytes, which Fill then appends.
func (b *Buffer) Reserve(n int) {
	if n > maxString-b.Len() {
		b.VM.outOfMemory()
	}
	b.VM.Alloc(n)
	b.VM.Pin(n)
	b.VM.Charge(pieceAdded, 1)
	if n > b.text.Cap()-b.text.Len() {
		old := b.text.String()
		b.text.Reset()
		b.text.Grow(len(old) + max(n, len(old), 8))
		b.Fill(old)
	}
}

// Fill appends bytes that have been reserved.
func (b *Buffer) Fill(s string) {
	if b.Len()+len(s) < pieceBytes {
		b.text.WriteString(s)
		return
	}
	for len(s) > 0 {
		n := min(len(s), pieceBytes-b.Len()%pieceBytes)
		b.text.WriteString(s[:n])
		s = s[n:]
		if b.Len()%pieceBytes == 0 {
			runtime.Gosched()
		}
	}
}

// Add appends a string.
func (b *Buffer) Add(s string) {
	// Most pieces are short and fit. This is Reserve and Fill for those, with no calls.
	if m, n := b.VM, len(s); n < 64 && n <= b.text.Cap()-b.Len() && n <= m.BytesLeft() && b.Len() < maxString-n {
		m.memory.counted += n
		m.memory.pinned += n
		m.Spend(int(m.prices.work[pieceAdded].units) + m.prices.work[byteAllocated].of(n))
		b.text.WriteString(s)
		return
	}
	b.Reserve(len(s))
	b.Fill(s)
}

// AddBytes appends a few bytes.
func (b *Buffer) AddBytes(bytes ...byte) {
	b.Reserve(len(bytes))
	b.text.Write(bytes)
}

// Len is the length so far.
func (b *Buffer) Len() int { return b.text.Len() }

// Value returns the string.
func (b *Buffer) Value() Value {
	b.VM.Charge(newString, 1)
	return String(b.String())
}

func (b *Buffer) String() string { return b.text.String() }
