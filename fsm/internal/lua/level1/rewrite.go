package level1

import (
	"fmt"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Limits on source, which keep the compiler's time and stack small.
const (
	maxDepth  = 1000
	maxLocals = 200
	// maxSearch bounds the compiler's linear searches for constants and names.
	maxSearch = 30_000_000
)

// rewriter changes a syntax tree so that each operation of unbounded cost, or
// on which the interpreter departs from Lua 5.1, calls a primitive. It names
// one by a string constant, which link replaces, so no script can reach it.
type rewriter struct {
	constants map[string]lua.LValue
	// locals are the variables in scope. Those from base on belong to the
	// current function, as do the constants in seen.
	locals []string
	base   int
	seen   map[string]bool

	line, depth, search int

	chunk string
	// splitting says to compile functions apart. lowestUsed is the position among the
	// locals of the oldest that the current function uses.
	splitting  bool
	apart      []compiledApart
	lowestUsed int
}

func (r *rewriter) refuse(format string, args ...any) {
	panic(refusal{r.line, fmt.Sprintf(format, args...)})
}

func (r *rewriter) descend(node ast.PositionHolder) {
	r.line = max(node.Line(), 1)
	r.depth++
	r.searched(r.depth)
	if r.depth > maxDepth {
		r.refuse("chunk has too many syntax levels")
	}
}

func (r *rewriter) searched(n int) {
	r.search += n
	if r.search > maxSearch {
		r.refuse("chunk is too complex")
	}
}

func (r *rewriter) declare(names ...string) {
	r.locals = append(r.locals, names...)
	if len(r.locals)-r.base > maxLocals {
		r.refuse("function has more than %d local variables", maxLocals)
	}
}

// scope is "local", "upvalue" or "global".
func (r *rewriter) scope(name string) string {
	r.searched(len(r.locals))
	if name == "arg" { // which the compiler declares by itself
		r.lowestUsed = -1
	}
	for i, local := range slices.Backward(r.locals) {
		if local == name {
			r.lowestUsed = min(r.lowestUsed, i)
			break
		}
	}
	switch {
	case slices.Contains(r.locals[r.base:], name):
		return "local"
	case slices.Contains(r.locals, name):
		return "upvalue"
	}
	return "global"
}

func at[N ast.PositionHolder](line int, node N) N {
	node.SetLine(line)
	return node
}

// body rewrites a function's statements.
func (r *rewriter) body(parameters []string, statements []ast.Stmt) []ast.Stmt {
	base, seen := r.base, r.seen
	r.base, r.seen = len(r.locals), map[string]bool{}
	statements = r.block(statements, parameters...)
	r.base, r.seen = base, seen
	return statements
}

func (r *rewriter) block(statements []ast.Stmt, names ...string) []ast.Stmt {
	outer := len(r.locals)
	r.declare(names...)
	statements = r.statements(statements)
	r.locals = r.locals[:outer]
	return statements
}

func (r *rewriter) statements(statements []ast.Stmt) (out []ast.Stmt) {
	for _, s := range statements {
		r.descend(s)
		// Only its last line tells "local function f" from "local f = function".
		if local, ok := s.(*ast.LocalAssignStmt); ok && s.LastLine() != 0 {
			r.declare(local.Names...)
			out = append(out, at(s.Line(), &ast.LocalAssignStmt{Names: local.Names}))
			s = at(s.Line(), &ast.AssignStmt{Lhs: []ast.Expr{r.variable(local.Names[0])}, Rhs: local.Exprs})
		}
		out = append(out, r.statement(s))
		r.depth--
	}
	return out
}

func (r *rewriter) statement(statement ast.Stmt) ast.Stmt {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
			return r.assignment(s.Lhs[0], s.Rhs[0])
		}
		return r.statement(r.spread(s))
	case *ast.LocalAssignStmt:
		r.list(s.Exprs)
		r.declare(s.Names...)
	case *ast.FuncCallStmt:
		s.Expr = r.expr(s.Expr)
	case *ast.DoBlockStmt:
		s.Stmts = r.block(s.Stmts)
	case *ast.WhileStmt:
		s.Condition, s.Stmts = r.expr(s.Condition), r.block(s.Stmts)
	case *ast.RepeatStmt:
		outer := len(r.locals)
		s.Stmts = r.statements(s.Stmts)
		s.Condition = r.expr(s.Condition)
		r.locals = r.locals[:outer]
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expr(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init = r.bound(s.Init, "initial value")
		s.Limit, s.Step = r.bound(s.Limit, "limit"), r.bound(s.Step, "step")
		s.Stmts = r.block(s.Stmts, s.Name)
	case *ast.GenericForStmt:
		// The compiler leaves stale values where the list is shorter than three.
		r.list(s.Exprs)
		names := []string{"(iterator)", "(state)", "(control)"}
		setup := at(s.Line(), &ast.LocalAssignStmt{Names: names, Exprs: s.Exprs})
		s.Exprs = []ast.Expr{r.variable(names[0]), r.variable(names[1]), r.variable(names[2])}
		s.Stmts = r.block(s.Stmts, s.Names...)
		return at(s.Line(), &ast.DoBlockStmt{Stmts: []ast.Stmt{setup, s}})
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			key := at(r.line, &ast.StringExpr{Value: s.Name.Method})
			target = at(r.line, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: key})
			s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
		}
		return r.assignment(target, s.Func)
	case *ast.ReturnStmt:
		r.list(s.Exprs)
		if len(s.Exprs) > 1 {
			if last := &s.Exprs[len(s.Exprs)-1]; isMultiple(*last) {
				*last = r.counted(*last)
			}
		}
	case *ast.LabelStmt, *ast.GotoStmt:
		r.refuse("Lua 5.1 has no goto")
	}
	return statement
}

