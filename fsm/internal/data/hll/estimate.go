package hll

import (
	"math"
	"math/bits"

	"github.com/mayfly/mayfly/fsm/internal/data/murmur"
)

// The low bits of an element's hash choose a register. The register keeps the
// highest rank seen: one more than the run of zeros in the other bits.
const (
	indexBits    = 14
	numRegisters = 1 << indexBits
	rankBits     = 6
	rankMask     = 1<<rankBits - 1
	highestRank  = 64 - indexBits + 1
)

// registers is a HyperLogLog unpacked. No rank is over rankMask.
type registers [numRegisters]uint8

// locate returns the element's register and rank.
func locate(element []byte) (index int, rank uint8) {
	const redisSeed = 0xadc83b19
	h := murmur.Sum(element, redisSeed)
	return int(h % numRegisters), uint8(min(bits.TrailingZeros64(h>>indexBits)+1, highestRank))
}

// histogram counts the registers that hold each rank.
type histogram [rankMask + 1]int32

func (r *registers) histogram() (h histogram) {
	// Neighbours often hold the same rank. Counting them apart keeps one
	// increment from waiting for the last.
	var lanes [4]histogram
	for p := r[:]; len(p) >= 4; p = p[4:] {
		lanes[0][p[0]&rankMask]++
		lanes[1][p[1]&rankMask]++
		lanes[2][p[2]&rankMask]++
		lanes[3][p[3]&rankMask]++
	}
	for rank := range h {
		h[rank] = lanes[0][rank] + lanes[1][rank] + lanes[2][rank] + lanes[3][rank]
	}
	return h
}

// estimate is Otmar Ertl's improved estimator, the one that Redis uses.
//
// A script can store the count, so it must be equal on every processor. Each
// product is converted, which keeps the compiler from fusing it with a sum.
func (r *registers) estimate() int64 {
	const m, alpha = float64(numRegisters), 0.5 / math.Ln2
	h := r.histogram()
	z := float64(m * tau(float64(numRegisters-h[highestRank])/m))
	for rank := highestRank - 1; rank >= 1; rank-- {
		z = float64((z + float64(h[rank])) * 0.5)
	}
	z += float64(m * sigma(float64(h[0])/m))
	if count := math.Round(alpha * m * m / z); count < 1<<63 {
		return int64(count)
	}
	return math.MinInt64 // only forged registers get here; Redis on x86-64 says this
}

// sigma corrects for the share x of registers that are still empty.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	for sum, weight := x, 1.0; ; weight += weight {
		x = float64(x * x)
		next := sum + float64(x*weight)
		if next == sum {
			return sum
		}
		sum = next
	}
}

// tau corrects for the share 1-x of registers that are at the highest rank.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for sum, weight := 1-float64(x), 0.5; ; weight /= 2 {
		x = math.Sqrt(x)
		next := sum - float64((1-x)*(1-x)*weight)
		if next == sum {
			return sum / 3
		}
		sum = next
	}
}
