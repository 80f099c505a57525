package vm

import (
	"hash/maphash"
	"math"
	"unsafe"
)

// Value is a Lua value. The zero Value is nil.
//
// It is two words, so that a number or a string needs no allocation of its own. This
// file is the only one that knows the layout:
//
//	        pointer      bits
//	number  &numberMark  the double
//	string  its bytes    length (32), hash or 0 (28), tag (4)
//	others  the object   tag
//
// Only nil and false have no pointer.
type Value struct {
	_       [0]func() // == would compare strings by address
	pointer unsafe.Pointer
	bits    uint64
}

const (
	nilTag = iota
	boolTag
	stringTag
	tableTag
	functionTag
	nullTag
	cellTag
	foreignFunctionTag
	brokenTag
	coroutineTag

	tagMask  = 1<<4 - 1
	hashMask = 1<<32 - 1 - tagMask
	// maxString is the length of the longest string.
	maxString = 1<<31 - 1
)

// numberMark and otherMark lend their addresses to values that have no object.
var numberMark, otherMark byte

// The values that there is one of.
var (
	Nil   = Value{}
	False = Value{bits: boolTag}
	True  = Value{pointer: unsafe.Pointer(&otherMark), bits: boolTag}
	// Null is cjson.null, the only userdata.
	Null = Value{pointer: unsafe.Pointer(&otherMark), bits: nullTag}
)

// Type is what Lua's type function tells.
type Type uint8

// The types.
const (
	NilType Type = iota
	BoolType
	NumberType
	StringType
	TableType
	FunctionType
	UserdataType
	ThreadType
	brokenType
)

var (
	typeNames = [...]string{"nil", "boolean", "number", "string", "table", "function", "userdata", "thread"}
	tagTypes  = [tagMask + 1]Type{
		boolTag: BoolType, stringTag: StringType, tableTag: TableType, functionTag: FunctionType,
		nullTag: UserdataType, foreignFunctionTag: FunctionType, brokenTag: brokenType, coroutineTag: ThreadType,
	}
)

// Type returns the value's type.
func (v Value) Type() Type {
	if v.isNumber() {
		return NumberType
	}
	return tagTypes[v.bits&tagMask]
}

// TypeName returns the name of the value's type.
func (v Value) TypeName() string { return typeNames[v.Type()] }

// Bool returns true or false.
func Bool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Number returns a number.
func Number(f float64) Value {
	return Value{pointer: unsafe.Pointer(&numberMark), bits: math.Float64bits(f)}
}

// Int returns a whole number.
func Int(n int) Value { return Number(float64(n)) }

// String returns a string, and charges nothing. One that a run has built goes through NewString.
func String(s string) Value {
	if s == "" {
		return Value{pointer: unsafe.Pointer(&otherMark), bits: stringTag}
	}
	return Value{pointer: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s))<<32 | stringTag}
}

// Value returns the table as a value.
func (t *Table) Value() Value { return Value{pointer: unsafe.Pointer(t), bits: tableTag} }

// Value returns the function as a value.
func (f *Function) Value() Value { return Value{pointer: unsafe.Pointer(f), bits: functionTag} }

// Value returns the coroutine as a value.
func (co *Coroutine) Value() Value { return Value{pointer: unsafe.Pointer(co), bits: coroutineTag} }

func (c *cell) value() Value { return Value{pointer: unsafe.Pointer(c), bits: cellTag} }

// IsNil reports whether the value is nil.
func (v Value) IsNil() bool { return v.pointer == nil && v.bits == nilTag }

// IsTrue reports whether the value is neither nil nor false.
func (v Value) IsTrue() bool { return v.pointer != nil }

// IsText reports whether the value is a string or a number.
func (v Value) IsText() bool { return v.isNumber() || v.bits&tagMask == stringTag }

func (v Value) isNumber() bool      { return v.pointer == unsafe.Pointer(&numberMark) }
func (v Value) has(tag uint64) bool { return v.bits&tagMask == tag && !v.isNumber() }

// These are for a value whose type is known.
func (v Value) number() float64 { return math.Float64frombits(v.bits) }
func (v Value) text() string    { return unsafe.String((*byte)(v.pointer), v.bits>>32) }
func (v Value) cell() *cell     { return (*cell)(v.pointer) }

// AsNumber returns the value if it is a number.
func (v Value) AsNumber() (float64, bool) {
	if v.isNumber() {
		return v.number(), true
	}
	return 0, false
}

// AsString returns the value if it is a string.
func (v Value) AsString() (string, bool) {
	if v.has(stringTag) {
		return v.text(), true
	}
	return "", false
}

// AsTable returns the value if it is a table, or else nil.
func (v Value) AsTable() *Table {
	if v.has(tableTag) {
		return (*Table)(v.pointer)
	}
	return nil
}

// AsFunction returns the value if it is a function of this package's, or else nil.
func (v Value) AsFunction() *Function {
	if v.has(functionTag) {
		return (*Function)(v.pointer)
	}
	return nil
}

// AsCoroutine returns the value if it is a coroutine, or else nil.
func (v Value) AsCoroutine() *Coroutine {
	if v.has(coroutineTag) {
		return (*Coroutine)(v.pointer)
	}
	return nil
}

// length is that of a string, and 0 for any other value.
func (v Value) length() int {
	if v.isNumber() {
		return 0
	}
	return int(v.bits >> 32)
}

// Equals is rawequal, and charges nothing.
func (v Value) Equals(other Value) bool {
	switch {
	case v.isNumber() || other.isNumber():
		return v.pointer == other.pointer && v.number() == other.number()
	case (v.bits^other.bits)&^hashMask != 0:
		return false
	}
	return v.pointer == other.pointer || (v.bits&tagMask == stringTag && v.text() == other.text())
}

// identity tells objects apart.
type identity struct {
	pointer unsafe.Pointer
	length  int
}

func (v Value) identity() identity { return identity{v.pointer, v.length()} }

// The seeds differ from process to process, so that no script can choose keys that
// collide. Neither the order of a table nor any charge depends on them.
var (
	stringSeed = maphash.MakeSeed()
	wordSeed   = maphash.String(stringSeed, "")
)

// asKey returns the value in the form that tables keep, where a string has its hash.
func (v Value) asKey() Value {
	if v.bits&(hashMask|tagMask) == stringTag && !v.isNumber() {
		return v.hashed()
	}
	return v
}

func (v Value) hashed() Value {
	v.bits |= maphash.String(stringSeed, v.text())&hashMask | 1<<31
	return v
}

// sameKey compares two results of asKey. It tells 0 from -0.
func (v Value) sameKey(other Value) bool {
	return v.bits == other.bits && (v.pointer == other.pointer || v.Equals(other))
}

// hash is for a result of asKey.
func (v Value) hash() int {
	if v.has(stringTag) {
		return int(v.bits >> 4)
	}
	h := v.bits ^ uint64(uintptr(v.pointer)) ^ wordSeed
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return int(h >> 32)
}

// Foreign returns a function that only another Interpreter can call. If f is nil, it
// returns a value that has no type, and fails any run that asks for one.
func Foreign[F any](f *F) Value {
	if f == nil {
		return Value{pointer: unsafe.Pointer(&otherMark), bits: brokenTag}
	}
	return Value{pointer: unsafe.Pointer(f), bits: foreignFunctionTag}
}

// AsForeign returns what Foreign was given, or else nil.
func AsForeign[F any](v Value) *F {
	if v.has(foreignFunctionTag) {
		return (*F)(v.pointer)
	}
	return nil
}
