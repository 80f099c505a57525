package level1

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// table is a vm.Table as gopher-lua sees it. Its own tables would allocate a gigabyte for
// t[6e7] = 1, and cannot be made read-only.
type table vm.Table

func (*table) String() string       { return "table" }
func (*table) Type() lua.LValueType { return lua.LTTable }

var null = &lua.LUserData{Metatable: operators}

// lift converts a value of gopher-lua's. Miscompiled code can read a register that holds none.
func (in *interpreter) lift(v lua.LValue) vm.Value {
	switch v := v.(type) {
	case lua.LNumber:
		return vm.Number(float64(v))
	case lua.LString:
		return vm.String(string(v))
	case *table:
		return (*vm.Table)(v).Value()
	case lua.LBool:
		return vm.Bool(bool(v))
	case *lua.LNilType:
		return vm.Nil
	case *lua.LUserData:
		return vm.Null
	case *lua.LFunction:
		if v.IsG && in.wrapped[v] != nil {
			return in.wrapped[v].Value()
		}
		return vm.Foreign(v)
	}
	return vm.Foreign[lua.LFunction](nil)
}

// lower is the reverse of lift.
func (in *interpreter) lower(v vm.Value) lua.LValue {
	switch v.Type() {
	case vm.NumberType:
		n, _ := v.AsNumber()
		return lua.LNumber(n)
	case vm.StringType:
		s, _ := v.AsString()
		return lua.LString(s)
	case vm.TableType:
		return (*table)(v.AsTable())
	case vm.BoolType:
		return lua.LBool(v.IsTrue())
	case vm.NilType:
		return lua.LNil
	case vm.UserdataType:
		return null
	case vm.FunctionType:
		if f := v.AsFunction(); f != nil {
			return in.wrap(f)
		}
		return vm.AsForeign[lua.LFunction](v)
	}
	return nil
}

// arg returns an argument of the running primitive, counting from 1.
func (in *interpreter) arg(i int) vm.Value { return in.lift(in.state.Get(i)) }

// args returns the arguments from the given one on, and charges for them.
func (in *interpreter) args(from int) []vm.Value {
	args := make([]vm.Value, max(in.state.GetTop()-from+1, 0))
	in.m.Spend(len(args))
	for i := range args {
		args[i] = in.arg(from + i)
	}
	return args
}

func (in *interpreter) push(values ...vm.Value) {
	for _, v := range values {
		in.state.Push(in.lower(v))
	}
}

// results pushes those of a primitive, and returns their number.
func (in *interpreter) results(values ...vm.Value) int {
	in.m.Spend(len(values))
	in.push(values...)
	return len(values)
}

// callShared runs a library function on the arguments of the running primitive.
func (in *interpreter) callShared(f *vm.Function) int {
	n := in.state.GetTop()
	for i := range n {
		in.m.Push(in.arg(i + 1))
	}
	pushed, results := in.m.CallLibrary(f, n)
	in.push(pushed...)
	return results
}

func (in *interpreter) wrap(f *vm.Function) *lua.LFunction {
	wrapper := in.wrappers[f]
	if wrapper == nil {
		wrapper = primitive(func(in *interpreter) int { return in.callShared(f) }).function()
		in.wrappers[f], in.wrapped[wrapper] = wrapper, f
	}
	return wrapper
}

// keptWrappers is more than the libraries have functions. Each call of gmatch makes another.
const keptWrappers = 256

// forgetWrappers keeps only those of the globals.
func (in *interpreter) forgetWrappers() {
	wrapped := in.wrapped
	in.wrappers, in.wrapped = map[*vm.Function]*lua.LFunction{}, map[*lua.LFunction]*vm.Function{}
	in.state.Env.ForEach(func(_, v lua.LValue) {
		if wrapper, ok := v.(*lua.LFunction); ok {
			in.wrappers[wrapped[wrapper]], in.wrapped[wrapper] = wrapper, wrapped[wrapper]
		}
	})
}
