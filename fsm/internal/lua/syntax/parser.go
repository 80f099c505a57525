package syntax

import (
	"fmt"
	"slices"
)

// Lua 5.1's limits on source.
const (
	// maxDepth bounds how deeply blocks and expressions nest.
	maxDepth = 200
	// maxLocals bounds the variables in scope in one function.
	maxLocals = 200
	// maxCaptures bounds the outer variables that one function uses.
	maxCaptures = 60
)

type parser struct {
	lexer
	token token
	// lastLine is that of the token before.
	lastLine int32
	function *Function
	// scope holds the variables in scope, oldest first, and visible has them by name.
	scope   []*Variable
	visible map[string][]*Variable
	depth   int
}

// Parse returns a chunk as a variadic function, or an *Error.
func Parse(source string) (chunk *Function, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *Error:
			chunk, err = nil, problem
		default:
			panic(problem)
		}
	}()
	chunk = &Function{Variadic: true}
	p := parser{lexer: lexer{source: source, line: 1}, function: chunk, visible: map[string][]*Variable{}}
	p.advance()
	chunk.Body = p.statements()
	p.expect(endToken)
	return chunk, nil
}

func (p *parser) advance() {
	p.lastLine = p.token.line
	p.token = p.scan()
}

// following returns the kind of the token after the current one.
func (p *parser) following() string {
	ahead := p.lexer
	return ahead.scan().kind
}

func (p *parser) fail(format string, args ...any) {
	near := p.source[p.start:p.at]
	switch {
	case p.token.kind == endToken:
		near = endToken
	case p.token.kind == stringToken && near[0] != '[':
		near = near[:1] + p.token.text + near[:1]
	case near[0] < ' ' || near[0] == 0x7f:
		near = fmt.Sprintf("char(%d)", near[0])
	}
	p.failNear(near, fmt.Sprintf(format, args...))
}

func (p *parser) failLimit(f *Function, limit int, what string) {
	where := "main function"
	if f.outer != nil {
		where = fmt.Sprintf("function at line %d", f.Line)
	}
	panic(&Error{int(p.line), fmt.Sprintf("%s has more than %d %s", where, limit, what)})
}

// accept takes the token if it is of the kind.
func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.fail("'%s' expected", kind)
	}
}

// expectClosing takes the token that closes an opening one.
func (p *parser) expectClosing(kind string, opening token) {
	if p.token.kind != kind && opening.line != p.line {
		p.fail("'%s' expected (to close '%s' at line %d)", kind, opening.kind, opening.line)
	}
	p.expect(kind)
}

func (p *parser) name() string {
	name := p.token.text
	p.expect(nameToken)
	return name
}

// descend goes one level deeper. The caller comes back up.
func (p *parser) descend() {
	p.depth++
	if p.depth > maxDepth {
		panic(&Error{int(p.line), "chunk has too many syntax levels"})
	}
}

// variable returns a variable that is not yet in scope.
func (p *parser) variable(name string) *Variable { return &Variable{Name: name, Owner: p.function} }

func (p *parser) declare(variables ...*Variable) {
	for _, v := range variables {
		p.scope = append(p.scope, v)
		p.visible[v.Name] = append(p.visible[v.Name], v)
	}
	if len(p.scope)-p.function.scope > maxLocals {
		p.failLimit(p.function, maxLocals, "local variables")
	}
}

// leave ends the scope of all but the first n variables.
func (p *parser) leave(n int) {
	for _, v := range p.scope[n:] {
		p.visible[v.Name] = p.visible[v.Name][:len(p.visible[v.Name])-1]
	}
	p.scope = p.scope[:n]
}

// resolve returns what a name refers to. Each function between here and the
// variable's own captures it, to hand it on.
func (p *parser) resolve(name string) *Expression {
	candidates := p.visible[name]
	if len(candidates) == 0 {
		return &Expression{Kind: Global, Text: name, Line: p.lastLine}
	}
	v := candidates[len(candidates)-1]
	v.used = true
	for f := p.function; f != v.Owner && !slices.Contains(f.Captures, v); f = f.outer {
		if len(f.Captures) == maxCaptures {
			p.failLimit(f, maxCaptures, "upvalues")
		}
		v.Captured = true
		f.Captures = append(f.Captures, v)
	}
	return &Expression{Kind: Local, Variable: v, Line: p.lastLine}
}

// closure reads a function from its parameters on.
func (p *parser) closure(opening token, method bool) *Expression {
	f := &Function{outer: p.function, scope: len(p.scope), Line: int(opening.line)}
	p.function = f
	if method {
		f.Parameters = append(f.Parameters, p.variable("self"))
	}
	p.expect("(")
	for more := p.token.kind != ")"; more; more = !f.Variadic && p.accept(",") {
		switch {
		case p.accept("..."):
			f.Variadic = true
		case p.token.kind == nameToken:
			f.Parameters = append(f.Parameters, p.variable(p.name()))
		default:
			p.fail("<name> or '...' expected")
		}
	}
	p.declare(f.Parameters...)
	arg := p.variable("arg")
	if f.Variadic {
		p.declare(arg)
	}
	p.expect(")")
	f.Body = p.statements()
	p.expectClosing("end", opening)
	if arg.used {
		f.Arg = arg
	}
	p.leave(f.scope)
	p.function = f.outer
	return &Expression{Kind: Closure, Function: f, Line: p.lastLine}
}
