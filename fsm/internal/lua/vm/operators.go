package vm

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// maxChain bounds a chain of __index or __newindex tables.
const maxChain = 100

var (
	// operators is the interpreter's metatable for every type. It leads what the
	// interpreter cannot do by itself to this package.
	operators = &lua.LTable{Metatable: lua.LNil}
	// Null is cjson.null, the only userdata.
	Null Value = &lua.LUserData{Metatable: operators}

	missingGlobals = &lua.LTable{Metatable: lua.LNil}
	guardedGlobals = Library(map[string]Func{"__index": missingGlobal}, nil)
)

var arithmetic = map[lua.LString]func(a, b float64) float64{
	"__add": func(a, b float64) float64 { return a + b },
	"__sub": func(a, b float64) float64 { return a - b },
	"__mul": func(a, b float64) float64 { return a * b },
	"__div": func(a, b float64) float64 { return a / b },
	"__unm": func(a, _ float64) float64 { return -a },
	// The conversion keeps a processor from fusing the product and the difference.
	"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
	"__pow": math.Pow,
}

func init() {
	for event := range arithmetic {
		operators.RawSetString(string(event), Function("?", calculate(event)))
	}
	operators.RawSetString("__index", Function("?", func(m *VM) int { return m.Return(m.Index(m.Arg(1), m.Arg(2), "")) }))
	operators.RawSetString("__call", Function("?", func(m *VM) int {
		m.callable(m.Arg(1), "")
		return m.Return(m.CallAll(Metamethod(m.Arg(1), "__call"), m.Args(1))...)
	}))
	missingGlobals.RawSetString("__index", Function("?", missingGlobal))
}

func missingGlobal(m *VM) int {
	m.Throw(m.NewString(fmt.Sprintf("%s:%d: Script attempted to access nonexistent global variable '%s'", m.chunk, m.line(), m.Text(2))))
	return 0
}

// Metamethod returns a table's handler for an event, or nil.
func Metamethod(v Value, event lua.LString) Value {
	if t, ok := v.(*Table); ok {
		return t.Meta.Field(event)
	}
	return lua.LNil
}

func eitherMetamethod(a, b Value, event lua.LString) Value {
	if handler := Metamethod(a, event); handler != lua.LNil {
		return handler
	}
	return Metamethod(b, event)
}

// misuse raises a type error. The name is such as "local 'x'", or empty.
func (m *VM) misuse(verb string, v Value, name string) {
	if name == "" {
		m.Raise("attempt to %s a %s value", verb, v.Type())
	}
	m.Raise("attempt to %s %s (a %s value)", verb, name, v.Type())
}

func (m *VM) callable(v Value, name string) {
	if v.Type() != lua.LTFunction && Metamethod(v, "__call").Type() != lua.LTFunction {
		m.misuse("call", v, name)
	}
}

func calculate(event lua.LString) Func {
	apply := arithmetic[event]
	return func(m *VM) int {
		left, right := m.Arg(1), m.Arg(min(2, m.Count()))
		a, leftOK := m.ToNumber(left)
		b, rightOK := m.ToNumber(right)
		if leftOK && rightOK {
			return m.Return(lua.LNumber(apply(a, b)))
		}
		handler := eitherMetamethod(left, right, event)
		if handler == lua.LNil {
			if leftOK {
				left = right
			}
			m.misuse("perform arithmetic on", left, "")
		}
		return m.Return(m.Call(handler, left, right))
	}
}

// Index is object[key]. The name describes the object in an error.
func (m *VM) Index(object, key Value, name string) Value {
	for range maxChain {
		t, ok := object.(*Table)
		if !ok {
			if object.Type() != lua.LTString {
				m.misuse("index", object, name)
			}
			t = m.Methods
		}
		v := m.RawGet(t, key)
		if v != lua.LNil {
			return v
		}
		switch handler := t.Meta.Field("__index"); handler.Type() {
		case lua.LTNil:
			return v
		case lua.LTFunction:
			return m.Call(handler, object, key)
		default:
			m.Step(3)
			object, name = handler, ""
		}
	}
	m.Raise("loop in gettable")
	return nil
}

