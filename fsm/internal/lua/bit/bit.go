// Package bit is the bit library: operations on 32-bit integers.
package bit

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// Library is the global bit.
var Library = vm.Library(map[string]vm.Func{
	"tobit":   unary(func(x uint32) uint32 { return x }),
	"bnot":    unary(func(x uint32) uint32 { return ^x }),
	"bswap":   unary(bits.ReverseBytes32),
	"band":    fold(func(x, y uint32) uint32 { return x & y }),
	"bor":     fold(func(x, y uint32) uint32 { return x | y }),
	"bxor":    fold(func(x, y uint32) uint32 { return x ^ y }),
	"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
	"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
	"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
	"rol":     shift(bits.RotateLeft32),
	"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
	"tohex":   toHex,
}, nil)

// word rounds an argument to an integer modulo 2^32, which the sum leaves in
// the low bits of its mantissa.
func word(m *vm.VM, i int) uint32 {
	n := m.Number(i)
	if math.IsNaN(n) {
		return 0
	}
	return uint32(math.Float64bits(n + (1<<52 + 1<<51)))
}

func result(m *vm.VM, x uint32) int { return m.Return(vm.Int(int(int32(x)))) }

func unary(f func(uint32) uint32) vm.Func {
	return func(m *vm.VM) int { return result(m, f(word(m, 1))) }
}

func fold(f func(x, y uint32) uint32) vm.Func {
	return func(m *vm.VM) int {
		x := word(m, 1)
		m.Charge(vm.ArgumentRead, m.Count())
		for i := 2; i <= m.Count(); i++ {
			x = f(x, word(m, i))
		}
		return result(m, x)
	}
}

func shift(f func(x uint32, n int) uint32) vm.Func {
	return func(m *vm.VM) int { return result(m, f(word(m, 1), int(word(m, 2)&31))) }
}

func toHex(m *vm.VM) int {
	x, digits, format := word(m, 1), 8, "%08x"
	if m.Count() > 1 {
		digits = int(int32(word(m, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	m.Charge(vm.HexFormatted, 1)
	return m.Return(m.NewString(fmt.Sprintf(format, x)[8-min(digits, 8):]))
}
