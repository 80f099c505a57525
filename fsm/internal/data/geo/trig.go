package geo

import "math"

// Distances decide what GEOSEARCHSTORE stores, so they must be equal to the
// last bit on every node. The math package's sine, cosine and arcsine are not:
// the compiler fuses their multiplications and additions on arm64 and not on
// amd64. The ones here use only operations that IEEE 754 defines exactly, and
// throughout this package a product that meets a sum is first converted.
//
// They work to about 70 bits and round once. That nearly always gives the
// double closest to the truth, as does the C library behind Redis.

// wide is the unevaluated sum of a double and a much smaller one.
type wide struct{ hi, lo float64 }

var halfPi = wide{0x1.921fb54442d18p0, math.Pi/2 - 0x1.921fb54442d18p0}

func normalized(hi, lo float64) wide {
	sum := hi + lo
	return wide{sum, lo - (sum - hi)}
}

func (a wide) plus(b wide) wide {
	sum := a.hi + b.hi
	part := sum - a.hi
	return normalized(sum, (a.hi-(sum-part))+(b.hi-part)+(a.lo+b.lo))
}

func (a wide) times(b wide) wide {
	product := float64(a.hi * b.hi)
	return normalized(product, math.FMA(a.hi, b.hi, -product)+(float64(a.hi*b.lo)+float64(a.lo*b.hi)))
}

// scaled is exact for a small power of two.
func (a wide) scaled(by float64) wide { return wide{float64(a.hi * by), float64(a.lo * by)} }

func quotient(a, b int) wide {
	q := float64(a) / float64(b)
	return wide{q, math.FMA(-q, float64(b), float64(a)) / float64(b)}
}

// series holds the coefficients of a power series in x squared.
type series []wide

// newSeries starts at 1, and gets coefficient k from the one before by a ratio.
func newSeries(terms int, ratio func(k int) wide) series {
	s := series{{hi: 1}}
	for k := 1; k < terms; k++ {
		s = append(s, s[k-1].times(ratio(k)))
	}
	return s
}

// Taylor series: of sin(x)/x and cos(x) up to π/4, and of asin(x)/x up to 1/2.
var (
	sinSeries  = newSeries(11, func(k int) wide { return quotient(-1, 2*k*(2*k+1)) })
	cosSeries  = newSeries(12, func(k int) wide { return quotient(-1, 2*k*(2*k-1)) })
	asinSeries = newSeries(32, func(k int) wide { return quotient((2*k-1)*(2*k-1), 2*k*(2*k+1)) })
)

func (s series) at(x wide) wide {
	const wideTerms = 5 // later ones are too small for their rounding to show
	square := x.times(x)
	var sum wide
	for k := len(s) - 1; k >= wideTerms; k-- {
		sum.hi = s[k].hi + float64(sum.hi*square.hi)
	}
	for k := wideTerms - 1; k >= 0; k-- {
		sum = s[k].plus(sum.times(square))
	}
	return sum
}

// sin and cos are for angles of at most a full turn either way.
func sin(x float64) float64 { return sinAhead(x, 0) }
func cos(x float64) float64 { return sinAhead(x, 1) }

// sinAhead returns the sine of x plus so many quarter turns.
func sinAhead(x float64, quarters int) float64 {
	whole := math.Round(x / halfPi.hi)
	rest := wide{hi: x}
	if whole != 0 {
		rest = rest.plus(halfPi.times(wide{hi: -whole}))
	}
	quarters += int(whole)
	sign := float64(1 - quarters&2)
	if quarters&1 == 0 {
		return sinSeries.at(rest).times(rest).scaled(sign).hi
	}
	return cosSeries.at(rest).scaled(sign).hi
}

// asin is for x from 0 to 1. Anything that rounding has put above counts as 1.
func asin(x float64) float64 {
	if x <= 0.5 {
		return asinSeries.at(wide{hi: x}).times(wide{hi: x}).hi
	}
	if x >= 1 {
		return halfPi.hi
	}
	// asin(x) = π/2 - 2 asin(√((1-x)/2))
	square := (1 - x) / 2
	root := math.Sqrt(square)
	y := wide{root, math.FMA(-root, root, square) / (2 * root)}
	return halfPi.plus(asinSeries.at(y).times(y).scaled(-2)).hi
}
