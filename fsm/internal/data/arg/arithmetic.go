package arg

import (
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

// Sum returns x+y as Redis stores it: rounded to 17 decimal places, with no
// exponent and no trailing zeros.
func (x *LongDouble) Sum(m *meter.Meter, y *LongDouble) ([]byte, error) {
	const errNotFinite resp.Error = "ERR increment would produce NaN or Infinity"
	if x.IsInf() || y.IsInf() {
		return nil, errNotFinite
	}
	sum := new(big.Float).SetPrec(longDoubleBits).Add(&x.f, &y.f)
	switch exp := sum.MantExp(nil); {
	case exp > longDoubleMaxExp:
		return nil, errNotFinite
	case exp < -64: // far below the last place, and slow to expand
		return []byte("0"), nil
	}
	m.Charge(longDoublePrice + meter.Work(max(sum.MantExp(nil), 0))*2*meter.Step)
	text := strings.TrimSuffix(strings.TrimRight(sum.Text('f', 17), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	return []byte(text), nil
}
