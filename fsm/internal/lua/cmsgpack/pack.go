// Package cmsgpack is the cmsgpack library: MessagePack with no binary or
// extension types.
package cmsgpack

import (
	"encoding/binary"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// Library is the global cmsgpack.
var Library = vm.Library(map[string]vm.Func{
	"pack":         pack,
	"unpack":       func(m *vm.VM) int { return unpack(m, 0, 0) },
	"unpack_one":   func(m *vm.VM) int { return unpack(m, 1, m.IntOr(2, 0)) },
	"unpack_limit": func(m *vm.VM) int { return unpack(m, m.Int(2), m.IntOr(3, 0)) },
}, map[string]vm.Value{"_NAME": vm.String("cmsgpack"), "_VERSION": vm.String("lua-cmsgpack 0.4.0")})

// The format's tags. Those of wider forms follow the first.
const (
	fixMap, fixArray, fixString = 0x80, 0x90, 0xa0
	tagNil, tagFalse, tagTrue   = 0xc0, 0xc2, 0xc3
	tagFloat32, tagFloat64      = 0xca, 0xcb
	tagUint8, tagInt8           = 0xcc, 0xd0
	tagString8                  = 0xd9
	tagArray16, tagMap16        = 0xdc, 0xde
	fixNegative                 = 0xe0
)

// maxNesting is the depth at which a table is packed as nil.
const maxNesting = 16

type packer struct{ vm.Buffer }

func pack(m *vm.VM) int {
	if m.Count() == 0 {
		m.BadArg(0, "MessagePack pack needs input.")
	}
	p := packer{vm.Buffer{VM: m}}
	for i := 1; i <= m.Count(); i++ {
		p.value(m.Arg(i), 0)
	}
	return m.Return(p.Value())
}

func (p *packer) tagged(tag byte, n uint64, size int) {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	p.AddBytes(tag)
	p.AddBytes(b[8-size:]...)
}

// narrowest writes n in the first of the forms, from size bytes up, that holds the magnitude.
func (p *packer) narrowest(tag byte, size int, n, magnitude uint64) {
	for size < 8 && magnitude>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	p.tagged(tag, n, size)
}

func (p *packer) header(n int, fixed byte, fixedLimit int, tag byte, size int) {
	if n < fixedLimit {
		p.AddBytes(fixed | byte(n))
	} else {
		p.narrowest(tag, size, uint64(n), uint64(n))
	}
}

func (p *packer) value(v vm.Value, depth int) {
	switch v.Type() {
	case vm.StringType:
		s, _ := v.AsString()
		p.header(len(s), fixString, 32, tagString8, 1)
		p.Add(s)
	case vm.NumberType:
		f, _ := v.AsNumber()
		p.number(f)
	case vm.BoolType:
		if v.IsTrue() {
			p.AddBytes(tagTrue)
		} else {
			p.AddBytes(tagFalse)
		}
	case vm.TableType:
		if depth == maxNesting {
			p.AddBytes(tagNil)
		} else {
			p.table(v.AsTable(), depth+1)
		}
	default:
		p.AddBytes(tagNil)
	}
}

func (p *packer) number(f float64) {
	switch n := number.Truncate(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.tagged(tagFloat32, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.tagged(tagFloat64, number.Bits(f), 8)
	case -32 <= n && n < 128:
		p.AddBytes(byte(n))
	case n > 0:
		p.narrowest(tagUint8, 1, uint64(n), uint64(n))
	default:
		p.narrowest(tagInt8, 1, uint64(n), uint64(^n)<<1)
	}
}

func (p *packer) table(t *vm.Table, depth int) {
	count, isArray := 0, true
	for key := range p.VM.Pairs(t) {
		// Pairs gives the keys of an array with no holes in order.
		p.VM.Charge(vm.ArgumentRead, 4)
		count++
		isArray = isArray && key.Equals(vm.Int(count))
	}
	if isArray {
		p.header(count, fixArray, 16, tagArray16, 2)
	} else {
		p.header(count, fixMap, 16, tagMap16, 2)
	}
	for key, v := range p.VM.Pairs(t) {
		if !isArray {
			p.value(key, depth)
		}
		p.value(v, depth)
	}
}
