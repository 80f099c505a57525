package vm

// maxChain bounds a chain of __index or __newindex tables.
const maxChain = 100

// Event is the key of a metamethod.
type Event struct{ key Value }

// NewEvent returns the event with a name such as __index.
func NewEvent(name string) Event { return Event{String(name).hashed()} }

var (
	indexEvent, newIndexEvent = NewEvent("__index"), NewEvent("__newindex")
	concatEvent, callEvent    = NewEvent("__concat"), NewEvent("__call")
	equalEvent                = NewEvent("__eq")
	lessEvent, atMostEvent    = NewEvent("__lt"), NewEvent("__le")
)

// Of returns a table's handler for the event, or nil.
func (e Event) Of(v Value) Value {
	if t := v.AsTable(); t != nil {
		return t.Meta.field(e.key)
	}
	return Nil
}

// OfEither returns the first operand's handler, or else the second's.
func (e Event) OfEither(a, b Value) Value {
	if handler := e.Of(a); !handler.IsNil() {
		return handler
	}
	return e.Of(b)
}

// Indexable reports whether the value has fields to read.
func (v Value) Indexable() bool { return v.has(tableTag) || v.has(stringTag) }

// Index is object[key].
func (m *VM) Index(object, key Value) Value {
	for range maxChain {
		if !object.Indexable() {
			m.Misuse("index", object, "")
		}
		t := object.AsTable()
		if t == nil {
			t = m.Methods
		}
		v := m.RawGet(t, key)
		if !v.IsNil() {
			return v
		}
		switch handler := t.Meta.field(indexEvent.key); handler.Type() {
		case NilType:
			return v
		case FunctionType:
			return m.Call(handler, object, key)
		default:
			m.Charge(metatableFollowed, 1)
			object = handler
		}
	}
	m.fault("loop in gettable")
	return Nil
}

// Assign is object[key] = v.
func (m *VM) Assign(object, key, v Value) {
	for range maxChain {
		t := object.AsTable()
		if t == nil {
			m.Misuse("index", object, "")
		}
		switch handler := t.Meta.field(newIndexEvent.key); {
		case t.readOnly:
			m.fault(ReadOnlyText)
		case handler.IsNil() || !m.RawGet(t, key).IsNil():
			m.RawSet(t, key, v)
			return
		case handler.Type() == FunctionType:
			m.Call(handler, object, key, v)
			return
		default:
			m.Charge(metatableFollowed, 1)
			object = handler
		}
	}
	m.fault("loop in settable")
}

// Concat joins values from the right, a run of strings at a time. It changes them, so they
// must not lie on the stack. For an error, name describes one of them.
func (m *VM) Concat(values []Value, name func(i int) string) Value {
	last := len(values) - 1
	for last > 0 {
		first := last - 1
		if left, right := values[first], values[last]; left.IsText() && right.IsText() {
			for first > 0 && values[first-1].IsText() {
				first--
			}
			values[first] = m.join(values[first : last+1])
		} else if handler := concatEvent.OfEither(left, right); !handler.IsNil() {
			values[first] = m.Call(handler, left, right)
		} else if left.IsText() {
			m.Misuse("concatenate", right, name(last))
		} else {
			m.Misuse("concatenate", left, name(first))
		}
		last = first
	}
	return values[0]
}

func (m *VM) join(values []Value) Value {
	var scratch [8]string
	parts, length := scratch[:0], 0
	for _, v := range values {
		part, _ := m.ToString(v)
		parts, length = append(parts, part), length+len(part)
	}
	m.Charge(stringsJoined, 1)
	m.Charge(partJoined, len(parts))
	out := Buffer{VM: m}
	out.Reserve(length)
	for _, part := range parts {
		out.Fill(part)
	}
	return out.Value()
}

// RawEqual compares with no metamethod.
func (m *VM) RawEqual(a, b Value) bool {
	if a.length() == b.length() {
		m.Charge(ByteCompared, a.length())
	}
	return a.Equals(b)
}

// Equal is a == b.
func (m *VM) Equal(a, b Value) bool {
	if m.RawEqual(a, b) {
		return true
	}
	result, _ := m.compareBy(equalEvent, a, b)
	return result
}

func (m *VM) compareBy(event Event, a, b Value) (result, handled bool) {
	handler := event.Of(a)
	if handler.IsNil() || !m.RawEqual(handler, event.Of(b)) {
		return false, false
	}
	return m.Call(handler, a, b).IsTrue(), true
}

// Less is a < b, or a <= b.
func (m *VM) Less(a, b Value, orEqual bool) bool {
	switch {
	case a.isNumber() && b.isNumber():
		return a.number() < b.number() || (orEqual && a.number() == b.number())
	case a.has(stringTag) && b.has(stringTag):
		m.Charge(ByteCompared, min(a.length(), b.length()))
		if orEqual {
			return a.text() <= b.text()
		}
		return a.text() < b.text()
	case orEqual:
		if result, handled := m.compareBy(atMostEvent, a, b); handled {
			return result
		}
		if result, handled := m.compareBy(lessEvent, b, a); handled {
			return !result
		}
	default:
		if result, handled := m.compareBy(lessEvent, a, b); handled {
			return result
		}
	}
	if a.Type() == b.Type() {
		m.fault("attempt to compare two %s values", a.TypeName())
	}
	m.fault("attempt to compare %s with %s", a.TypeName(), b.TypeName())
	return false
}
