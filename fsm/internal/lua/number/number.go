// Package number reads, writes, converts and computes Lua's numbers, with the same
// result on every processor.
//
// Go leaves three things to the processor: the integer that a number out of range
// converts to, the sign of a NaN, and whether a product that meets a sum is rounded
// first. Its math package also has assembly for some processors. Nothing here depends
// on any of those.
package number

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Truncate converts as C does on x86-64.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// Unsigned is Truncate for C's conversion to an unsigned integer.
func Unsigned(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(Truncate(f-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(f))
}

// Bits is a number's binary form. Every NaN has that of 0/0 on x86-64.
func Bits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0xfff8 << 48
	}
	return math.Float64bits(f)
}

// Modulo is Lua's %. The conversion keeps a processor from fusing the product and the difference.
func Modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// Remainder is C's fmod, which is exact.
func Remainder(a, b float64) float64 {
	switch {
	case b == 0 || math.IsNaN(b) || !finite(a):
		return math.NaN()
	case math.Abs(a) < math.Abs(b):
		return a
	}
	dividend, high := math.Frexp(math.Abs(a))
	fraction, low := math.Frexp(math.Abs(b))
	divisor := uint64(mul(fraction, 1<<53))
	rest := uint64(mul(dividend, 1<<53)) % divisor
	for left := high - low; left > 0; left -= 64 {
		shift := min(left, 64)
		rest = bits.Rem64(rest>>(64-shift), rest<<shift, divisor)
	}
	return math.Copysign(math.Ldexp(float64(rest), low-53), a)
}

// Format is C's %.14g, which Lua 5.1 uses. A NaN has no sign.
func Format(f float64) string {
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case f != 0 && math.Abs(f) < 1e14 && f == math.Trunc(f):
		return strconv.FormatInt(int64(f), 10)
	}
	return strconv.FormatFloat(f, 'g', 14, 64)
}

// Spaces are the bytes that C's isspace accepts.
const Spaces = " \t\n\v\f\r"

// Parse reads what C's strtod does, with spaces around it.
func Parse(s string) (float64, bool) {
	if n, ok := parseDigits(s); ok {
		return n, true
	}
	s = strings.Trim(s, Spaces)
	if strings.Contains(s, "_") {
		return 0, false
	}
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// parseDigits reads the common case: a whole number that a double holds exactly.
func parseDigits(s string) (float64, bool) {
	if s == "" || len(s) > 15 {
		return 0, false
	}
	var n int64
	for _, c := range []byte(s) {
		if c-'0' > 9 {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return float64(n), true
}