func (m *VM) assign(object, key, v Value, name string) {
	for range maxChain {
		t, ok := object.(*Table)
		if !ok {
			m.misuse("index", object, name)
		}
		switch handler := t.Meta.Field("__newindex"); {
		case t.readOnly:
			m.Raise(readOnlyText)
		case handler == lua.LNil || m.RawGet(t, key) != lua.LNil:
			m.RawSet(t, key, v)
			return
		case handler.Type() == lua.LTFunction:
			m.Call(handler, object, key, v)
			return
		default:
			m.Step(3)
			object, name = handler, ""
		}
	}
	m.Raise("loop in settable")
}

// concat joins the arguments from the right, a run of strings at a time.
func (m *VM) concat(names []string) Value {
	var scratch [8]string
	right := m.Arg(len(names))
	for i := len(names) - 1; i > 0; {
		if !lua.LVCanConvToString(m.Arg(i)) || !lua.LVCanConvToString(right) {
			handler := eitherMetamethod(m.Arg(i), right, "__concat")
			if handler == lua.LNil && lua.LVCanConvToString(m.Arg(i)) {
				m.misuse("concatenate", right, names[i])
			} else if handler == lua.LNil {
				m.misuse("concatenate", m.Arg(i), names[i-1])
			}
			right = m.Call(handler, m.Arg(i), right)
			i--
			continue
		}
		last, parts := i, scratch[:0]
		for i > 0 && lua.LVCanConvToString(m.Arg(i)) {
			i--
		}
		for j := i + 1; j <= last; j++ {
			parts = append(parts, m.Text(j))
		}
		end, _ := m.ToString(right)
		parts = append(parts, end)
		right = m.join(parts)
	}
	return right
}

func (m *VM) join(parts []string) Value {
	out, length := Buffer{VM: m}, 0
	for _, part := range parts {
		length += len(part)
	}
	m.Step(4)
	out.Reserve(length)
	for _, part := range parts {
		out.Fill(part)
	}
	return out.Value()
}

// RawEqual compares with no metamethod.
func (m *VM) RawEqual(a, b Value) bool {
	if s, ok := a.(lua.LString); ok {
		if t, ok := b.(lua.LString); ok && len(s) == len(t) {
			m.Scan(len(s))
		}
	}
	return a == b
}

func (m *VM) equal(a, b Value) bool {
	if m.RawEqual(a, b) {
		return true
	}
	result, _ := m.compareBy("__eq", a, b)
	return result
}

func (m *VM) compareBy(event lua.LString, a, b Value) (result, handled bool) {
	handler := Metamethod(a, event)
	if handler == lua.LNil || !m.RawEqual(handler, Metamethod(b, event)) {
		return false, false
	}
	return lua.LVAsBool(m.Call(handler, a, b)), true
}

// Less is a < b, or a <= b.
func (m *VM) Less(a, b Value, orEqual bool) bool {
	switch x := a.(type) {
	case lua.LNumber:
		if y, ok := b.(lua.LNumber); ok {
			return x < y || (orEqual && x == y)
		}
	case lua.LString:
		if y, ok := b.(lua.LString); ok {
			m.Scan(min(len(x), len(y)))
			return x < y || (orEqual && x == y)
		}
	}
	if orEqual {
		if result, handled := m.compareBy("__le", a, b); handled {
			return result
		}
		if result, handled := m.compareBy("__lt", b, a); handled {
			return !result
		}
	} else if result, handled := m.compareBy("__lt", a, b); handled {
		return result
	}
	if a.Type() == b.Type() {
		m.Raise("attempt to compare two %s values", a.Type())
	}
	m.Raise("attempt to compare %s with %s", a.Type(), b.Type())
	return false
}
