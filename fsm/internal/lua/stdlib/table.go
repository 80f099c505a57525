package stdlib

import "github.com/mayfly/mayfly/fsm/internal/lua/vm"

var tableLibrary = vm.Library(map[string]vm.Func{
	"concat": concat, "foreach": forEach, "foreachi": forEachItem, "insert": insert,
	"maxn": maxN, "remove": remove, "sort": sortItems,
	"getn": func(m *vm.VM) int { return m.Return(vm.Int(m.Len(m.Table(1)))) },
}, nil)

func concat(m *vm.VM) int {
	separator := ""
	if !m.Arg(2).IsNil() {
		separator = m.Text(2)
	}
	t, out := m.Table(1), vm.Buffer{VM: m}
	for i, last := m.IntOr(3, 1), m.IntOr(4, m.Len(t)); i <= last; i++ {
		s, ok := m.ToString(m.GetAt(t, i))
		if !ok {
			m.Raise("invalid value (%s) at index %d in table for 'concat'", t.At(i).TypeName(), i)
		}
		out.Add(s)
		if i < last {
			out.Add(separator)
		}
	}
	return m.Return(out.Value())
}

func forEach(m *vm.VM) int {
	for key, v := range m.Pairs(m.Table(1)) {
		if result := m.Call(m.Arg(2), key, v); !result.IsNil() {
			return m.Return(result)
		}
	}
	return 0
}

func forEachItem(m *vm.VM) int {
	t := m.Table(1)
	for i := range m.Len(t) {
		if result := m.Call(m.Arg(2), vm.Int(i+1), t.At(i+1)); !result.IsNil() {
			return m.Return(result)
		}
	}
	return 0
}

func insert(m *vm.VM) int {
	t := m.Table(1)
	end := m.Len(t) + 1
	at := end
	if m.Count() == 3 {
		at = m.Int(2)
	} else if m.Count() != 2 {
		m.Raise("wrong number of arguments to 'insert'")
	}
	m.Charge(vm.ItemShifted, max(end-at, 0))
	m.Charge(vm.KeyShifted, max(-at, 0))
	for i := end; i > at; i-- {
		m.SetAt(t, i, t.At(i-1))
	}
	m.SetAt(t, at, m.Arg(m.Count()))
	return 0
}

func remove(m *vm.VM) int {
	t := m.Table(1)
	end := m.Len(t)
	at := m.IntOr(2, end)
	if at < 1 || at > end {
		return 0
	}
	m.Charge(vm.ItemShifted, end-at)
	removed := t.At(at)
	for i := at; i < end; i++ {
		m.SetAt(t, i, t.At(i+1))
	}
	m.SetAt(t, end, vm.Nil)
	return m.Return(removed)
}

func maxN(m *vm.VM) int {
	var largest float64
	for key := range m.Pairs(m.Table(1)) {
		if n, ok := key.AsNumber(); ok {
			largest = max(largest, n)
		}
		m.Charge(vm.ArgumentRead, 2)
	}
	return m.Return(vm.Number(largest))
}

func sortItems(m *vm.VM) int {
	t, order := m.Table(1), m.Arg(2)
	if !order.IsNil() && order.Type() != vm.FunctionType {
		m.Expected(2, "function")
	}
	items := make([]vm.Value, m.Len(t))
	for i := range items {
		items[i] = t.At(i + 1)
	}
	m.Charge(vm.ValueMoved, len(items))
	mergeSort(items, m.Spare(items), func(a, b vm.Value) bool {
		m.Charge(vm.Comparison, 1)
		if order.IsNil() {
			return m.Less(a, b, false)
		}
		return m.Call(order, a, b).IsTrue()
	})
	for i, v := range items {
		m.SetAt(t, i+1, v)
	}
	return 0
}

// mergeSort sorts items, of which spare is a copy. A script can see the order
// of the comparisons, and that of Go's own sort may change with the release.
func mergeSort(items, spare []vm.Value, less func(a, b vm.Value) bool) {
	if len(items) < 2 {
		return
	}
	half := len(items) / 2
	left, right := spare[:half], spare[half:]
	mergeSort(left, items[:half], less)
	mergeSort(right, items[half:], less)
	for i := range items {
		if len(left) == 0 || (len(right) > 0 && less(right[0], left[0])) {
			items[i], right = right[0], right[1:]
		} else {
			items[i], left = left[0], left[1:]
		}
	}
}
