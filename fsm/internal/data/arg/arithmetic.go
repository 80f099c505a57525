package arg

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// AddInts is the sum that INCRBY and HINCRBY store.
func AddInts(a, b int64) (int64, error) {
	sum := a + b
	if (sum > a) != (b > 0) {
		return 0, resp.Error("ERR increment or decrement would overflow")
	}
	return sum, nil
}

// The x87 extended format. Exponents are those of big.Float.MantExp.
const (
	longDoubleBits   = 64
	longDoubleMaxExp = 16384
	longDoubleMinExp = -16445 // anything smaller rounds to zero
	// LongDoubleTooLong is the length at which Redis refuses a number.
	LongDoubleTooLong = 5 << 10
)

// longDoublePrice is the least that reading or writing a number takes, in package big.
const longDoublePrice = 20 * meter.Allocation

var (
	decimalSyntax = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d+))?$`)
	hexSyntax     = regexp.MustCompile(`^([+-]?0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+))(?:p([+-]?\d+))?$`)
)

// LongDouble is the number in which Redis on x86-64 does INCRBYFLOAT. Its 64
// bits of mantissa are why 0.1 and 0.2 make 0.3 there. It is computed in
// software, so nodes on different processors agree. The zero value is 0.
type LongDouble struct{ f big.Float }

// ParseLongDouble reads a decimal or hexadecimal number, or an infinity. NaN
// and values beyond the format's range are not numbers.
func ParseLongDouble(m *meter.Meter, b []byte) (*LongDouble, bool) {
	if len(b) >= LongDoubleTooLong {
		return nil, false
	}
	x := new(LongDouble)
	x.f.SetPrec(longDoubleBits)
	if n, ok := resp.ParseInt(b); ok {
		x.f.SetInt64(n)
		return x, true
	}
	m.Charge(longDoublePrice + meter.ParseFloat(b) + meter.Work(len(b))*meter.Float)
	if f, ok := resp.ParseFloat(b); ok && big.NewFloat(f).IsInf() {
		x.f.SetInf(f < 0)
		return x, true
	}
	// The largest exponent that the digits could bring back into range.
	text, reach := strings.ToLower(string(b)), 4951+len(b)
	parts := decimalSyntax.FindStringSubmatch(text)
	if parts == nil {
		parts, reach = hexSyntax.FindStringSubmatch(text), 4*reach
	}
	if parts == nil {
		return nil, false
	}
	if strings.Trim(parts[1], "+-0x.") == "" {
		return x, true
	}
	power, err := strconv.Atoi(parts[2])
	if parts[2] != "" && (err != nil || power > reach || power < -reach) {
		return nil, false
	}
	m.ChargeEach(max(power, -power), 2*meter.Step)
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	exp := x.f.SetRat(exact).MantExp(nil)
	return x, longDoubleMinExp <= exp && exp <= longDoubleMaxExp
}

// IsInf reports whether the number is an infinity.
func (x *LongDouble) IsInf() bool { return x.f.IsInf() }

// LongDoubleRange returns the least and the greatest finite number.
func LongDoubleRange() (least, most *LongDouble) {
	least, most = new(LongDouble), new(LongDouble)
	most.f.SetMantExp(new(big.Float).SetUint64(math.MaxUint64), longDoubleMaxExp-longDoubleBits)
	least.f.Neg(&most.f)
	return least, most
}

// Compare returns -1, 0 or 1 as x is less than, equal to or greater than y.
func (x *LongDouble) Compare(y *LongDouble) int { return x.f.Cmp(&y.f) }

// Clamp returns x, or the bound that it is beyond.
func (x *LongDouble) Clamp(lower, upper *LongDouble) *LongDouble {
	switch {
	case x.Compare(lower) < 0:
		return lower
	case x.Compare(upper) > 0:
		return upper
	}
	return x
}

// Plus adds two finite numbers. A sum beyond the format's range is an infinity.
func (x *LongDouble) Plus(y *LongDouble) *LongDouble {
	sum := new(LongDouble)
	sum.f.SetPrec(longDoubleBits).Add(&x.f, &y.f)
	if sum.f.MantExp(nil) > longDoubleMaxExp {
		sum.f.SetInf(sum.f.Signbit())
	}
	return sum
}

// Minus is Plus for a difference.
func (x *LongDouble) Minus(y *LongDouble) *LongDouble {
	var negated LongDouble
	negated.f.Neg(&y.f)
	return x.Plus(&negated)
}

// Sum returns the Text of x+y, if that is finite.
func (x *LongDouble) Sum(m *meter.Meter, y *LongDouble) ([]byte, error) {
	const errNotFinite resp.Error = "ERR increment would produce NaN or Infinity"
	if x.IsInf() || y.IsInf() {
		return nil, errNotFinite
	}
	sum := x.Plus(y)
	if sum.IsInf() {
		return nil, errNotFinite
	}
	return sum.Text(m), nil
}

// Text returns a finite number as Redis stores it: rounded to 17 decimal places,
// with no exponent and no trailing zeros.
func (x *LongDouble) Text(m *meter.Meter) []byte {
	exp := x.f.MantExp(nil)
	if exp < -64 { // far below the last place, and slow to expand
		return []byte("0")
	}
	m.Charge(longDoublePrice + meter.Work(max(exp, 0))*2*meter.Step)
	text := strings.TrimSuffix(strings.TrimRight(x.f.Text('f', 17), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	return []byte(text)
}
