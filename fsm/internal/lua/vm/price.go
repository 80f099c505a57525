package vm

// A unit of work is about a nanosecond of a server's processor. The prices are part of the
// log's meaning: to change one takes a new level.
//
// Each lies between two bounds. It is not much less than the time that the work takes here,
// so that the budget bounds a runaway. It is not much more than the time that Redis takes,
// so that the budget admits what Redis runs quickly. BenchmarkRunaways in package script
// shows the first, and BenchmarkAgainstRedis in package fsm the second.

// The prices of the interpreter's own work.
const (
	instructionPrice     = 2
	slowInstructionPrice = 10
	divisionPrice        = 3
	jumpPrice            = 1 // the next instruction cannot be fetched until this one has been
	itemPrice            = 1
	searchPrice          = 4
	hashPrice            = 7
	cacheMissPrice       = 120
	slicePrice           = 20
	closurePrice         = 70
	callPrice            = 15
	libraryCallPrice     = 12
	callbackPrice        = 15
	errorPrice           = 600
	unwindPrice          = 20
	parsePrice           = 12
	parsedBytePrice      = 3
	parseFractionPrice   = 50
)

// Work is a kind of work that the libraries and operators charge for, at either level.
type Work uint8

// The kinds of work.
const (
	ByteCompared Work = iota // or hashed, or searched with vector instructions
	ByteScanned              // looked at singly
	ByteDigested             // by SHA-1
	ByteParsed               // looked at several times over
	ValueMoved
	ArgumentRead
	ResultMade // beside moving it, by a function that returns many
	Option     // of a library, read or set
	Frontier
	ItemShifted
	KeyShifted // by table.insert, below index 1
	Comparison // in a sort
	Transcendental
	RandomDraw
	LargeAngle
	RemainderBit
	LongDigits // for each bit of the exponent of a number that is converted exactly

	SearchCandidate // a place where a plain search found its first byte
	PatternStep
	SetByte // of a set such as [a-z]
	Capture
	Directive // of a format
	FloatFormatted
	HexFormatted
	JSONToken
	JSONEscape
	JSONNumber
	JSONNumberByte
	OddNumberByte // of a number that JSON does not allow
	Unpacked
	StructField

	Command // beside what the command itself charges
	CommandArgument
	NumberArgument
	CommandFailed
	ReplyValue
	ReplyDouble
	ReplyTable // for each name that it is searched for
	Digest
	Registration
	RegisteredFunction // for each that a new name is compared with

	byteAllocated
	largeByteAllocated // on top of that, in a block that takes fresh pages
	newString
	newTable
	newItem
	newField
	slotVisited
	bisection
	metatableFollowed
	stringsJoined
	partJoined
	pieceAdded
	integerFormatted
	fractionFormatted
	objectNamed
	objectCounted
	protectedCall
	frameVisited
	messageByte

	kindsOfWork
)

// price is so many units for each 2^shift pieces of work.
type price struct{ units, shift uint16 }

func (p price) of(n int) int { return n * int(p.units) >> (p.shift & 63) }

func each(units uint16) price { return price{units, 0} }

// Prices below one unit.
var half, quarter, eighth, sixteenth = price{1, 1}, price{1, 2}, price{1, 3}, price{1, 4}

type priceList struct {
	work [kindsOfWork]price
	// What tables count as, with room for their slices to grow.
	tableBytes, itemBytes, fieldBytes int
	maxFrames                         int
}

func (p *priceList) oneValue() int { return int(p.work[ValueMoved].units) }

var prices = priceList{
	tableBytes: 96, itemBytes: 24, fieldBytes: 56, maxFrames: maxFrames,
	work: [kindsOfWork]price{
		ByteCompared: sixteenth, ByteScanned: each(1), ByteParsed: each(4), ByteDigested: each(2),
		ValueMoved: each(2), ArgumentRead: each(3), ItemShifted: each(4), KeyShifted: each(20), Comparison: each(14),
		Transcendental: each(30), LargeAngle: each(2000), RemainderBit: half, LongDigits: each(12),

		ResultMade: each(11), Option: each(50), Frontier: each(10), RandomDraw: each(12),
		SearchCandidate: each(7), PatternStep: each(3), SetByte: each(1), Capture: each(15),
		Directive: each(70), FloatFormatted: each(200), HexFormatted: each(80),
		JSONToken: each(20), JSONEscape: each(10), JSONNumber: each(10), JSONNumberByte: each(1),
		OddNumberByte: each(60),
		Unpacked:      each(35), StructField: each(45),

		Command: each(100), CommandArgument: each(15), NumberArgument: each(40), CommandFailed: each(450),
		ReplyValue: each(20), ReplyDouble: each(100), ReplyTable: each(5), Digest: each(250),
		Registration: each(100), RegisteredFunction: each(2),

		byteAllocated: quarter, largeByteAllocated: half,
		newString: each(15), newTable: each(25), newItem: each(30), newField: each(35),
		slotVisited: each(2), bisection: each(3), metatableFollowed: each(10),
		stringsJoined: each(10), partJoined: each(6), pieceAdded: each(8),
		integerFormatted: each(60), fractionFormatted: each(110), objectNamed: each(200), objectCounted: each(25),
		protectedCall: each(10), frameVisited: each(2), messageByte: each(3),
	},
}
