package cjson

import (
	"fmt"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// The bytes with a short escape, and its letter.
const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

var escapes = func() (table [256]string) {
	for c := range 0x20 {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table[0x7f] = `\u007f`
	for i := range len(escapedBytes) {
		table[escapedBytes[i]] = `\` + escapeLetters[i:i+1]
	}
	return table
}()

type encoder struct {
	m   *vm.VM
	out vm.Buffer
}

func encode(m *vm.VM) int {
	if m.Count() != 1 {
		m.BadArg(1, "expected 1 argument")
	}
	e := encoder{m, vm.Buffer{VM: m}}
	e.value(m.Arg(1), 0)
	return m.Return(e.out.Value())
}

func (e *encoder) refuse(v vm.Value, reason string) {
	e.m.Raise("Cannot serialise %s: %s", v.Type(), reason)
}

func (e *encoder) value(v vm.Value, depth int) {
	switch v := v.(type) {
	case lua.LString:
		e.text(string(v))
	case lua.LNumber:
		e.number(v)
	case lua.LBool:
		e.out.Add(v.String())
	case *lua.LNilType, *lua.LUserData:
		e.out.Add("null")
	case *vm.Table:
		depth++
		if depth > min(encodeDepth.get(e.m), maxDepth) {
			e.m.Raise("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v); n > 0 {
			e.array(v, n, depth)
		} else {
			e.object(v, depth)
		}
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *encoder) text(s string) {
	e.m.Step(len(s) / 8)
	e.out.Add(`"`)
	plain := 0
	for i := range len(s) {
		if escape := escapes[s[i]]; escape != "" {
			e.out.Add(s[plain:i])
			e.out.Add(escape)
			plain = i + 1
		}
	}
	e.out.Add(s[plain:])
	e.out.Add(`"`)
}

func (e *encoder) number(n lua.LNumber) {
	e.m.Step(8)
	switch f := float64(n); {
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		e.out.Add(strconv.FormatFloat(f, 'g', precision.get(e.m), 64))
	case encodeInvalid.get(e.m) == 0:
		e.refuse(n, "must not be NaN or Inf")
	case encodeInvalid.get(e.m) == invalidAsNull:
		e.out.Add("null")
	default:
		e.out.Add(vm.FormatNumber(f))
	}
}

// arrayLength returns 0 for a table that is written as an object.
func (e *encoder) arrayLength(t *vm.Table) int {
	var largest, count float64
	for key := range e.m.Pairs(t) {
		n, _ := key.(lua.LNumber)
		if n < 1 || float64(n) != math.Floor(float64(n)) {
			return 0
		}
		largest, count = max(largest, float64(n)), count+1
	}
	ratio := float64(sparseRatio.get(e.m))
	if ratio == 0 || largest <= count*ratio || largest <= float64(sparseSafe.get(e.m)) {
		return int(min(largest, math.MaxInt32))
	}
	if sparseConvert.get(e.m) == 0 {
		e.refuse(t, "excessively sparse array")
	}
	return 0
}

func (e *encoder) array(t *vm.Table, n, depth int) {
	separator := "["
	for i := range n {
		e.out.Add(separator)
		e.value(t.At(i+1), depth)
		separator = ","
	}
	e.out.Add("]")
}

func (e *encoder) object(t *vm.Table, depth int) {
	e.out.Add("{")
	separator := ""
	for key, v := range e.m.Pairs(t) {
		e.out.Add(separator)
		switch key := key.(type) {
		case lua.LString:
			e.text(string(key))
		case lua.LNumber:
			e.out.Add(`"`)
			e.number(key)
			e.out.Add(`"`)
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.Add(":")
		e.value(v, depth)
		separator = ","
	}
	e.out.Add("}")
}
