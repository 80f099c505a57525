package number

import "math"

// wide is the unevaluated sum of a double and a much smaller one: about 106 bits.
//
// The functions of this package work in it to about 70 bits and round once. That nearly
// always gives the double closest to the truth, as does the C library behind Redis. They
// use only +, -, *, / and the square root, which IEEE 754 defines exactly, and every
// product goes through mul.
type wide struct{ hi, lo float64 }

// mul is a product that is rounded, whatever is then added to it.
func mul(a, b float64) float64 { return float64(a * b) }

func exact(x float64) wide { return wide{hi: x} }

// ordered is a sum whose first term is the larger.
func ordered(a, b float64) wide {
	hi := a + b
	return wide{hi, b - (hi - a)}
}

func sum(a, b float64) wide {
	hi := a + b
	part := hi - a
	return wide{hi, (a - (hi - part)) + (b - part)}
}

// halves splits a double below 2^996 into two of 26 bits, whose products are exact.
func halves(x float64) (hi, lo float64) {
	spread := mul(x, 1<<27+1)
	hi = spread - (spread - x)
	return hi, x - hi
}

func product(a, b float64) wide {
	aHi, aLo := halves(a)
	bHi, bLo := halves(b)
	hi := mul(a, b)
	return wide{hi, mul(aHi, bHi) - hi + mul(aHi, bLo) + mul(aLo, bHi) + mul(aLo, bLo)}
}

func (a wide) negated() wide { return wide{-a.hi, -a.lo} }

func (a wide) plus(b wide) wide {
	s := sum(a.hi, b.hi)
	return ordered(s.hi, s.lo+(a.lo+b.lo))
}

func (a wide) minus(b wide) wide { return a.plus(b.negated()) }

func (a wide) times(b wide) wide {
	p := product(a.hi, b.hi)
	return ordered(p.hi, p.lo+(mul(a.hi, b.lo)+mul(a.lo, b.hi)))
}

func (a wide) over(b wide) wide {
	q := a.hi / b.hi
	p := product(q, b.hi)
	return ordered(q, (a.hi-p.hi-p.lo+a.lo-mul(q, b.lo))/b.hi)
}

// scaled is exact for a power of two.
func (a wide) scaled(by float64) wide { return wide{mul(a.hi, by), mul(a.lo, by)} }

func (a wide) root() wide {
	if a.hi == 0 {
		return a
	}
	r := math.Sqrt(a.hi)
	return ordered(r, a.minus(product(r, r)).hi/(r+r))
}

// polynomial takes its coefficients from the constant one up.
func polynomial(x float64, coefficients ...float64) (y float64) {
	for i := len(coefficients) - 1; i >= 0; i-- {
		y = coefficients[i] + mul(x, y)
	}
	return y
}

// series adds up terms, each made from the one before, until they no longer count. It is
// slow and exact to the full width, for making tables.
func series(first wide, next func(term wide, k float64) wide) wide {
	total := first
	for term, k := first, 1.0; math.Abs(term.hi) > 0x1p-115; k++ {
		term = next(term, k)
		total = total.plus(term)
	}
	return total
}

func table(n int, entry func(i float64) wide) []wide {
	entries := make([]wide, n)
	for i := range entries {
		entries[i] = entry(float64(i))
	}
	return entries
}
