package resp

import (
	"bytes"
	"math"
	"strconv"
)

// ParseInt reads an integer in its one canonical spelling: no plus sign, no
// leading zero, no space.
func ParseInt(b []byte) (int64, bool) {
	digits := b
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		digits = b[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || (digits[0] == '0' && len(b) > 1) {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}

// ParseFloat reads a double as Redis does: infinities and hexadecimal are
// numbers, while NaN and values beyond a double's range are not.
func ParseFloat(b []byte) (float64, bool) {
	if bytes.IndexByte(b, '_') >= 0 {
		return 0, false
	}
	text, exponent := string(b), "eE"
	if bytes.ContainsAny(b, "xX") {
		exponent = "pP"
		if !bytes.ContainsAny(b, exponent) {
			text += "p0"
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) {
		return 0, false
	}
	if i := bytes.IndexAny(b, exponent); f == 0 && i >= 0 && bytes.ContainsAny(b[:i], "123456789") {
		return 0, false // too small to represent
	}
	return f, true
}

// AppendFloat appends the shortest text that reads back as f, choosing between
// plain and exponent notation where Redis does.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case math.Abs(f) <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	}
	var scratch [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64), []byte("e"))
	exp, _ := strconv.Atoi(string(power))
	digits := max(1, len(bytes.TrimPrefix(mantissa, []byte("-")))-1)
	last, size := exp-digits+1, max(exp, -exp) // last: the power of ten of the last digit
	if (last >= 0 && size < digits+7) || (last < 0 && (last > -7 || size < 4)) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = append(append(dst, mantissa...), 'e', power[0])
	return strconv.AppendInt(dst, int64(size), 10)
}
