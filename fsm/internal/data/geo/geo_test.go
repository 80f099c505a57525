package geo

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// exact sums a series at 300 bits, from its first term and the ratio of term k
// to the one before, over x squared.
func exact(x, first float64, terms int, ratio func(k int) (above, below int)) float64 {
	number := func(f float64) *big.Float { return big.NewFloat(f).SetPrec(300) }
	square, sum, term := number(x), number(first), number(first)
	square.Mul(square, square)
	for k := 1; k < terms; k++ {
		above, below := ratio(k)
		term.Mul(term, square).Mul(term, number(float64(above))).Quo(term, number(float64(below)))
		sum.Add(sum, term)
	}
	f, _ := sum.Float64()
	return f
}

// Results that are the closest doubles are also the same on every processor.
func TestTrigonometryRoundsCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	angles := []float64{0, 1e-300, math.Pi / 4, math.Pi / 2, -math.Pi, 2 * math.Pi}
	for range 500 {
		angles = append(angles, math.Ldexp(float64(random.Int64N(12<<48)-6<<48), -48-random.IntN(3)*random.IntN(15)))
	}
	for _, x := range angles {
		if got, want := sin(x), exact(x, x, 50, func(k int) (int, int) { return -1, 2 * k * (2*k + 1) }); got != want {
			t.Errorf("sin(%v) = %v, want %v", x, got, want)
		}
		if got, want := cos(x), exact(x, 1, 50, func(k int) (int, int) { return -1, 2 * k * (2*k - 1) }); got != want {
			t.Errorf("cos(%v) = %v, want %v", x, got, want)
		}
		x = math.Abs(x) / 6.6
		want := exact(x, x, 600, func(k int) (int, int) { return (2*k - 1) * (2*k - 1), 2 * k * (2*k + 1) })
		if got := asin(x); got != want {
			t.Errorf("asin(%v) = %v, want %v", x, got, want)
		}
	}
	if got := asin(math.Nextafter(1, 2)); got != math.Pi/2 {
		t.Errorf("asin just above 1 = %v", got)
	}
}

func TestCellsCoverTheShape(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	either := func(limit float64) float64 { return (2*random.Float64() - 1) * limit }
	inside := 0
	for range 20_000 {
		size := math.Ldexp(1, random.IntN(20))
		s := shape{center: point{either(180), either(60)}, box: random.IntN(2) == 0,
			halfWidth: size, halfHeight: size, unit: 1}
		degrees := size / earthRadius / degree
		score := point{math.Remainder(s.center.lon+either(2*degrees), 360), s.center.lat + either(degrees)}.score()
		if _, ok := s.contains(pointAt(score)); !ok {
			continue
		}
		inside++
		holds := func(c cell) bool {
			from, to := c.scores()
			return from <= score && score < to
		}
		if !slices.ContainsFunc(s.cells(), holds) {
			t.Fatalf("a search of %+v misses %v", s, pointAt(score))
		}
	}
	if inside < 5000 {
		t.Fatalf("only %d points were inside their shapes", inside)
	}
}
