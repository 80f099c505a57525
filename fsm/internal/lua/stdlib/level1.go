package stdlib

import (
	"math"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// log10AtLevelOne is exact for powers of ten.
func log10AtLevelOne(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

// indexAtLevelOne charges for the text alone, whatever the needle, so the search must be linear.
func indexAtLevelOne(m *vm.VM, text, needle string) int {
	i := linearIndex(text, needle)
	if i < 0 {
		m.Charge(vm.ByteScanned, len(text))
	} else {
		m.Charge(vm.ByteScanned, i)
	}
	return i
}

// linearIndex is strings.Index in linear time and no memory, by Crochemore and Perrin's two-way
// method. Go's own falls back on a fixed hash, whose collisions a script can choose.
//
// The needle is cut where no shorter period spans the cut. Its right part is compared first, and a
// mismatch there allows a shift past all that matched. One in the left part allows a shift by the period.
func linearIndex(text, needle string) int {
	n := len(needle)
	if n <= 64 || n > len(text) {
		return strings.Index(text, needle)
	}
	cut, period := greatestSuffix(needle, 0)
	if other, otherPeriod := greatestSuffix(needle, 0xff); other > cut {
		cut, period = other, otherPeriod
	}
	// overlap is how much of the needle is known to match after a shift by the period.
	overlap := n - period
	if needle[:cut] != needle[period:period+cut] {
		period, overlap = max(cut, n-cut)+1, 0
	}
	for at, known := 0, 0; at+n <= len(text); {
		i := max(cut, known)
		for i < n && needle[i] == text[at+i] {
			i++
		}
		switch {
		case i < n:
			at, known = at+i-cut+1, 0
		case known >= cut || needle[known:cut] == text[at+known:at+cut]:
			return at
		default:
			at, known = at+period, overlap
		}
	}
	return -1
}

// greatestSuffix returns the start and period of the suffix that sorts last, once each byte is flipped by a mask.
func greatestSuffix(s string, mask byte) (start, period int) {
	period = 1
	for candidate, offset := 1, 0; candidate+offset < len(s); {
		switch a, b := s[candidate+offset]^mask, s[start+offset]^mask; {
		case a > b:
			start, candidate, offset, period = candidate, candidate+1, 0, 1
		case a < b:
			candidate, offset = candidate+offset+1, 0
			period = candidate - start
		case offset+1 == period:
			candidate, offset = candidate+period, 0
		default:
			offset++
		}
	}
	return start, period
}
