package stdlib

import (
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var stringLibrary = vm.Library(map[string]vm.Func{
	"byte": toBytes, "char": fromBytes, "format": format, "rep": repeat, "sub": substring,
	"gfind": gmatch, "gmatch": gmatch, "gsub": gsub,
	"find":    func(m *vm.VM) int { return search(m, true) },
	"match":   func(m *vm.VM) int { return search(m, false) },
	"len":     func(m *vm.VM) int { return m.Return(vm.Int(len(m.Text(1)))) },
	"lower":   transform(func(b []byte) { flipCase(b, 'A') }),
	"upper":   transform(func(b []byte) { flipCase(b, 'a') }),
	"reverse": transform(slices.Reverse[[]byte]),
}, nil)

// flipCase changes ASCII letters only: a Lua string is bytes.
func flipCase(b []byte, first byte) {
	for i, c := range b {
		if c-first < 26 {
			b[i] ^= 'a' - 'A'
		}
	}
}

func transform(change func([]byte)) vm.Func {
	return func(m *vm.VM) int {
		s := m.Text(1)
		m.Alloc(len(s))
		m.Charge(vm.ByteScanned, len(s))
		b := []byte(s)
		change(b)
		return m.Return(vm.String(string(b)))
	}
}

// absolute resolves a position that may count from the end.
func absolute(position, length int) int {
	if position < 0 {
		position += length + 1
	}
	return max(position, 0)
}

func slice(s string, first, last int) string {
	first, last = max(absolute(first, len(s)), 1), min(absolute(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func substring(m *vm.VM) int {
	return m.Return(m.Substring(slice(m.Text(1), m.Int(2), m.IntOr(3, -1))))
}

func toBytes(m *vm.VM) int {
	s, first := m.Text(1), m.IntOr(2, 1)
	s = slice(s, first, m.IntOr(3, first))
	if len(s) > vm.MaxValues {
		m.Raise("stack overflow (string slice too long)")
	}
	m.Charge(vm.ResultMade, max(len(s)-1, 0))
	for i := range len(s) {
		m.Return(vm.Int(int(s[i])))
	}
	return len(s)
}

func fromBytes(m *vm.VM) int {
	out := vm.Buffer{VM: m}
	for i := 1; i <= m.Count(); i++ {
		c := m.Int(i)
		if c < 0 || c > 255 {
			m.BadArg(i, "invalid value")
		}
		out.AddBytes(byte(c))
	}
	return m.Return(out.Value())
}

func repeat(m *vm.VM) int {
	s, n := m.Text(1), min(max(m.Int(2), 0), math.MaxInt32)
	out, length := vm.Buffer{VM: m}, len(s)*n
	out.Reserve(length)
	for piece := s; out.Len() < length; piece = out.String() {
		out.Fill(piece[:min(len(piece), length-out.Len())])
	}
	return m.Return(out.Value())
}
