package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
)

// Bloom is what a filter's value holds besides its bits. Each piece has the whole Shape, and the bytes of
// the bits from Offset on. Bits that are in no piece are zero.
type Bloom struct {
	bloom.Shape
	Offset int
}

// Redis's options of a filter
const (
	bloomUnrounded  = 1
	bloomWideHashes = 4
	bloomNonScaling = 8
)

// bloomHeader and bloomLayer are Redis's description of a filter. The first chunk of BF.SCANDUMP has their
// fields in this order, little-endian and with no padding.
type bloomHeader struct {
	Items                      int64
	Layers, Options, Expansion uint32
}

type bloomLayer struct {
	Bytes, Bits, Items int64
	Rate, BitsPerItem  float64
	Probes             uint32
	Capacity           int64
	// Log is that of Bits, in a layer that was rounded up to a power of two. Otherwise it is zero.
	Log uint8
}

func describeBloom(s bloom.Shape) (h bloomHeader, layers []bloomLayer) {
	h = bloomHeader{s.Total().Items, uint32(len(s.Layers)), bloomUnrounded | bloomWideHashes, uint32(s.Expansion)}
	if s.Expansion == 0 {
		h.Options, h.Expansion = h.Options|bloomNonScaling, 2 // Redis's default, which it then ignores
	}
	for _, l := range s.Layers {
		layers = append(layers,
			bloomLayer{l.Bytes, 8 * l.Bytes, l.Items, l.Rate, l.BitsPerItem, uint32(l.Probes), l.Capacity, 0})
	}
	return h, layers
}

func (h bloomHeader) shape(layers []bloomLayer) (s bloom.Shape, err error) {
	if h.Options&bloomWideHashes == 0 {
		return s, errors.New("a Bloom filter has the 32-bit hashes of an early release")
	}
	if h.Options&bloomNonScaling == 0 {
		s.Expansion = int64(h.Expansion)
	}
	for _, l := range layers {
		if l.Bits != 8*l.Bytes || (l.Log != 0 && l.Bits != 1<<l.Log) {
			return s, errors.New("a Bloom filter's layer does not have the bits that it claims")
		}
		s.Layers = append(s.Layers, bloom.Layer{Capacity: l.Capacity, Items: l.Items, Rate: l.Rate,
			BitsPerItem: l.BitsPerItem, Probes: int64(l.Probes), Bytes: l.Bytes})
	}
	return s, s.Check()
}

// AppendBloomHeader appends the first chunk that BF.SCANDUMP gives.
func AppendBloomHeader(dst []byte, s bloom.Shape) []byte {
	h, layers := describeBloom(s)
	dst, _ = binary.Append(dst, binary.LittleEndian, h) // neither can fail, since the types have a fixed size
	dst, _ = binary.Append(dst, binary.LittleEndian, layers)
	return dst
}

// ReadBloomHeader reads such a chunk.
func ReadBloomHeader(chunk []byte) (bloom.Shape, error) {
	var h bloomHeader
	n, err := binary.Decode(chunk, binary.LittleEndian, &h)
	if err != nil || int64(len(chunk)-n) != int64(h.Layers)*int64(binary.Size(bloomLayer{})) {
		return bloom.Shape{}, errors.New("it is not the first chunk of a Bloom filter")
	}
	if h.Layers > bloom.MaxLayers {
		return bloom.Shape{}, bloom.ErrTooManyLayers
	}
	layers := make([]bloomLayer, h.Layers)
	_, _ = binary.Decode(chunk[n:], binary.LittleEndian, layers) // its length has been checked
	return h.shape(layers)
}

func (o *output) bloom(v *Value) {
	h, layers := describeBloom(v.Bloom.Shape)
	o.length(bloomModule)
	for _, n := range []int64{h.Items, int64(h.Layers), int64(h.Options), int64(h.Expansion)} {
		o.integerItem(n)
	}
	left := 0 // of the bytes of layers[0]
	for e := range v.Elements {
		for p := e.Data; len(p) > 0; {
			l := &layers[0]
			if left == 0 {
				left = int(l.Bytes)
				o.integerItem(l.Capacity)
				o.doubleItem(l.Rate)
				o.integerItem(int64(l.Probes))
				o.doubleItem(l.BitsPerItem)
				o.integerItem(l.Bits)
				o.integerItem(int64(l.Log))
				o.byte(itemText)
				o.count(left)
			}
			n := min(left, len(p))
			o.raw(p[:n])
			p, left = p[n:], left-n
			if left == 0 {
				o.integerItem(l.Items)
				layers = layers[1:]
			}
		}
	}
}

// bloom reads a filter to its end before it gives a piece, since the shape ends after the bits. It expands
// those only then, so a visitor can refuse the shape before they take any memory.
func (r *items) bloom() {
	small := func(most int64) int64 { return min(r.integer(), most) }
	const most = 1<<32 - 1
	h := bloomHeader{r.integer(), uint32(small(most)), uint32(small(most)), uint32(small(most))}
	if h.Layers > bloom.MaxLayers {
		r.reject("%v", bloom.ErrTooManyLayers)
	}
	var layers []bloomLayer
	var bits []storedText
	room := bloom.MaxBytes
	for n := h.Layers; n > 0 && r.sound(); n-- {
		l := bloomLayer{Capacity: r.integer(), Rate: r.double(), Probes: uint32(small(most)), BitsPerItem: r.double(),
			Bits: r.integer(), Log: uint8(small(64))}
		text := r.textItem(room, bloom.ErrTooLarge)
		room -= text.size
		l.Bytes, l.Items = int64(text.size), r.integer()
		layers, bits = append(layers, l), append(bits, text)
	}
	if !r.next(itemEnd) {
		return
	}
	shape, err := h.shape(layers)
	if err != nil {
		r.reject("%v", err)
	}
	r.emitBits(shape, bits)
}

// emitBits gives the layers' bits in pieces. After the first, it leaves out those with no bit set.
func (r *items) emitBits(shape bloom.Shape, layers []storedText) {
	var run []byte
	at, total := 0, int(shape.Total().Bytes)
	gather := func(p []byte) {
		for len(p) > 0 && r.sound() {
			n := min(len(p), pieceBytes-len(run))
			run, p = append(run, p[:n]...), p[n:]
			if len(run) < min(pieceBytes, total-at) {
				continue
			}
			if at == 0 || bytes.Count(run, []byte{0}) < len(run) {
				r.piece.Bloom = Bloom{shape, at}
				r.emitBytes(keyspace.Bloom, run)
			}
			at, run = at+len(run), run[:0]
		}
	}
	for _, text := range layers {
		r.eachRun(text, gather)
	}
}

func (o *output) bloomPiece(v *Value) {
	o.length(bloomPieceModule)
	o.byte(itemText)
	o.text(AppendBloomHeader(nil, v.Bloom.Shape))
	o.integerItem(int64(v.Bloom.Offset))
	o.bytesItem(v)
}

func (r *items) bloomPiece() {
	errLong := errors.New("a piece of a Bloom filter is too long")
	header, offset := r.expanded(r.textItem(pieceBytes, errLong)), r.integer()
	run := r.expanded(r.textItem(pieceBytes, errLong))
	if !r.next(itemEnd) {
		return
	}
	shape, err := ReadBloomHeader(header)
	if err != nil || offset > shape.Total().Bytes-int64(len(run)) {
		r.reject("a piece of a Bloom filter does not fit its shape")
	}
	r.piece.Bloom = Bloom{shape, int(offset)}
	r.emitBytes(keyspace.Bloom, run)
}
