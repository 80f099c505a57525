package vm

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
)

// How much of a chunk's name Lua shows in an error while it runs, and while it is compiled.
const (
	runningNameBytes   = 60
	CompilingNameBytes = 80
)

// loaded describes a program that a run has compiled for itself.
type loaded struct {
	// name is the start of the chunk's name, and shown its form in errors.
	name, shown string
	bytes       int
	census      uint32
}

// LoadChunk returns the main function of code that belongs to this run. The caller has charged for the
// bytes, which stay in the count while any of its functions can be reached.
func (m *VM) LoadChunk(chunk *code.Chunk, name string, bytes int) Value {
	const keptName = 256
	p := NewProgram(chunk)
	p.loaded = &loaded{name: strings.Clone(name[:min(len(name), keptName)]), bytes: bytes,
		shown: strings.Clone(ShownName(name, runningNameBytes))}
	return p.Load(m)
}

// ShownName returns a chunk's name as Lua fits it into so many bytes. One that starts with "=" is a
// label, with "@" a file, and any other is taken for the source itself.
func ShownName(name string, room int) string {
	if label, found := strings.CutPrefix(name, "="); found {
		return label[:min(len(label), room-1)]
	}
	if file, found := strings.CutPrefix(name, "@"); found {
		if over := len(file) - (room - 8); over > 0 {
			return "..." + file[over:]
		}
		return file
	}
	start := name[:min(len(name), room-17)]
	if end := strings.IndexAny(start, "\r\n"); end >= 0 {
		start = start[:end]
	}
	if len(start) < len(name) {
		start += "..."
	}
	return `[string "` + start + `"]`
}

// loadedAt describes the code of the function so many calls up, if the run has loaded it.
func (m *VM) loadedAt(level int) *loaded {
	if f := m.luaFrame(level); f != nil {
		return f.function.program.loaded
	}
	return nil
}

// chunkAt names the code of the function so many calls up.
func (m *VM) chunkAt(level int) string {
	if l := m.loadedAt(level); l != nil {
		return l.shown
	}
	return m.chunk
}
