package stdlib

import "github.com/mayfly/mayfly/fsm/internal/lua/vm"

var coroutineLibrary = vm.Library(map[string]vm.Func{
	"create":  func(m *vm.VM) int { return m.Return(newCoroutine(m).Value()) },
	"status":  func(m *vm.VM) int { return m.Return(vm.String(coroutineArgument(m).Status())) },
	"resume":  resume,
	"running": runningCoroutine,
	"wrap":    wrap,
	"yield":   vm.Yield,
}, nil)

func newCoroutine(m *vm.VM) *vm.Coroutine {
	co := m.NewCoroutine(m.Arg(1))
	if co == nil {
		m.BadArg(1, "Lua function expected")
	}
	return co
}

func coroutineArgument(m *vm.VM) *vm.Coroutine {
	co := m.Arg(1).AsCoroutine()
	if co == nil {
		m.BadArg(1, "coroutine expected")
	}
	return co
}

func resume(m *vm.VM) int {
	results, failure := m.Resume(coroutineArgument(m), m.Args(2))
	if failure != nil {
		return m.Return(vm.False, failure.Value)
	}
	return m.Return(vm.True) + m.Return(results...)
}

func runningCoroutine(m *vm.VM) int {
	if co := m.Running(); co != nil {
		return m.Return(co.Value())
	}
	return m.Return(vm.Nil)
}

func wrap(m *vm.VM) int {
	co := newCoroutine(m)
	return m.Return(m.NewClosure(func(m *vm.VM) int {
		results, failure := m.Resume(co, m.Args(1))
		if failure != nil {
			throwAt(m, failure.Value, 1)
		}
		return m.Return(results...)
	}, co.Value()))
}