func (r *rewriter) variable(name string) ast.Expr { return at(r.line, &ast.IdentExpr{Value: name}) }

func (r *rewriter) assignment(target, value ast.Expr) ast.Stmt {
	line := r.line
	if slot, ok := target.(*ast.AttrGetExpr); ok {
		name := r.describe(slot.Object)
		call := r.call(line, "set "+name, setter(name), r.expr(slot.Object), r.expr(slot.Key), r.expr(value))
		return at(line, &ast.FuncCallStmt{Expr: call})
	}
	if r.scope(target.(*ast.IdentExpr).Value) == "global" {
		return at(line, &ast.FuncCallStmt{Expr: r.call(line, "global", setGlobal, r.expr(value))})
	}
	// Given a variable as its target, the compiler may write to it before the
	// expression has finished reading it.
	return at(line, &ast.DoBlockStmt{Stmts: []ast.Stmt{
		at(line, &ast.LocalAssignStmt{Names: []string{"(value)"}, Exprs: []ast.Expr{r.expr(value)}}),
		at(line, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{r.variable("(value)")}}),
	}})
}

// spread turns a multiple assignment into single ones, by way of new variables.
func (r *rewriter) spread(s *ast.AssignStmt) ast.Stmt {
	var before, after []ast.Stmt
	values := at(r.line, &ast.LocalAssignStmt{Exprs: s.Rhs})
	for i, target := range s.Lhs {
		n := strconv.Itoa(i)
		if slot, ok := target.(*ast.AttrGetExpr); ok {
			names := []string{"(table)" + n, "(key)" + n}
			parts := []ast.Expr{slot.Object, slot.Key}
			before = append(before, at(r.line, &ast.LocalAssignStmt{Names: names, Exprs: parts}))
			slot.Object, slot.Key = r.variable(names[0]), r.variable(names[1])
		}
		values.Names = append(values.Names, "(value)"+n)
		value := []ast.Expr{r.variable("(value)" + n)}
		after = append(after, at(r.line, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: value}))
	}
	slices.Reverse(after)
	return at(r.line, &ast.DoBlockStmt{Stmts: slices.Concat(before, []ast.Stmt{values}, after)})
}

func (r *rewriter) bound(e ast.Expr, what string) ast.Expr {
	if e == nil {
		return nil
	}
	e = r.expr(e)
	if _, literal := e.(*ast.NumberExpr); literal {
		return e
	}
	return r.call(r.line, "for "+what, loopBound(what), e)
}
