package number

import "math"

var (
	ln2    = wide{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}
	log10e = wide{0x1.bcb7b1526e50ep-2, math.Log10E - 0x1.bcb7b1526e50ep-2}

	// powers[i] is 2^(mul(i, 1./128)).
	powers = table(128, func(i float64) wide {
		x := ln2.times(exact(mul(i, 1./128)))
		return series(exact(1), func(term wide, k float64) wide { return term.times(x).over(exact(k)) })
	})
	// logarithms[i] is log(i/256 + 1/2), which is 2 atanh((i-128) / (i+384)).
	logarithms = table(257, func(i float64) wide {
		z := exact(i - 128).over(exact(i + 384))
		return series(z.scaled(2), func(term wide, k float64) wide {
			return term.times(z).times(z).times(exact(k + k - 1)).over(exact(k + k + 1))
		})
	})
)

// expParts returns e^x as a fraction near 1 and a power of two, for x within ±1000.
func expParts(x wide) (fraction wide, exponent int) {
	steps := math.RoundToEven(mul(x.hi, 128/math.Ln2))
	r := x.minus(ln2.times(exact(mul(steps, 1./128))))
	tail := mul(mul(r.hi, r.hi), polynomial(r.hi, 1./2, 1./6, 1./24, 1./120, 1./720, 1./5040))
	base := powers[int(steps)&127]
	return base.plus(base.times(ordered(r.hi, r.lo+mul(r.hi, r.lo)+tail))), int(steps) >> 7
}

func exp(x wide) float64 {
	switch {
	case x.hi > 710:
		return math.Inf(1)
	case x.hi < -746:
		return 0
	}
	fraction, exponent := expParts(x)
	if exponent > -1022 {
		return math.Ldexp(fraction.hi, exponent)
	}
	// The result may be subnormal, with fewer bits. Adding 1 rounds it to just those.
	small := fraction.scaled(math.Ldexp(1, exponent+1022))
	if small.hi < 1 {
		small.hi = exact(1).plus(small).hi - 1
	}
	return mul(small.hi, 0x1p-1022)
}

// Exp is e^x.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return exp(exact(x))
}

// log is for a finite x above zero.
func log(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < 0.75 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	i := math.RoundToEven(mul(fraction, 256))
	nearest := mul(i, 1./256)
	z := exact(fraction - nearest).over(sum(fraction, nearest))
	square := mul(z.hi, z.hi)
	z.lo += mul(mul(z.hi, square), polynomial(square, 1./3, 1./5, 1./7))
	return ln2.times(exact(float64(exponent))).plus(logarithms[int(i)-128]).plus(z.scaled(2))
}

func logTimes(x float64, factor wide) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0 || math.IsNaN(x):
		return math.NaN()
	case math.IsInf(x, 1):
		return x
	}
	return log(x).times(factor).hi
}

// Log is the natural logarithm.
func Log(x float64) float64 { return logTimes(x, exact(1)) }

// Log10 is the decimal logarithm.
func Log10(x float64) float64 { return logTimes(x, log10e) }

// Pow is x^y, with C's answers to the special cases.
func Pow(x, y float64) float64 {
	whole := y == math.Trunc(y)
	switch {
	case y == 0 || x == 1:
		return 1
	case math.IsNaN(x) || math.IsNaN(y) || (x < 0 && !whole && !math.IsInf(x, 0)):
		return math.NaN()
	case y == 2:
		return mul(x, x)
	case x == 2 && whole && math.Abs(y) < 2000:
		return math.Ldexp(1, int(y))
	case math.Signbit(x) && whole && math.Abs(y) < 1<<53 && int64(y)&1 == 1:
		return -Pow(-x, y)
	case math.Signbit(x):
		return Pow(-x, y)
	case x == 0 || math.IsInf(x, 0) || math.Abs(y) > 1<<70:
		if (x > 1) == (y > 0) {
			return math.Inf(1)
		}
		return 0
	}
	return exp(log(x).times(exact(y)))
}

// hyperbolic returns sinh x and cosh x, for x from 0 to 40.
func hyperbolic(x float64) (sinh, cosh wide) {
	fraction, exponent := expParts(exact(x))
	up := fraction.scaled(math.Ldexp(0.5, exponent))
	down := exact(0.25).over(up)
	if x < 1./64 { // the difference would lose bits
		square := mul(x, x)
		return ordered(x, mul(mul(x, square), polynomial(square, 1./6, 1./120, 1./5040, 1./362880))), up.plus(down)
	}
	return up.minus(down), up.plus(down)
}

// Sinh is the hyperbolic sine.
func Sinh(x float64) float64 {
	if !(math.Abs(x) <= 40) {
		return math.Copysign(Cosh(x), x)
	}
	sinh, _ := hyperbolic(math.Abs(x))
	return math.Copysign(sinh.hi, x)
}

// Cosh is the hyperbolic cosine.
func Cosh(x float64) float64 {
	x = math.Abs(x)
	switch {
	case !(x < 1000):
		return x + math.Inf(1)
	case x > 40:
		return exp(exact(x).minus(ln2))
	}
	_, cosh := hyperbolic(x)
	return cosh.hi
}

// Tanh is the hyperbolic tangent.
func Tanh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	sinh, cosh := hyperbolic(min(math.Abs(x), 40))
	return math.Copysign(sinh.over(cosh).hi, x)
}
