package rdb

import (
	"math"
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
		r.stringRuns(func([]byte) {})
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

// appendText appends a text item, unless dst would pass the limit, for which it gives the error as the cause.
func (r *items) appendText(dst []byte, limit int, tooLarge error) []byte {
	if !r.next(itemText) {
		return dst
	}
	fits := true
	r.stringRuns(func(p []byte) {
		fits = fits && len(dst)+len(p) <= limit
		if fits {
			dst = append(dst, p...)
		}
	})
	if !fits {
		r.reject("%v", tooLarge)
	}
	return dst
}

// document gives the whole text as one piece, since no part of it is a document.
func (r *items) document() {
	text := r.appendText(nil, document.MaxBytes, document.ErrTooLarge)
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
