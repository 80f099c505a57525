package rdb

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
)

// Redis stores JSON documents and Bloom filters as the values of modules: an ID, which is the type's name
// and the version of its encoding, and then items that each say what they are.

const (
	itemEnd = iota
	itemSigned
	itemUnsigned
	itemFloat
	itemDouble
	itemText
)

const (
	nameAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	encodingBits = 10
)

var (
	// jsonModule is one item, the text.
	jsonModule  = moduleID(keyspace.JSON.String(), 3)
	bloomModule = moduleID(keyspace.Bloom.String(), 4)
	// bloomPieceModule is Mayfly's own, for a part of a filter on its way into a cluster.
	bloomPieceModule = moduleID("mayfly-bf", 1)
)

func moduleID(name string, encoding uint64) (id uint64) {
	for _, c := range name {
		id = id<<6 | uint64(strings.IndexRune(nameAlphabet, c))
	}
	return id<<encodingBits | encoding
}

// moduleName unpacks the nine characters in the ID of a module's type.
func moduleName(id uint64) []byte {
	name := make([]byte, 9)
	for i := range name {
		name[i] = nameAlphabet[id>>(58-6*i)&63]
	}
	return name
}

// moduleValue reads a module's value to its end, even if it rejects it.
func (d *decoder) moduleValue() {
	d.piece.Stream, d.piece.Bloom, d.pieces = Stream{}, Bloom{}, 0
	r := &items{decoder: d}
	switch id := d.length(); {
	case id == jsonModule:
		r.document()
	case id == bloomModule:
		r.bloom()
	case id == bloomPieceModule && d.source == nil:
		r.bloomPiece()
	case id>>encodingBits == jsonModule>>encodingBits || id>>encodingBits == bloomModule>>encodingBits:
		d.reject("it has the type %s in encoding %d, which Mayfly does not read", moduleName(id), id%(1<<encodingBits))
	default:
		d.reject(noModules, moduleName(id))
	}
	r.skipRest()
}

const noModules = "it has the module type %s, and Mayfly has no modules"

// items reads those of one value. After a rejection its methods return zeros.
type items struct {
	*decoder
	ended bool
}

func (r *items) sound() bool { return r.ok() && r.rejection == "" }

// next reports whether the next item is of the kind. If not, it has passed over it.
func (r *items) next(kind uint64) bool {
	if !r.sound() {
		return false
	}
	found := r.length()
	r.ended = found == itemEnd
	if found != kind {
		r.skip(found)
		r.reject("its items are not those of its type")
	}
	return r.sound()
}

func (r *items) skip(kind uint64) {
	switch kind {
	case itemEnd:
		r.ended = true
	case itemSigned, itemUnsigned:
		r.length()
	case itemFloat:
		r.fixed(4)
	case itemDouble:
		r.fixed(8)
	case itemText:
		r.storedString(0)
	default:
		r.fail("a module's value has an item of the unknown kind %d", kind)
	}
}

func (r *items) skipRest() {
	for r.ok() && !r.ended {
		r.skip(r.length())
	}
}

// integer returns an unsigned item, or the largest int64 if it is more.
func (r *items) integer() int64 {
	if !r.next(itemUnsigned) {
		return 0
	}
	return int64(min(r.length(), math.MaxInt64))
}

func (r *items) double() float64 {
	if !r.next(itemDouble) {
		return 0
	}
	return math.Float64frombits(r.uint64())
}

// storedText is a string as the input has it. Its size is known before it takes that much memory.
type storedText struct {
	data       []byte
	size       int
	compressed bool
}

// storedString reads a string without expanding it. Of one whose size is past the limit it keeps no data.
func (r *items) storedString(limit int) (t storedText) {
	var stored int
	switch first := r.byte(); first {
	case 0xc0, 0xc1, 0xc2:
		digits := strconv.AppendInt(nil, signed(r.fixed(1<<(first&3))), 10)
		return storedText{data: digits, size: len(digits)}
	case 0xc3:
		stored = r.stringLength(r.length())
		t.size, t.compressed = r.stringLength(r.length()), true
	default:
		stored = r.stringLength(r.lengthFrom(first))
		t.size = stored
	}
	r.runs(stored, func(p []byte) {
		switch {
		case t.size > limit:
		case r.source == nil && t.data == nil:
			t.data = p // a payload stays where it is
		default:
			t.data = append(t.data, p...)
		}
	})
	return t
}

// textItem reads a text item. If its size is past the limit, it gives the error as the cause.
func (r *items) textItem(limit int, tooLarge error) storedText {
	if !r.next(itemText) {
		return storedText{}
	}
	t := r.storedString(limit)
	if t.size > limit {
		r.reject("%v", tooLarge)
	}
	return t
}

// eachRun passes fn a text's bytes, never more than its size, while the value is sound.
func (r *items) eachRun(t storedText, fn func([]byte)) {
	if !r.sound() {
		return
	}
	if !t.compressed {
		fn(t.data)
		return
	}
	in := input{window: t.data, meter: r.meter}
	in.expand(len(t.data), t.size, func(p []byte) {
		if in.ok() {
			fn(p)
		}
		if !r.sound() {
			in.stop(errors.New("the rest is not wanted"))
		}
	})
	if fault, faulty := errors.AsType[*FormatError](in.err); faulty {
		r.reject("%s", fault.Cause)
	}
}

// expanded returns all of a text's bytes.
func (r *items) expanded(t storedText) (text []byte) {
	if !t.compressed {
		return t.data
	}
	r.eachRun(t, func(p []byte) { text = append(text, p...) })
	return text
}

// document gives the whole text as one piece, since no part of it is a document.
func (r *items) document() {
	text := r.expanded(r.textItem(document.MaxBytes, document.ErrTooLarge))
	// A file is checked before any of it is loaded. Whoever restores a payload parses it anyway.
	if r.next(itemEnd) && r.source != nil {
		if err := document.Check(text); err != nil {
			r.reject("%v", err)
		}
	}
	r.emitBytes(keyspace.JSON, text)
}

func (d *decoder) emitBytes(t keyspace.Type, p []byte) {
	d.piece.Type, d.piece.Len = t, len(p)
	d.elements = append(d.elements, Element{Data: p})
	d.emit()
}

func (o *output) integerItem(n int64) {
	o.byte(itemUnsigned)
	o.length(uint64(n))
}

func (o *output) doubleItem(f float64) {
	o.byte(itemDouble)
	o.uint64(math.Float64bits(f))
}

// bytesItem writes a value's elements as one item.
func (o *output) bytesItem(v *Value) {
	o.byte(itemText)
	o.count(v.Len)
	for e := range v.Elements {
		o.raw(e.Data)
	}
}

func (o *output) moduleValue(v *Value) {
	switch {
	case v.Type == keyspace.JSON:
		o.length(jsonModule)
		o.bytesItem(v)
	case int64(v.Len) == v.Bloom.Total().Bytes:
		o.bloom(v)
	default:
		o.bloomPiece(v)
	}
	o.byte(itemEnd)
}
