package document

import (
	"sync/atomic"

	"github.com/mayfly/mayfly/keyspace"
)

// owners numbers the documents, from one.
var owners atomic.Uint64

// object is a document with more than maxText bytes of text. A shorter one is its entry's Packed.
type object struct {
	root Value
	// owner marks the parts that this document may change in place. Clone gives both documents new
	// numbers, after which each copies what it touches. It is atomic because to its callers Clone is a read.
	owner atomic.Uint64
}

func newObject(root Value) *object {
	o := &object{root: root}
	o.owner.Store(owners.Add(1))
	return o
}

func (o *object) Size() int64 { return o.root.Size() }

func (o *object) Clone() keyspace.Object {
	o.owner.Store(owners.Add(1))
	return newObject(o.root)
}

// Encode writes the text.
func (o *object) Encode(e *keyspace.Encoder) { e.Bytes(o.root.Append(make([]byte, 0, o.root.Len()))) }

// Decode reads what a large document's Encode wrote.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	text := d.Bytes()
	if d.Err() != nil {
		return nil, d.Err()
	}
	root, err := Parse(nil, text)
	if err != nil {
		return nil, err
	}
	return newObject(root.Value), nil
}

// Root returns an entry's document, or the zero Value if it has none.
func Root(e keyspace.Entry) Value {
	if e.Object != nil {
		return e.Object.(*object).root
	}
	return Value{text: e.Packed}
}

// WithRoot returns the entry with another document.
func WithRoot(e keyspace.Entry, root Parsed) keyspace.Entry {
	e.Type, e.Packed, e.Object = keyspace.JSON, root.text, nil
	if root.Len() > maxText {
		e.Packed, e.Object = nil, newObject(root.Value)
	}
	return e
}
