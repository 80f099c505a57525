package cmsgpack

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

const maxDepth = 4000

type unpacker struct {
	m    *vm.VM
	rest string
}

// unpack returns up to limit values, after the next offset. With no limit and no
// offset it returns all the values alone.
func unpack(m *vm.VM, limit, offset int) int {
	input, all := m.Text(1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		m.Raise("Invalid request to unpack with offset of %d and limit of %d.", offset, len(input))
	} else if offset > len(input) {
		m.Raise("Start offset %d greater than input length %d.", offset, len(input))
	}
	u := unpacker{m, input[offset:]}
	var values []vm.Value
	for u.rest != "" && (all || len(values) < limit) {
		values = append(values, u.value(0))
		if len(values) > vm.MaxValues {
			m.Raise("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
	}
	if all {
		return m.Return(values...)
	}
	offset = len(input) - len(u.rest)
	if u.rest == "" {
		offset = -1
	}
	return m.Return(vm.Int(offset)) + m.Return(values...)
}

func (u *unpacker) take(n uint64) (s string) {
	if n > uint64(len(u.rest)) {
		u.m.Raise("Missing bytes in input.")
	}
	s, u.rest = u.rest[:n], u.rest[n:]
	return s
}

func (u *unpacker) uint(size uint64) (n uint64) {
	for _, c := range []byte(u.take(size)) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) value(depth int) vm.Value {
	u.m.Charge(vm.Unpacked, 1)
	if depth > maxDepth {
		u.m.Raise("stack overflow (data is nested too deeply)")
	}
	switch tag := u.uint(1); {
	case tag < fixMap || tag >= fixNegative:
		return vm.Int(int(int8(tag)))
	case tag < fixArray:
		return u.table(tag-fixMap, true, depth)
	case tag < fixString:
		return u.table(tag-fixArray, false, depth)
	case tag < tagNil:
		return u.m.Substring(u.take(tag - fixString))
	case tag == tagNil:
		return vm.Nil
	case tag == tagFalse || tag == tagTrue:
		return vm.Bool(tag == tagTrue)
	case tag == tagFloat32:
		return vm.Number(float64(math.Float32frombits(uint32(u.uint(4)))))
	case tag == tagFloat64:
		return vm.Number(math.Float64frombits(u.uint(8)))
	case tag-tagUint8 < 4:
		return vm.Number(float64(u.uint(1 << (tag - tagUint8))))
	case tag-tagInt8 < 4:
		size := uint64(1) << (tag - tagInt8)
		return vm.Number(float64(int64(u.uint(size)<<(64-8*size)) >> (64 - 8*size)))
	case tag-tagString8 < 3:
		return u.m.Substring(u.take(u.uint(1 << (tag - tagString8))))
	case tag >= tagArray16:
		return u.table(u.uint(2<<(tag&1)), tag >= tagMap16, depth)
	}
	u.m.Raise("Bad data format in input.")
	return vm.Nil
}

func (u *unpacker) table(n uint64, isMap bool, depth int) vm.Value {
	t := u.m.NewList(nil)
	for i := range n {
		key := vm.Number(float64(i + 1))
		if isMap {
			key = u.value(depth + 1)
		}
		u.m.RawSet(t, key, u.value(depth+1))
	}
	return t.Value()
}
