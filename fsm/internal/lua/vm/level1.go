package vm

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

// This file holds what level 1 charged, and what package level1 needs to run its interpreter
// over this package's values and libraries.

// levelOnePrices are in steps, of which an instruction was one. What is left out was free.
var levelOnePrices = priceList{
	tableBytes: 96, itemBytes: 48, fieldBytes: 160, maxFrames: 4000,
	work: [kindsOfWork]price{
		ByteCompared: {1, 6}, ByteScanned: eighth, ByteParsed: each(1), ByteDigested: eighth,
		ValueMoved: each(1), ItemShifted: quarter, KeyShifted: each(4), Comparison: each(2),
		RemainderBit: each(1), LongDigits: each(2),

		PatternStep: each(1), SetByte: quarter, Capture: each(4),
		Directive: each(12), FloatFormatted: each(20), HexFormatted: each(10),
		JSONToken: each(2), JSONEscape: each(3), JSONNumber: each(40), JSONNumberByte: each(4),
		Unpacked: each(3), StructField: each(4),

		Command: each(40), CommandArgument: each(10), CommandFailed: each(40),
		ReplyValue: each(4), ReplyDouble: each(10), ReplyTable: each(1), Digest: each(20),
		Registration: each(10), RegisteredFunction: quarter,

		byteAllocated: {1, 6}, newTable: each(3), newItem: each(2), newField: each(6),
		slotVisited: each(1), metatableFollowed: each(3), stringsJoined: each(4), pieceAdded: each(1),
		integerFormatted: each(8), fractionFormatted: each(8), objectNamed: each(20),
		protectedCall: each(10), frameVisited: each(1),
	},
}

// NewAtLevelOne is New for level 1's prices and interpreter.
func NewAtLevelOne(interpreter func(m *VM) Interpreter) *VM {
	m := newVM(&levelOnePrices)
	m.interpreter = interpreter(m)
	m.Bind("_G", m.Globals.Value())
	return m
}

// AtLevelOne reports whether the VM follows the rules of level 1.
func (m *VM) AtLevelOne() bool { return m.prices == &levelOnePrices }

// Interpreter returns what runs the VM's Lua functions.
func (m *VM) Interpreter() Interpreter { return m.interpreter }

// CallLibrary runs a library function on the arguments on top of the stack, and removes them. It
// returns what the function pushed, and how many of the arguments and those are its results.
func (m *VM) CallLibrary(fn *Function, arguments int) (pushed []Value, results int) {
	first := m.top - arguments
	results = len(m.callLibrary(fn, first))
	return m.Pop(m.top - first)[arguments:], results
}

// Callable reports whether the value is a function, or has one as its __call, which it returns.
func Callable(v Value) (handler Value, ok bool) {
	handler = callEvent.Of(v)
	return handler, v.Type() == FunctionType || handler.Type() == FunctionType
}

func (m *VM) searchAtLevelOne(t *Table, key Value) {
	m.Charge(ByteCompared, key.length()*min(len(t.fields)+1, smallTable))
	if len(t.fields) > 1024 {
		m.Spend(8)
	}
}

func (m *VM) parseAtLevelOne(s string) (float64, bool) {
	m.Spend(4 + len(s))
	f, ok := number.Parse(s)
	if size := math.Abs(f); len(s) > 19 || (f != 0 && size < 1e-300) || size > 1e300 {
		m.Spend(1000)
	}
	return f, ok
}
