package number

import (
	"math"
	"math/big"
	"sync"
)

// LargeAngle is the size from which an angle takes long arithmetic to reduce.
const LargeAngle = 1 << 40

// piBits is enough of π to reduce the largest double.
const piBits = 1280

var (
	// longHalfPi is π/2 times 2^piBits, by Machin's formula π/4 = 4 atan(1/5) - atan(1/239).
	longHalfPi = sync.OnceValue(func() *big.Int {
		total := new(big.Int)
		for _, part := range []struct{ times, inverse int64 }{{8, 5}, {-2, 239}} {
			power := new(big.Int).Lsh(big.NewInt(part.times*part.inverse), piBits)
			for k := int64(1); power.Sign() != 0; k += 2 {
				power.Quo(power, big.NewInt(part.inverse*part.inverse))
				total.Add(total, new(big.Int).Quo(power, big.NewInt(k)))
				power.Neg(power)
			}
		}
		return total
	})
	halfPi = wide{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54}

	// sines[i] and cosines[i] are those of i/128, up to a little past π/4.
	sines   = table(104, func(i float64) wide { return alternating(mul(i, 1./128), exact(mul(i, 1./128)), 1) })
	cosines = table(104, func(i float64) wide { return alternating(mul(i, 1./128), exact(1), 0) })
	// arctangents[i] is that of i/128, by Euler's series.
	arctangents = table(129, func(i float64) wide {
		x := exact(mul(i, 1./128))
		divisor := x.times(x).plus(exact(1))
		ratio := x.times(x).over(divisor)
		return series(x.over(divisor), func(term wide, k float64) wide {
			return term.times(ratio).times(exact(k + k)).over(exact(k + k + 1))
		})
	})
)

// halfPiRest is what π/2 has beyond halfPi.
const halfPiRest = -0x1.f1976b7ed8fbcp-110

// alternating is the Taylor series of the sine or cosine, whose first term has the given degree.
func alternating(x float64, first wide, degree float64) wide {
	return series(first, func(term wide, k float64) wide {
		n := k + k + degree
		return term.times(product(x, -x)).over(exact(mul(n, n-1)))
	})
}

// reduce writes a finite x, not below zero, as so many quarter turns and at most about π/4.
func reduce(x float64) (quarters int, rest wide) {
	if x < LargeAngle {
		n := math.RoundToEven(mul(x, 2/math.Pi))
		high, low := product(n, halfPi.hi), product(n, halfPi.lo)
		rest = sum(x-high.hi, -high.lo).minus(exact(low.hi))
		return int(int64(n) & 3), rest.minus(exact(low.lo + mul(n, halfPiRest)))
	}
	fraction, exponent := math.Frexp(x)
	scaled := big.NewInt(int64(mul(fraction, 1<<53)))
	scaled.Lsh(scaled, uint(exponent-53+piBits))
	eighth := new(big.Int).Rsh(longHalfPi(), 1)
	n, remainder := new(big.Int).QuoRem(scaled.Add(scaled, eighth), longHalfPi(), new(big.Int))
	long := new(big.Float).SetInt(remainder.Sub(remainder, eighth))
	long.SetMantExp(long, -piBits)
	rest.hi, _ = long.Float64()
	rest.lo, _ = long.Sub(long, big.NewFloat(rest.hi)).Float64()
	return int(n.Bit(0) + 2*n.Bit(1)), rest
}

// circular returns the sine and cosine of a finite x.
func circular(x float64) (sin, cos wide) {
	quarters, r := reduce(math.Abs(x))
	steps := math.RoundToEven(mul(r.hi, 128))
	r = sum(r.hi-mul(steps, 1./128), r.lo)
	square := mul(r.hi, r.hi)
	sinR := ordered(r.hi, r.lo+mul(mul(r.hi, square), polynomial(square, -1./6, 1./120, -1./5040)))
	cosR := ordered(1, mul(square, polynomial(square, -1./2, 1./24, -1./720))-mul(r.hi, r.lo))
	sin, cos = sines[int(math.Abs(steps))].scaled(math.Copysign(1, steps)), cosines[int(math.Abs(steps))]
	sin, cos = sin.times(cosR).plus(cos.times(sinR)), cos.times(cosR).minus(sin.times(sinR))
	for range quarters {
		sin, cos = cos, sin.negated()
	}
	return sin.scaled(math.Copysign(1, x)), cos
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Sin is the sine.
func Sin(x float64) float64 {
	if !finite(x) {
		return math.NaN()
	}
	sin, _ := circular(x)
	return sin.hi
}

// Cos is the cosine.
func Cos(x float64) float64 {
	if !finite(x) {
		return math.NaN()
	}
	_, cos := circular(x)
	return cos.hi
}

// Tan is the tangent.
func Tan(x float64) float64 {
	if !finite(x) || x == 0 {
		return Sin(x)
	}
	sin, cos := circular(x)
	return sin.over(cos).hi
}

// angle returns that of the point (x, y), where y is not negative and the larger is near 1.
func angle(y, x wide) wide {
	switch {
	case math.Signbit(x.hi):
		return halfPi.scaled(2).minus(angle(y, x.negated()))
	case y.hi > x.hi:
		return halfPi.minus(angle(x, y))
	case y.hi == 0:
		return wide{}
	}
	// atan t = atan c + atan((t-c) / (1+tc))
	t := y.over(x)
	steps := math.RoundToEven(mul(t.hi, 128))
	c := exact(mul(steps, 1./128))
	z := t.minus(c).over(t.times(c).plus(exact(1)))
	square := mul(z.hi, z.hi)
	z.lo += mul(mul(z.hi, square), polynomial(square, -1./3, 1./5, -1./7, 1./9))
	return arctangents[int(steps)].plus(z)
}

// Atan2 is the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return math.NaN()
	case !finite(x) || !finite(y):
		return Atan2(direction(y), direction(x))
	case x > 0 && math.Abs(y/x) < 0x1p-60:
		return y / x
	}
	_, exponent := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(exact(math.Ldexp(math.Abs(y), -exponent)), exact(math.Ldexp(x, -exponent))).hi, y)
}

// direction is what is left of a coordinate beside an infinite one.
func direction(x float64) float64 {
	if finite(x) {
		return math.Copysign(0, x)
	}
	return math.Copysign(1, x)
}

// Atan is the arctangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherSide is √(1-x²).
func otherSide(x float64) wide { return sum(1, -x).times(sum(1, x)).root() }

// Asin is the arcsine.
func Asin(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return math.NaN()
	}
	return math.Copysign(angle(exact(math.Abs(x)), otherSide(x)).hi, x)
}

// Acos is the arccosine.
func Acos(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return math.NaN()
	}
	return angle(otherSide(x), exact(x)).hi
}
