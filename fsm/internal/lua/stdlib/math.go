package stdlib

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var mathLibrary = vm.Library(map[string]vm.Func{
	"abs": unary(math.Abs), "ceil": unary(math.Ceil), "floor": unary(math.Floor), "sqrt": unary(math.Sqrt),
	"acos": unary(math.Acos), "asin": unary(math.Asin), "atan": unary(math.Atan),
	"cos": unary(math.Cos), "sin": unary(math.Sin), "tan": unary(math.Tan),
	"cosh": unary(math.Cosh), "sinh": unary(math.Sinh), "tanh": unary(math.Tanh),
	"exp": unary(math.Exp), "log": unary(math.Log), "log10": unary(log10),
	"deg":   unary(func(x float64) float64 { return x / (math.Pi / 180) }),
	"rad":   unary(func(x float64) float64 { return x * (math.Pi / 180) }),
	"atan2": binary(math.Atan2), "pow": binary(math.Pow), "fmod": remainder, "mod": remainder,
	"max": extreme(func(a, b float64) bool { return a > b }),
	"min": extreme(func(a, b float64) bool { return a < b }),
	"frexp": func(m *vm.VM) int {
		fraction, exponent := math.Frexp(m.Number(1))
		return m.Return(lua.LNumber(fraction), lua.LNumber(exponent))
	},
	"ldexp": func(m *vm.VM) int { return m.Return(lua.LNumber(math.Ldexp(m.Number(1), m.Int(2)))) },
	"modf": func(m *vm.VM) int {
		whole, fraction := math.Modf(m.Number(1))
		if math.IsInf(whole, 0) {
			fraction = 0
		}
		return m.Return(lua.LNumber(whole), lua.LNumber(fraction))
	},
	"random": random, "randomseed": randomSeed,
}, map[string]vm.Value{"pi": lua.LNumber(math.Pi), "huge": lua.LNumber(math.Inf(1))})

func unary(f func(float64) float64) vm.Func {
	return func(m *vm.VM) int { return m.Return(lua.LNumber(f(m.Number(1)))) }
}

func binary(f func(a, b float64) float64) vm.Func {
	return func(m *vm.VM) int { return m.Return(lua.LNumber(f(m.Number(1), m.Number(2)))) }
}

// log10 is exact for powers of ten, which scripts use to count digits.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func remainder(m *vm.VM) int {
	a, b := m.Number(1), m.Number(2)
	_, high := math.Frexp(a)
	_, low := math.Frexp(b)
	m.Step(max(high-low, 0)) // math.Mod takes a turn for each bit between them
	return m.Return(lua.LNumber(math.Mod(a, b)))
}

func extreme(better func(a, b float64) bool) vm.Func {
	return func(m *vm.VM) int {
		best := m.Number(1)
		for i := 2; i <= m.Count(); i++ {
			if n := m.Number(i); better(n, best) {
				best = n
			}
		}
		return m.Return(lua.LNumber(best))
	}
}

func random(m *vm.VM) int {
	if m.Rand == nil {
		m.Raise("math.random cannot be used while a library loads")
	}
	r, low := float64(m.Rand().Uint64()>>11)/(1<<53), 1
	switch m.Count() {
	case 0:
		return m.Return(lua.LNumber(r))
	case 1:
	case 2:
		low = m.Int(1)
	default:
		m.Raise("wrong number of arguments")
	}
	high := m.Int(m.Count())
	if low > high {
		m.BadArg(m.Count(), "interval is empty")
	}
	return m.Return(lua.LNumber(math.Floor(r*float64(high-low+1)) + float64(low)))
}

func randomSeed(m *vm.VM) int {
	seeded := rand.New(rand.NewPCG(uint64(m.Int(1)), 0))
	m.Rand = func() *rand.Rand { return seeded }
	return 0
}
