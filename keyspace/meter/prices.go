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
func Copy(n int) Work { return Work(n >> 2) }

// uncached counts the doublings by which n elements outgrow the processor's cache.
func uncached(n int) Work { return Work(bits.Len(uint(n) >> 13)) }

// Search is the price of finding one element among n in a tree or a hash table.
func Search(n int) Work { return 20 + 4*Work(bits.Len(uint(n))) + 35*uncached(n) }

// Walk is the price of visiting the next of n elements that each have an allocation of their own.
func Walk(n int) Work { return 15 + 5*uncached(n) }

// ParseFloat is the price of reading a floating-point number. One with many digits or a large
// exponent may need arithmetic on hundreds of digits.
func ParseFloat(text []byte) Work {
	const usualDigits, shortExponent = 24, len("e+99")
	for i, c := range text {
		if c|' ' == 'e' && (len(text)-i > shortExponent || len(text)-i == shortExponent && text[i+1] >= '0') {
			return 250*Float + Step*Work(len(text))
		}
	}
	if len(text) > usualDigits {
		return Float*Work(min(len(text), 250)) + Step*Work(len(text))
	}
	return Float / 2
}
