package level1

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// Program is compiled source. Any number of VMs may run it at once.
type Program struct {
	proto *lua.FunctionProto
	bytes int
}

// Load returns the program's main function, for a VM that New made.
func (p *Program) Load(m *vm.VM) vm.Value {
	return vm.Foreign(&lua.LFunction{Env: m.Interpreter().(*interpreter).state.Env, Proto: p.proto})
}

// Bytes is about how much memory the program holds, beside its source.
func (p *Program) Bytes() int { return p.bytes }

var emptyFunction = func() *lua.LFunction {
	proto, err := lua.Compile(nil, "")
	if err != nil {
		panic(err)
	}
	proto.IsVarArg = 0
	return &lua.LFunction{Proto: proto}
}()

// refusal is a reason not to compile.
type refusal struct {
	line   int
	reason string
}

// Compile compiles source. The chunk's name starts each error.
func Compile(chunk, source string) (*Program, error) {
	splitting := strings.Count(source, "function") >= manyFunctions
	for ; ; splitting = false {
		r := &rewriter{constants: map[string]lua.LValue{}, chunk: chunk, splitting: splitting}
		proto, err := r.compile(source)
		if err == nil {
			r.link(proto)
			return &Program{proto, 256*len(r.constants) + trim(proto)}, nil
		}
		// Only the whole chunk tells for sure whether there is an error, and which comes first.
		if !splitting {
			return nil, err
		}
	}
}

func (r *rewriter) compile(source string) (proto *lua.FunctionProto, err error) {
	chunk := r.chunk
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case refusal:
			err = fmt.Errorf("%s:%d: %s", chunk, problem.line, problem.reason)
		default:
			err = fmt.Errorf("%s: the compiler failed on this script", chunk)
		}
	}()
	statements, err := parse.Parse(strings.NewReader(source), chunk)
	if err != nil {
		panic(explain(err, source))
	}
	proto, err = lua.Compile(r.body(nil, statements), chunk)
	if err != nil {
		panic(explain(err, source))
	}
	if r.splitting {
		r.rejoin(proto)
	}
	return proto, nil
}

func explain(err error, source string) refusal {
	var syntax *parse.Error
	var compile *lua.CompileError
	switch {
	case errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF:
		return refusal{strings.Count(source, "\n") + 1, syntax.Message + " near '<eof>'"}
	case errors.As(err, &syntax):
		return refusal{syntax.Pos.Line, fmt.Sprintf("%s near '%.80s'", syntax.Message, syntax.Token)}
	case errors.As(err, &compile):
		return refusal{compile.Line, compile.Message}
	}
	return refusal{1, "syntax error"}
}

// link replaces the rewriter's placeholders among the constants.
func (r *rewriter) link(proto *lua.FunctionProto) {
	// The implicit arg table would be one of the interpreter's own.
	proto.IsVarArg &^= lua.VarArgNeedsArg
	for i, constant := range proto.Constants {
		if s, ok := constant.(lua.LString); ok && r.constants[string(s)] != nil {
			proto.Constants[i] = r.constants[string(s)]
		}
	}
	for _, inner := range proto.FunctionPrototypes {
		r.link(inner)
	}
}

// trim gives back the room that the compiler sets aside, some 14 KB for each function, and
// returns about how many bytes are left.
func trim(p *lua.FunctionProto) (bytes int) {
	p.Code, p.DbgSourcePositions = exactly(p.Code), exactly(p.DbgSourcePositions)
	p.Constants, p.FunctionPrototypes = exactly(p.Constants), exactly(p.FunctionPrototypes)
	p.DbgLocals, p.DbgCalls, p.DbgUpvalues = exactly(p.DbgLocals), exactly(p.DbgCalls), exactly(p.DbgUpvalues)
	// The interpreter needs this slice, which nothing exported can reach.
	texts := (*[]string)(reflect.ValueOf(p).Elem().FieldByName("stringConstants").Addr().UnsafePointer())
	*texts = exactly(*texts)
	bytes = 256 + 12*len(p.Code) + 48*len(p.Constants) + 40*len(p.DbgLocals) + 24*len(p.DbgCalls)
	for _, inner := range p.FunctionPrototypes {
		bytes += 8 + trim(inner)
	}
	return bytes
}

// exactly copies a slice, with no spare room.
func exactly[E any](list []E) []E { return append([]E(nil), list...) }
