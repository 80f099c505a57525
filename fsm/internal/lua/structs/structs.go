// Package structs is the struct library, with the sizes and byte order of x86-64
// on every processor.
package structs

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// Library is the global struct.
var Library = vm.Library(map[string]vm.Func{"pack": pack, "unpack": unpack, "size": size}, nil)

const maxIntSize = 32

var sizes = map[byte]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 's': 0}

// format steps through the fields of a format string.
type format struct {
	m         *vm.VM
	rest      string
	bigEndian bool
	alignment int
	// The current field.
	kind byte
	size int
}

func newFormat(m *vm.VM) *format { return &format{m: m, rest: m.Text(1), alignment: 1} }

func (f *format) number(otherwise int) int {
	after := strings.TrimLeft(f.rest, "0123456789")
	digits := f.rest[:len(f.rest)-len(after)]
	f.rest = after
	if digits == "" {
		return otherwise
	}
	f.m.Charge(vm.ByteParsed, len(digits))
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		f.m.Raise("integral size overflow")
	}
	return int(n)
}

func (f *format) next() bool {
	for f.rest != "" && f.rest[0] != 0 {
		f.m.Charge(vm.StructField, 1)
		f.kind, f.rest = f.rest[0], f.rest[1:]
		switch f.kind {
		case ' ':
		case '<', '>':
			f.bigEndian = f.kind == '>'
		case '!':
			f.alignment = f.number(8)
			if f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
				f.m.Raise("alignment %d is not a power of 2", f.alignment)
			}
		case 'c':
			f.size = f.number(1)
			return true
		case 'i', 'I':
			f.size = f.number(4)
			if f.size > maxIntSize {
				f.m.Raise("integral size %d is larger than limit of %d", f.size, maxIntSize)
			}
			return true
		default:
			var known bool
			f.size, known = sizes[f.kind]
			if !known {
				f.m.BadArg(1, fmt.Sprintf("invalid format option '%s'", []byte{f.kind}))
			}
			return true
		}
	}
	return false
}

// padding is how many bytes go before the field at the offset.
func (f *format) padding(offset int) int {
	if f.size == 0 || f.kind == 'c' {
		return 0
	}
	unit := min(f.size, f.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// shift is the place, in bits, of the field's ith byte.
func (f *format) shift(i int) int {
	if f.bigEndian {
		i = f.size - 1 - i
	}
	return 8 * i
}

func pack(m *vm.VM) int {
	out, arg := vm.Buffer{VM: m}, 1
	for f := newFormat(m); f.next(); {
		out.Add(strings.Repeat("\x00", f.padding(out.Len())))
		if f.kind == 'x' {
			out.AddBytes(0)
			continue
		}
		arg++
		if f.kind != 'c' && f.kind != 's' {
			for i, n := 0, f.bits(m.Number(arg)); i < f.size; i++ {
				out.AddBytes(byte(n >> f.shift(i)))
			}
			continue
		}
		s := m.Text(arg)
		if len(s) < f.size {
			m.BadArg(arg+1, "string too short")
		} else if f.size > 0 {
			s = s[:f.size]
		}
		out.Add(s)
		if f.kind == 's' {
			out.AddBytes(0)
		}
	}
	return m.Return(out.Value())
}

func (f *format) bits(n float64) uint64 {
	switch {
	case f.kind == 'd':
		return number.Bits(n)
	case f.kind == 'f' && math.IsNaN(n):
		return 0xffc00000
	case f.kind == 'f':
		return uint64(math.Float32bits(float32(n)))
	}
	return number.Unsigned(n)
}

func (f *format) value(data string) float64 {
	var n uint64
	for i := range f.size {
		n |= uint64(data[i]) << f.shift(i)
	}
	switch unused := max(64-8*f.size, 0); {
	case f.kind == 'd':
		return math.Float64frombits(n)
	case f.kind == 'f':
		return float64(math.Float32frombits(uint32(n)))
	case f.kind >= 'a':
		return float64(int64(n<<unused) >> unused)
	}
	return float64(n)
}

func unpack(m *vm.VM) int {
	f, data, at := newFormat(m), m.Text(2), m.IntOr(3, 1)-1
	if at < 0 {
		m.BadArg(3, "offset must be 1 or greater")
	}
	var values []vm.Value
	for ; f.next(); at += f.size {
		at += f.padding(at)
		if f.kind == 'c' && f.size == 0 {
			f.size, values = previousSize(m, values), values[:max(len(values)-1, 0)]
		}
		if f.size < 0 || f.size > len(data)-at {
			m.BadArg(2, "data string too short")
		}
		switch f.kind {
		case 'x':
		case 'c':
			values = append(values, m.Substring(data[at:at+f.size]))
		case 's':
			s, _, ended := strings.Cut(data[at:], "\x00")
			m.Charge(vm.ByteCompared, len(s))
			if !ended {
				m.Raise("unfinished string in data")
			}
			values, f.size = append(values, m.Substring(s)), len(s)+1
		default:
			values = append(values, vm.Number(f.value(data[at:])))
		}
		if len(values) > vm.MaxValues {
			m.Raise("stack overflow (too many results)")
		}
	}
	return m.Return(append(values, vm.Int(at+1))...)
}

func previousSize(m *vm.VM, values []vm.Value) int {
	if len(values) > 0 {
		if n, ok := m.ToNumber(values[len(values)-1]); ok {
			return int(number.Truncate(n))
		}
	}
	m.Raise("format 'c0' needs a previous size")
	return 0
}

func size(m *vm.VM) int {
	total := 0
	for f := newFormat(m); f.next(); total += f.padding(total) + f.size {
		if f.kind == 's' {
			m.BadArg(1, "option 's' has no fixed size")
		} else if f.kind == 'c' && f.size == 0 {
			m.BadArg(1, "option 'c0' has no fixed size")
		}
	}
	return m.Return(vm.Int(total))
}
