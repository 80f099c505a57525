package stdlib

import (
	"math"
	"math/rand/v2"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var mathLibrary = vm.Library(map[string]vm.Func{
	"abs": unary(math.Abs), "ceil": unary(math.Ceil), "floor": unary(math.Floor), "sqrt": unary(math.Sqrt),
	"acos": function(number.Acos, math.Acos), "asin": function(number.Asin, math.Asin),
	"atan": function(number.Atan, math.Atan), "atan2": arctangent,
	"cos": circular(number.Cos, math.Cos), "sin": circular(number.Sin, math.Sin), "tan": circular(number.Tan, math.Tan),
	"cosh": function(number.Cosh, math.Cosh), "sinh": function(number.Sinh, math.Sinh),
	"tanh": function(number.Tanh, math.Tanh), "exp": function(number.Exp, math.Exp),
	"log": function(number.Log, math.Log), "log10": function(number.Log10, log10AtLevelOne),
	"deg": unary(func(x float64) float64 { return x / (math.Pi / 180) }),
	"rad": unary(func(x float64) float64 { return x * (math.Pi / 180) }),
	"pow": power, "fmod": remainder, "mod": remainder,
	"max": extreme(func(a, b float64) bool { return a > b }),
	"min": extreme(func(a, b float64) bool { return a < b }),
	"frexp": func(m *vm.VM) int {
		fraction, exponent := math.Frexp(m.Number(1))
		return m.Return(vm.Number(fraction), vm.Int(exponent))
	},
	"ldexp": func(m *vm.VM) int { return m.Return(vm.Number(math.Ldexp(m.Number(1), m.Int(2)))) },
	"modf": func(m *vm.VM) int {
		whole, fraction := math.Modf(m.Number(1))
		if math.IsInf(whole, 0) {
			fraction = 0
		}
		return m.Return(vm.Number(whole), vm.Number(fraction))
	},
	"random": random, "randomseed": randomSeed,
}, map[string]vm.Value{"pi": vm.Number(math.Pi), "huge": vm.Number(math.Inf(1))})

func unary(f func(float64) float64) vm.Func {
	return func(m *vm.VM) int { return m.Return(vm.Number(f(m.Number(1)))) }
}

// function computes with f. Level 1 had the math package's, whose last bit depends on the processor.
func function(f, atLevelOne func(float64) float64) vm.Func {
	return func(m *vm.VM) int {
		if m.AtLevelOne() {
			return m.Return(vm.Number(atLevelOne(m.Number(1))))
		}
		m.Charge(vm.Transcendental, 1)
		return m.Return(vm.Number(f(m.Number(1))))
	}
}

// circular is function for one whose argument is an angle.
func circular(f, atLevelOne func(float64) float64) vm.Func {
	compute := function(f, atLevelOne)
	return func(m *vm.VM) int {
		if !m.AtLevelOne() && math.Abs(m.Number(1)) >= number.LargeAngle {
			m.Charge(vm.LargeAngle, 1)
		}
		return compute(m)
	}
}

func arctangent(m *vm.VM) int {
	y, x := m.Number(1), m.Number(2)
	if m.AtLevelOne() {
		return m.Return(vm.Number(math.Atan2(y, x)))
	}
	m.Charge(vm.Transcendental, 1)
	return m.Return(vm.Number(number.Atan2(y, x)))
}

func power(m *vm.VM) int {
	x, y := m.Number(1), m.Number(2)
	if m.AtLevelOne() {
		return m.Return(vm.Number(math.Pow(x, y)))
	}
	return m.Return(vm.Number(m.Pow(x, y)))
}

func remainder(m *vm.VM) int {
	a, b := m.Number(1), m.Number(2)
	_, high := math.Frexp(a)
	_, low := math.Frexp(b)
	m.Charge(vm.RemainderBit, max(high-low, 0))
	return m.Return(vm.Number(number.Remainder(a, b)))
}

func extreme(better func(a, b float64) bool) vm.Func {
	return func(m *vm.VM) int {
		best := m.Number(1)
		m.Charge(vm.ArgumentRead, m.Count())
		for i := 2; i <= m.Count(); i++ {
			if n := m.Number(i); better(n, best) {
				best = n
			}
		}
		return m.Return(vm.Number(best))
	}
}

func random(m *vm.VM) int {
	if m.Rand == nil {
		m.Raise("math.random cannot be used while a library loads")
	}
	m.Charge(vm.RandomDraw, 1)
	r, low := float64(m.Rand().Uint64()>>11)/(1<<53), 1
	switch m.Count() {
	case 0:
		return m.Return(vm.Number(r))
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
	return m.Return(vm.Number(math.Floor(r*float64(high-low+1)) + float64(low)))
}

func randomSeed(m *vm.VM) int {
	m.Charge(vm.Option, 1)
	seeded := rand.New(rand.NewPCG(uint64(m.Int(1)), 0))
	m.Rand = func() *rand.Rand { return seeded }
	return 0
}
