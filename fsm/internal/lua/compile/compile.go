// Package compile turns Lua 5.1 source into code for a register machine.
//
// Registers are used as a stack: a function's variables lie at the bottom, in order
// of declaration, and the values of the expression under way lie above them. Jumps
// go exactly where the source says; no later pass joins or moves them.
package compile

import (
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/syntax"
)

// compiler compiles one function. It refuses by a panic with a *syntax.Error.
type compiler struct {
	*output
	source *syntax.Function

	code  []code.Instruction
	lines []int32
	names []code.Name
	// line is given to the instructions that follow.
	line int32
	// The registers below variables hold variables, and those from free on nothing.
	variables, free, mostUsed int
	// breaks holds the jumps out of the innermost loop.
	breaks []int
	// depth is how many expressions enclose the one under way.
	depth int
}

// output is what the functions of a chunk share.
type output struct {
	chunk   code.Chunk
	strings map[string]int
	numbers map[uint64]int
}

// Source compiles a chunk. An error starts with its line.
func Source(source string) (chunk *code.Chunk, err error) {
	tree, err := syntax.Parse(source)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *syntax.Error:
			chunk, err = nil, problem
		default:
			panic(problem)
		}
	}()
	out := &output{strings: map[string]int{}, numbers: map[uint64]int{}}
	out.function(tree, nil)
	// The copies have no spare room.
	return &code.Chunk{
		Functions: slices.Clone(out.chunk.Functions), Constants: slices.Clone(out.chunk.Constants),
		Code: slices.Clone(out.chunk.Code), Lines: slices.Clone(out.chunk.Lines), Names: slices.Clone(out.chunk.Names),
	}, nil
}

// function adds a function to the chunk, and returns its index.
func (o *output) function(source *syntax.Function, captures []code.Capture) int {
	c := compiler{output: o, source: source, line: int32(max(source.Line, 1))}
	c.reserve(len(source.Parameters))
	c.declare(source.Parameters)
	if source.Arg != nil {
		c.argTable()
	}
	c.statements(source.Body)
	c.emit(code.Return, 0, 0, 0, 0)

	start := int32(len(o.chunk.Code))
	for _, in := range c.code {
		if isJump(in.Op) {
			in.N += start
		}
		o.chunk.Code = append(o.chunk.Code, in)
	}
	for _, name := range c.names {
		name.At += start
		o.chunk.Names = append(o.chunk.Names, name)
	}
	o.chunk.Lines = append(o.chunk.Lines, c.lines...)
	o.chunk.Functions = append(o.chunk.Functions, code.Function{
		Start: start, Parameters: uint8(len(source.Parameters)), Registers: uint8(c.mostUsed),
		Variadic: source.Variadic, Captures: captures,
	})
	return len(o.chunk.Functions) - 1
}

func isJump(op code.Op) bool { return op >= code.Jump && op <= code.ForNext && op != code.ForCall }

// argTable declares arg, which is {n = select('#', ...), ...} unless the function uses the dots.
func (c *compiler) argTable() {
	value := &syntax.Expression{Kind: syntax.Nil}
	if !c.source.UsesDots {
		value = &syntax.Expression{Kind: syntax.Table, List: []*syntax.Expression{{Kind: syntax.Dots}}}
	}
	register := c.push(value)
	if !c.source.UsesDots {
		c.emit(code.CountDots, register, 0, 0, 0)
	}
	c.declare([]*syntax.Variable{c.source.Arg})
}

// emit adds an instruction, and returns its position.
func (c *compiler) emit(op code.Op, a, b, cc, n int) int {
	c.code = append(c.code, code.Instruction{Op: op, A: uint8(a), B: uint8(b), C: uint8(cc), N: int32(n)})
	c.lines = append(c.lines, c.line)
	return len(c.code) - 1
}

// at sets the line of the instructions that follow, if it is known.
func (c *compiler) at(line int32) {
	if line > 0 {
		c.line = line
	}
}

// aim sends jumps to a position.
func (c *compiler) aim(jumps []int, target int) {
	for _, jump := range jumps {
		c.code[jump].N = int32(target)
	}
}

// land sends jumps to the next instruction.
func (c *compiler) land(jumps ...int) { c.aim(jumps, len(c.code)) }

// reserve takes n registers, and returns the first.
func (c *compiler) reserve(n int) int {
	c.free += n
	if c.free >= code.Registers {
		panic(&syntax.Error{Line: int(c.line), Reason: "function or expression too complex"})
	}
	c.mostUsed = max(c.mostUsed, c.free)
	return c.free - n
}

func inCell(v *syntax.Variable) bool { return v.Captured && v.Assigned }

// declare makes variables of the last registers that were reserved.
func (c *compiler) declare(variables []*syntax.Variable) {
	for i, v := range variables {
		v.Register = c.free - len(variables) + i
		if inCell(v) {
			c.emit(code.NewCell, v.Register, 0, 0, 0)
		}
	}
	c.variables = c.free
}

// capture returns the index of an outer variable among this function's captures.
func (c *compiler) capture(v *syntax.Variable) int { return slices.Index(c.source.Captures, v) }

func (o *output) text(s string) int { return intern(o, o.strings, s, code.Constant{Text: s}) }

// constant returns the index of a literal string or number.
func (o *output) constant(e *syntax.Expression) int {
	if e.Kind == syntax.String {
		return o.text(e.Text)
	}
	return intern(o, o.numbers, math.Float64bits(e.Number), code.Constant{Number: e.Number, IsNumber: true})
}

func intern[K comparable](o *output, known map[K]int, key K, constant code.Constant) int {
	i, ok := known[key]
	if !ok {
		i = len(o.chunk.Constants)
		known[key] = i
		o.chunk.Constants = append(o.chunk.Constants, constant)
	}
	return i
}

// name records, for errors, what the last instruction finds in a register.
func (c *compiler) name(register int, e *syntax.Expression) {
	name := code.Name{At: int32(len(c.code) - 1), Register: uint8(register), Text: e.Text}
	switch {
	case e.Kind == syntax.Local && e.Variable.Name == "":
		return
	case e.Kind == syntax.Local && e.Variable.Owner == c.source:
		name.Role, name.Text = code.Local, e.Variable.Name
	case e.Kind == syntax.Local:
		name.Role, name.Text = code.Upvalue, e.Variable.Name
	case e.Kind == syntax.Global:
		name.Role = code.Global
	case e.Kind == syntax.Index && e.Right.Kind == syntax.String:
		name.Role, name.Text = code.Field, e.Right.Text
	case e.Kind == syntax.Index:
		name.Role, name.Text = code.Field, "?"
	default:
		return
	}
	c.names = append(c.names, name)
}

// nameAs is name for a value that no expression stands for.
func (c *compiler) nameAs(register int, role code.Role, text string) {
	c.names = append(c.names, code.Name{At: int32(len(c.code) - 1), Register: uint8(register), Role: role, Text: text})
}
