package number

import (
	"crypto/sha1"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

type binary func(x, y float64) float64

func unary(f func(float64) float64) binary { return func(x, _ float64) float64 { return f(x) } }

// functions has ours, Go's, and a digest of our results.
var functions = map[string]struct {
	ours, theirs binary
	digest       string
}{
	"exp":   {unary(Exp), unary(math.Exp), "2301df5030d4"},
	"log":   {unary(Log), unary(math.Log), "5c960f8af287"},
	"log10": {unary(Log10), unary(math.Log10), "5f46bfa188a7"},
	"sin":   {unary(Sin), unary(math.Sin), "34725078321c"},
	"cos":   {unary(Cos), unary(math.Cos), "774fa49de383"},
	"tan":   {unary(Tan), unary(math.Tan), "470091dd3705"},
	"asin":  {unary(Asin), unary(math.Asin), "524e2e650711"},
	"acos":  {unary(Acos), unary(math.Acos), "106bdf519ba2"},
	"atan":  {unary(Atan), unary(math.Atan), "979d3577c682"},
	"sinh":  {unary(Sinh), unary(math.Sinh), "57af1218589f"},
	"cosh":  {unary(Cosh), unary(math.Cosh), "420d5e15e2de"},
	"tanh":  {unary(Tanh), unary(math.Tanh), "c2c7904e3795"},
	"atan2": {Atan2, math.Atan2, "0568d1008d2a"},
	"pow":   {Pow, math.Pow, "b163d26f09fd"},
	"fmod":  {Remainder, math.Mod, "f8982736e33d"},
}

// The results are part of the log's meaning, and this must pass on every processor.
func TestBitsArePinned(t *testing.T) {
	for name, f := range functions {
		random, digest := rand.NewPCG(1, 2), sha1.New()
		draw := func(i int) float64 {
			if i%4 == 0 {
				return math.Float64frombits(random.Uint64())
			}
			return math.Ldexp(float64(int64(random.Uint64())>>11), i%17-58)
		}
		for i := range 10_000 {
			digest.Write(fmt.Append(nil, Bits(f.ours(draw(i), draw(i/4)))))
		}
		if got := fmt.Sprintf("%.6x", digest.Sum(nil)); got != f.digest {
			t.Errorf("%s has the digest %s", name, got)
		}
	}
}

func TestSpecialValuesAgreeWithGo(t *testing.T) {
	values := []float64{math.NaN()}
	for _, x := range []float64{0, 1e-300, 0.5, 1, 2, 3, 41, 700, 2000, 1e22, 1e305, math.Inf(1)} {
		values = append(values, x, -x)
	}
	for name, f := range functions {
		for _, x := range values {
			for _, y := range values {
				got, want := f.ours(x, y), f.theirs(x, y)
				if name == "atan2" { // Go loses the sign where the quotient underflows
					want = math.Copysign(want, x)
				}
				if Bits(got) != Bits(want) && !(math.Abs(got/want-1) < 1e-12) {
					t.Errorf("%s(%g, %g) is %g, and %g in Go", name, x, y, got, want)
				}
			}
		}
	}
}

func TestExactResultsAreExact(t *testing.T) {
	power := 1.0
	for n := range 23 {
		if Pow(10, float64(n)) != power || Log10(power) != float64(n) || Pow(10, -float64(n)) != 1/power {
			t.Errorf("10^%d is inexact", n)
		}
		power *= 10
	}
	for n := 1.0; n < 2000; n++ {
		if Pow(n, 3) != n*n*n || Pow(n*n, 0.5) != n {
			t.Errorf("a power of %g is inexact", n)
		}
	}
}
