// Package cjson is the cjson library. It follows Redis's copy, not the JSON
// standard: strings are bytes, and numbers are read as C reads them.
package cjson

import (
	"fmt"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// option is a setting that a script may change for the rest of its run. One
// whose range is 0 to 1 is a boolean.
type option struct {
	name                 string
	initial, least, most int
}

// maxDepth bounds the depth options, for the sake of Go's stack.
const maxDepth = 10_000

var (
	sparseConvert = option{"cjson sparse convert", 0, 0, 1}
	sparseRatio   = option{"cjson sparse ratio", 2, 0, math.MaxInt32}
	sparseSafe    = option{"cjson sparse safe", 10, 0, math.MaxInt32}
	encodeDepth   = option{"cjson encode depth", 1000, 1, math.MaxInt32}
	decodeDepth   = option{"cjson decode depth", 1000, 1, math.MaxInt32}
	precision     = option{"cjson precision", 14, 1, 14}
	keepBuffer    = option{"cjson keep buffer", 1, 0, 1}
	encodeInvalid = option{"cjson encode invalid", 0, 0, 1}
	decodeInvalid = option{"cjson decode invalid", 1, 0, 1}
)

// invalidAsNull is encodeInvalid's third value.
const invalidAsNull = 2

// Library is the global cjson.
var Library = vm.Library(map[string]vm.Func{
	"encode": encode, "decode": decode,
	"encode_sparse_array":     configure(sparseConvert, sparseRatio, sparseSafe),
	"encode_max_depth":        configure(encodeDepth),
	"decode_max_depth":        configure(decodeDepth),
	"encode_number_precision": configure(precision),
	"encode_keep_buffer":      configure(keepBuffer),
	"encode_invalid_numbers":  configure(encodeInvalid),
	"decode_invalid_numbers":  configure(decodeInvalid),
}, map[string]vm.Value{"null": vm.Null, "_NAME": vm.String("cjson"), "_VERSION": vm.String("2.1.0")})

func (o option) get(m *vm.VM) int {
	if n, changed := m.Options[o.name]; changed {
		return n
	}
	return o.initial
}

func (o option) set(m *vm.VM, arg int) {
	switch v := m.Arg(arg); {
	case v.IsNil():
	case o.most > 1:
		m.Options[o.name] = min(max(m.Int(arg), o.least), o.most)
		if m.Options[o.name] != m.Int(arg) {
			m.BadArg(1, fmt.Sprintf("expected integer between %d and %d", o.least, o.most))
		}
	case v.Equals(vm.False) || v.Equals(vm.String("off")):
		m.Options[o.name] = 0
	case v.Equals(vm.True) || v.Equals(vm.String("on")):
		m.Options[o.name] = 1
	case v.Equals(vm.String("null")) && o == encodeInvalid:
		m.Options[o.name] = invalidAsNull
	default:
		m.BadArg(arg, fmt.Sprintf("invalid option '%s'", m.Text(arg)))
	}
}

func configure(options ...option) vm.Func {
	return func(m *vm.VM) int {
		if m.Count() > len(options) {
			m.BadArg(len(options)+1, "found too many arguments")
		}
		m.Charge(vm.Option, len(options))
		var values []vm.Value
		for i, o := range options {
			o.set(m, i+1)
			switch n := o.get(m); {
			case o.most > 1:
				values = append(values, vm.Int(n))
			case n == invalidAsNull:
				values = append(values, vm.String("null"))
			default:
				values = append(values, vm.Bool(n == 1))
			}
		}
		return m.Return(values...)
	}
}
