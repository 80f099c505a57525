package document

import (
	"bytes"
	"cmp"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// Compare orders two numbers, or two strings by their code points. Other values have no order.
func Compare(m *meter.Meter, a, b Value) (order int, ordered bool) {
	m.Charge(meter.Visit)
	switch ka, kb := a.Kind(), b.Kind(); {
	case ka == Integer && kb == Integer:
		return compareIntegers(a.text, b.text), true
	case ka.IsNumber() && kb.IsNumber():
		return cmp.Compare(a.Float(m), b.Float(m)), true
	case ka == String && kb == String:
		return bytes.Compare(Unescape(m, a.Escaped()), Unescape(m, b.Escaped())), true
	}
	return 0, false
}

func compareIntegers(a, b []byte) int {
	switch {
	case a[0] == '-' && b[0] == '-':
		return compareIntegers(b[1:], a[1:])
	case a[0] == '-':
		return -1
	case b[0] == '-':
		return 1
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
}

// Equal reports whether two values are the same, whatever the order of their objects' members. Unless
// strict is set, 1 equals 1.0.
func Equal(m *meter.Meter, a, b Value, strict bool) bool {
	m.Charge(meter.Visit)
	switch kind := a.Kind(); {
	case kind.IsNumber() && !strict:
		order, ordered := Compare(m, a, b)
		return ordered && order == 0
	case kind != b.Kind():
		return false
	case !kind.HasMembers():
		m.Charge(meter.Read(min(len(a.text), len(b.text))))
		return bytes.Equal(a.text, b.text)
	case a.Count(m) != b.Count(m):
		return false
	case kind == Array:
		return a.Each(m, 0, func(rank int, _ []byte, member Value) bool {
			return Equal(m, member, b.At(m, rank), strict)
		})
	}
	return a.Each(m, 0, func(_ int, name []byte, member Value) bool {
		other, _ := b.Find(m, name)
		return Equal(m, member, other, strict)
	})
}
