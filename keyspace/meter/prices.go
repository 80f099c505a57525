package meter

import "math/bits"

// The prices of the basic operations. They decide which writes are refused, so they are part of the
// log's meaning: changing one, or where it is charged, needs a new level.
const (
	// Command is decoding and dispatching one command.
	Command Work = 100
	// Argument is decoding and parsing one argument.
	Argument Work = 20
	// Key is finding, storing or deleting one key.
	Key Work = 120
	// Step is passing over one element of a packed value, or one turn of a tight loop.
	Step Work = 4
	// Visit is handing one element of a collection to a command.
	Visit Work = 25
	// Allocation is one small object on the heap, with the collector's share.
	Allocation Work = 60
	// Reply is framing one string of a reply.
	Reply Work = 25
	// Float is parsing or formatting one floating-point number.
	Float Work = 80
)

// Read is the price of comparing, hashing or counting through n bytes.
func Read(n int) Work { return Work(n >> 3) }

// Copy is the price of allocating n bytes and filling them.
func Copy(n int) Work { return Work(n >> 1) }

// Search is the price of finding one element among n in a tree or a hash table. Past a few thousand
// elements each level misses the processor's cache.
func Search(n int) Work {
	levels := Work(bits.Len(uint(n)))
	return 20 + 5*levels + 40*max(levels-12, 0)
}
