package vm

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Truncate converts as C does on x86-64. Go leaves the result for a number out
// of range to the processor, and nodes may have different ones.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// Unsigned is Truncate for C's conversion to an unsigned integer.
func Unsigned(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(Truncate(f-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(f))
}

// FormatNumber is C's %.14g, which Lua 5.1 uses. A NaN has no sign, since that
// depends on the processor.
func FormatNumber(f float64) string {
	switch {
	case f != f:
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case f != 0 && math.Abs(f) < 1e14 && f == math.Trunc(f):
		return strconv.FormatInt(int64(f), 10)
	}
	return strconv.FormatFloat(f, 'g', 14, 64)
}

// Spaces are the bytes that C's isspace accepts.
const Spaces = " \t\n\v\f\r"

// ParseNumber reads what C's strtod does, with spaces around it.
func ParseNumber(s string) (float64, bool) {
	s = strings.Trim(s, Spaces)
	if strings.Contains(s, "_") {
		return 0, false
	}
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// ToNumber converts a number, or a string that spells one.
func (m *VM) ToNumber(v Value) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		m.Step(4 + len(v))
		f, ok := ParseNumber(string(v))
		if size := math.Abs(f); len(v) > 19 || (f != 0 && size < 1e-300) || size > 1e300 {
			m.Step(1000) // strconv may have needed its slow, exact method
		}
		return f, ok
	}
	return 0, false
}

// ToString converts a string or a number.
func (m *VM) ToString(v Value) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		m.Step(8)
		return FormatNumber(float64(v)), true
	}
	return "", false
}

// Describe is tostring with no metamethod. In place of an address, a table or
// function gets a number, counted from 1 in each run.
func (m *VM) Describe(v Value) string {
	if s, ok := m.ToString(v); ok {
		return s
	}
	switch v.Type() {
	case lua.LTNil, lua.LTBool:
		return v.String()
	case lua.LTUserData:
		return "userdata: (nil)"
	}
	m.Step(20)
	if m.ids[v] == 0 {
		m.Alloc(fieldBytes)
		m.ids[v] = len(m.ids) + 1
	}
	return fmt.Sprintf("%s: 0x%08x", v.Type(), m.ids[v])
}

// Bits is a number's binary form. Every NaN has that of 0/0 on x86-64.
func Bits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0xfff8 << 48
	}
	return math.Float64bits(f)
}
