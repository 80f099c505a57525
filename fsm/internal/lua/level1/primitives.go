package level1

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// primitive is what rewritten code calls in place of an operator. It reads its arguments from
// gopher-lua's stack, and returns how many values on top of that are its results.
type primitive func(in *interpreter) int

func (p primitive) function() *lua.LFunction {
	return &lua.LFunction{IsG: true, GFunction: func(l *lua.LState) int {
		in := l.Context().(*interpreter)
		in.m.Spend(3)
		return p(in)
	}}
}

var (
	// operators is gopher-lua's metatable for every type. It leads what gopher-lua
	// cannot do by itself to the VM.
	operators      = &lua.LTable{Metatable: lua.LNil}
	missingGlobals = &lua.LTable{Metatable: lua.LNil}
)

var arithmetic = map[string]func(a, b float64) float64{
	"__add": func(a, b float64) float64 { return a + b },
	"__sub": func(a, b float64) float64 { return a - b },
	"__mul": func(a, b float64) float64 { return a * b },
	"__div": func(a, b float64) float64 { return a / b },
	"__unm": func(a, _ float64) float64 { return -a },
	"__mod": number.Modulo,
	"__pow": math.Pow,
}

func init() {
	for event := range arithmetic {
		operators.RawSetString(event, calculate(event).function())
	}
	operators.RawSetString("__index", getter("").function())
	operators.RawSetString("__call", primitive(func(in *interpreter) int {
		handler := in.callable(in.arg(1), "")
		return in.results(in.m.CallAll(handler, in.args(1))...)
	}).function())
	missing := vm.NewFunction("?", vm.MissingGlobal).AsFunction()
	missingGlobals.RawSetString("__index", primitive(func(in *interpreter) int {
		return in.callShared(missing)
	}).function())
}

func calculate(name string) primitive {
	apply, event := arithmetic[name], vm.NewEvent(name)
	return func(in *interpreter) int {
		left, right := in.arg(1), in.arg(min(2, in.state.GetTop()))
		a, leftOK := in.m.ToNumber(left)
		b, rightOK := in.m.ToNumber(right)
		if leftOK && rightOK {
			return in.results(vm.Number(apply(a, b)))
		}
		handler := event.OfEither(left, right)
		if handler.IsNil() {
			if leftOK {
				left = right
			}
			in.m.Misuse("perform arithmetic on", left, "")
		}
		return in.results(in.m.Call(handler, left, right))
	}
}

func comparison(holds func(m *vm.VM, a, b vm.Value) bool) primitive {
	return func(in *interpreter) int { return in.results(vm.Bool(holds(in.m, in.arg(1), in.arg(2)))) }
}

var comparisons = map[string]primitive{
	"==": comparison((*vm.VM).Equal),
	"~=": comparison(func(m *vm.VM, a, b vm.Value) bool { return !m.Equal(a, b) }),
	"<":  comparison(func(m *vm.VM, a, b vm.Value) bool { return m.Less(a, b, false) }),
	"<=": comparison(func(m *vm.VM, a, b vm.Value) bool { return m.Less(a, b, true) }),
	">":  comparison(func(m *vm.VM, a, b vm.Value) bool { return m.Less(b, a, false) }),
	">=": comparison(func(m *vm.VM, a, b vm.Value) bool { return m.Less(b, a, true) }),
}

// callable returns the value's __call. In this file a name, such as "local 'x'", is for errors.
func (in *interpreter) callable(v vm.Value, name string) vm.Value {
	handler, ok := vm.Callable(v)
	if !ok {
		in.m.Misuse("call", v, name)
	}
	return handler
}

func (in *interpreter) index(name string) vm.Value {
	object := in.arg(1)
	if !object.Indexable() {
		in.m.Misuse("index", object, name)
	}
	return in.m.Index(object, in.arg(2))
}

func getter(name string) primitive {
	return func(in *interpreter) int { return in.results(in.index(name)) }
}

// calleeGetter reads a field that is about to be called.
func calleeGetter(name, fieldName string) primitive {
	return func(in *interpreter) int {
		v := in.index(name)
		in.callable(v, fieldName)
		return in.results(v)
	}
}

func setter(name string) primitive {
	return func(in *interpreter) int {
		object := in.arg(1)
		if object.AsTable() == nil {
			in.m.Misuse("index", object, name)
		}
		in.m.Assign(object, in.arg(2), in.arg(3))
		return 0
	}
}

func setGlobal(in *interpreter) int {
	in.m.Raise(vm.ReadOnlyText)
	return 0
}

func joiner(names []string) primitive {
	return func(in *interpreter) int {
		var few [8]vm.Value
		values := few[:0]
		for i := range names {
			values = append(values, in.arg(i+1))
		}
		return in.results(in.m.Concat(values, func(i int) string { return names[i] }))
	}
}

func measurer(name string) primitive {
	return func(in *interpreter) int {
		v := in.arg(1)
		if t := v.AsTable(); t != nil {
			return in.results(vm.Int(t.Len()))
		}
		s, ok := v.AsString()
		if !ok {
			in.m.Misuse("get length of", v, name)
		}
		return in.results(vm.Int(len(s)))
	}
}

// loopBound converts a bound of a numeric for, which may be a string.
func loopBound(what string) primitive {
	return func(in *interpreter) int {
		n, ok := in.m.ToNumber(in.arg(1))
		if !ok {
			in.m.Raise("'for' %s must be a number", what)
		}
		return in.results(vm.Number(n))
	}
}

// passAll returns its arguments, and charges for their number.
func passAll(in *interpreter) int {
	in.m.Spend(in.state.GetTop())
	return in.state.GetTop()
}

// noteClosure charges for a new closure and records the variables it captured.
func noteClosure(in *interpreter) int {
	captured := in.state.Get(1).(*lua.LFunction).Upvalues
	in.m.Alloc(80 + 64*len(captured))
	in.m.Spend(4 + len(in.open)*(len(captured)+2)/16)
	in.open = slices.DeleteFunc(in.open, (*lua.Upvalue).IsClosed)
	for _, variable := range captured {
		if !variable.IsClosed() && !slices.Contains(in.open, variable) {
			in.open = append(in.open, variable)
		}
	}
	return 1
}

// The letters of a table constructor's shape.
const (
	shapeItem = 'i' // one value
	shapePair = 'p' // a key and a value
)

// constructor builds a table from the values that the shape describes, which are
// the arguments or, if packed, the items of the first. Further arguments are items.
func constructor(shape string, packed bool) primitive {
	return func(in *interpreter) int {
		value, used := in.state.Get, 0
		if packed {
			value = in.state.Get(1).(*lua.LTable).RawGetInt
		}
		in.m.Spend(len(shape))
		items, pairs := make([]vm.Value, 0, in.state.GetTop()), [][2]vm.Value(nil)
		for _, kind := range []byte(shape) {
			used++
			if kind == shapeItem {
				items = append(items, in.lift(value(used)))
			} else {
				pairs = append(pairs, [2]vm.Value{in.lift(value(used)), in.lift(value(used + 1))})
				used++
			}
		}
		if packed {
			used = 1
		}
		t := in.m.NewList(append(items, in.args(used+1)...))
		for _, pair := range pairs {
			if n, _ := pair[0].AsNumber(); n < 1 || n > float64(len(items)) || n != math.Floor(n) {
				in.m.RawSet(t, pair[0], pair[1])
			}
		}
		return in.results(t.Value())
	}
}
