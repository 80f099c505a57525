package vm

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSource is the length of the longest source.
const MaxSource = 512 << 10

// Program is compiled source. Any number of VMs may run it at once.
type Program struct{ proto *lua.FunctionProto }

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
func Compile(chunk, source string) (p *Program, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: the source is longer than %d KiB", chunk, MaxSource>>10)
	}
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
	r := &rewriter{constants: map[string]Value{}}
	proto, err := lua.Compile(r.body(nil, statements), chunk)
	if err != nil {
		panic(explain(err, source))
	}
	r.link(proto)
	return &Program{proto}, nil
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
