package cjson

import (
	"fmt"
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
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
	e.m.Raise("Cannot serialise %s: %s", v.TypeName(), reason)
}

func (e *encoder) value(v vm.Value, depth int) {
	switch v.Type() {
	case vm.StringType:
		s, _ := v.AsString()
		e.text(s)
	case vm.NumberType:
		e.number(v)
	case vm.BoolType:
		e.out.Add(strconv.FormatBool(v.IsTrue()))
	case vm.NilType, vm.UserdataType:
		e.out.Add("null")
	case vm.TableType:
		depth++
		if depth > min(encodeDepth.get(e.m), maxDepth) {
			e.m.Raise("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v.AsTable()); n > 0 {
			e.array(v.AsTable(), n, depth)
		} else {
			e.object(v.AsTable(), depth)
		}
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *encoder) text(s string) {
	e.m.Charge(vm.ByteScanned, len(s))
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

func (e *encoder) number(n vm.Value) {
	f, _ := n.AsNumber()
	e.m.ChargeFormatting(f)
	switch {
	case !math.IsInf(f, 0) && !math.IsNaN(f) && precision.get(e.m) == precision.initial:
		e.out.Add(number.Format(f))
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		e.out.Add(strconv.FormatFloat(f, 'g', precision.get(e.m), 64))
	case encodeInvalid.get(e.m) == 0:
		e.refuse(n, "must not be NaN or Inf")
	case encodeInvalid.get(e.m) == invalidAsNull:
		e.out.Add("null")
	default:
		e.out.Add(number.Format(f))
	}
}

// arrayLength returns 0 for a table that is written as an object.
func (e *encoder) arrayLength(t *vm.Table) int {
	var largest, count float64
	for key := range e.m.Pairs(t) {
		e.m.Charge(vm.ArgumentRead, 2)
		n, _ := key.AsNumber()
		if n < 1 || n != math.Floor(n) {
			return 0
		}
		largest, count = max(largest, n), count+1
	}
	ratio := float64(sparseRatio.get(e.m))
	if ratio == 0 || largest <= count*ratio || largest <= float64(sparseSafe.get(e.m)) {
		return int(min(largest, math.MaxInt32))
	}
	if sparseConvert.get(e.m) == 0 {
		e.refuse(t.Value(), "excessively sparse array")
	}
	return 0
}

func (e *encoder) array(t *vm.Table, n, depth int) {
	separator := "["
	for i := range n {
		e.out.Add(separator)
		e.value(e.m.GetAt(t, i+1), depth)
		separator = ","
	}
	e.out.Add("]")
}

func (e *encoder) object(t *vm.Table, depth int) {
	e.out.Add("{")
	separator := ""
	for key, v := range e.m.Pairs(t) {
		e.out.Add(separator)
		switch key.Type() {
		case vm.StringType:
			e.value(key, depth)
		case vm.NumberType:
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
