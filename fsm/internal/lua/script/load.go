package script

import (
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/compile"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// Code that a script loads is never cached, so it is charged alike on every node. Its memory counts as
// the most that a source of its length can need.
const (
	loadWork           = 3000
	loadBytes          = 1024
	loadBytesPerSource = maxCodeBytes / roomySources
)

var errLongSource = fmt.Sprintf("the source is longer than %d KiB", maxSource>>10)

// loadString is Lua's loadstring. As in Redis, it takes only source, and no compiled code.
func loadString(m *vm.VM) int {
	source := m.Text(1)
	return loadSource(m, source, chunkName(m, source))
}

// load is Lua's load, which gets the source in pieces from a function.
func load(m *vm.VM) int {
	reader, name := m.Arg(1), chunkName(m, "=(load)")
	if reader.Type() != vm.FunctionType {
		m.Expected(1, "function")
	}
	var source strings.Builder
	for {
		results, failure := m.TryCall(reader, nil)
		if failure != nil {
			return m.Return(vm.Nil, failure.Value)
		}
		piece, ok := "", true
		if len(results) > 0 && !results[0].IsNil() {
			piece, ok = m.ToString(results[0])
		}
		switch {
		case !ok:
			return m.Return(vm.Nil, m.NewString(m.Where(1)+"reader function must return a string"))
		case piece == "":
			return loadSource(m, source.String(), name)
		case source.Len()+len(piece) > maxSource:
			return m.Return(vm.Nil, vm.String(errLongSource))
		}
		m.Charge(vm.ByteScanned, len(piece)) // for the copies that are made as the source grows
		m.Alloc(len(piece))
		m.Pin(len(piece))
		source.WriteString(piece)
	}
}

func chunkName(m *vm.VM, otherwise string) string {
	if m.Arg(2).IsNil() {
		return otherwise
	}
	return m.Text(2)
}

func loadSource(m *vm.VM, source, name string) int {
	if len(source) > maxSource {
		return m.Return(vm.Nil, vm.String(errLongSource))
	}
	bytes := loadBytes + loadBytesPerSource*len(source)
	m.Spend(loadWork + int(compileWork)*len(source))
	m.Alloc(bytes)
	chunk, err := compile.Source(source)
	if err != nil {
		return m.Return(vm.Nil, m.NewString(vm.ShownName(name, vm.CompilingNameBytes)+":"+err.Error()))
	}
	return m.Return(m.LoadChunk(chunk, name, bytes))
}
