package vm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

// NewString charges for a string that has been built.
func (m *VM) NewString(s string) Value {
	m.Alloc(len(s) + stringBytes)
	m.Charge(newString, 1)
	return String(s)
}

// Substring returns part of another string. It is a copy, since a part that shared its
// bytes would keep all of them in memory, uncounted.
func (m *VM) Substring(part string) Value {
	switch {
	case m.AtLevelOne():
		return String(part)
	case len(part) == 1:
		return String(allBytes[part[0]:][:1])
	}
	out := Buffer{VM: m}
	out.Add(part)
	return out.Value()
}

var allBytes = func() string {
	var all [256]byte
	for i := range all {
		all[i] = byte(i)
	}
	return string(all[:])
}()

// ToNumber converts a number, or a string that spells one.
func (m *VM) ToNumber(v Value) (float64, bool) {
	s, ok := v.AsString()
	switch {
	case !ok:
		return v.AsNumber()
	case m.AtLevelOne():
		return m.parseAtLevelOne(s)
	}
	m.Spend(parsePrice + parsedBytePrice*len(s))
	s, _, _ = strings.Cut(s, "\x00") // where C stops reading
	f, ok := number.Parse(s)
	size := math.Abs(f)
	switch {
	case !ok || size != math.Trunc(size):
		m.Spend(parseFractionPrice)
	case size == 0 && strings.ContainsAny(s, "eE"):
		size = math.SmallestNonzeroFloat64
	}
	if len(s) > 19 || (size != 0 && size < 1e-300) || size > 1e300 {
		// strconv may have needed its slow, exact method.
		_, exponent := math.Frexp(min(size, math.MaxFloat64))
		m.Charge(LongDigits, 16+max(exponent, -exponent))
	}
	return f, ok
}

// ToString converts a string or a number.
func (m *VM) ToString(v Value) (string, bool) {
	if !v.isNumber() {
		return v.AsString()
	}
	m.ChargeFormatting(v.number())
	return number.Format(v.number()), true
}

// ChargeFormatting charges for writing a number to 14 digits.
func (m *VM) ChargeFormatting(f float64) {
	if math.Abs(f) < 1e14 && f == math.Trunc(f) {
		m.Charge(integerFormatted, 1)
	} else {
		m.Charge(fractionFormatted, 1)
	}
}

// Describe is tostring with no metamethod. In place of an address, a table or
// function gets a number, counted from 1 in each run.
func (m *VM) Describe(v Value) string {
	if s, ok := m.ToString(v); ok {
		return s
	}
	switch v.TypeName() {
	case "nil":
		return "nil"
	case "boolean":
		return strconv.FormatBool(v.IsTrue())
	case "userdata":
		return "userdata: (nil)"
	}
	m.Charge(objectNamed, 1)
	if m.ids == nil {
		m.ids = map[identity]int{}
	}
	if m.ids[v.identity()] == 0 {
		m.Alloc(m.prices.fieldBytes)
		m.ids[v.identity()] = len(m.ids) + 1
		m.memory.named = append(m.memory.named, v)
	}
	return fmt.Sprintf("%s: 0x%08x", v.TypeName(), m.ids[v.identity()])
}
