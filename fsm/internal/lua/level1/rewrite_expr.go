package level1

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

const (
	// placeholder starts the string constants that link replaces.
	placeholder = "\x00\xff"
	// maxArguments is how many of a constructor's values are passed in registers.
	maxArguments = 12
	// maxPacked is the longest list that the compiler gets right.
	maxPacked = 25_000
	// shortString is the longest constant that is compared free of charge.
	shortString = 256
)

// use accounts for the compiler's search among a function's constants.
func (r *rewriter) use(constant string) {
	r.seen[constant] = true
	r.searched(len(r.seen))
}

// constant returns an expression for any value. Equal ids mean equal values.
func (r *rewriter) constant(line int, id string, v lua.LValue) ast.Expr {
	id = placeholder + id
	r.use(id)
	if r.constants[id] == nil {
		r.constants[id] = v
	}
	return at(line, &ast.StringExpr{Value: id})
}

func (r *rewriter) call(line int, id string, f primitive, args ...ast.Expr) *ast.FuncCallExpr {
	return at(line, &ast.FuncCallExpr{Func: r.constant(line, id, f.function()), Args: args, AdjustRet: true})
}

// counted charges for each value of an expression that may have many.
func (r *rewriter) counted(e ast.Expr) ast.Expr {
	call := r.call(e.Line(), "pass", passAll, e)
	call.AdjustRet = false
	return call
}

func isMultiple(e ast.Expr) bool {
	call, ok := e.(*ast.FuncCallExpr)
	return ok && !call.AdjustRet
}

func isSmallConstant(e ast.Expr) bool {
	if s, ok := e.(*ast.StringExpr); ok {
		return len(s.Value) <= shortString
	}
	_, ok := e.(ast.ConstExpr)
	return ok
}

// describe names an expression, before it is rewritten, as Lua's errors do.
func (r *rewriter) describe(expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.IdentExpr:
		if e.Value[0] != '(' {
			return fmt.Sprintf("%s '%s'", r.scope(e.Value), e.Value)
		}
	case *ast.AttrGetExpr:
		if key, ok := e.Key.(*ast.StringExpr); ok {
			return "field '" + key.Value + "'"
		}
		return "field '?'"
	}
	return ""
}

func (r *rewriter) list(exprs []ast.Expr) {
	for i, e := range exprs {
		exprs[i] = r.expr(e)
	}
}

func (r *rewriter) expr(expr ast.Expr) ast.Expr {
	r.descend(expr)
	defer func() { r.depth-- }()
	line := r.line
	switch e := expr.(type) {
	case *ast.NumberExpr:
		return r.number(e)
	case *ast.StringExpr:
		if strings.HasPrefix(e.Value, placeholder) {
			return r.constant(line, "string "+e.Value, lua.LString(e.Value))
		}
		r.use(e.Value)
	case *ast.IdentExpr:
		if r.scope(e.Value) == "global" {
			r.use(e.Value)
		}
	case *ast.Comma3Expr:
		if !e.AdjustRet {
			return r.counted(e)
		}
	case *ast.AttrGetExpr:
		name := r.describe(e.Object)
		return r.call(line, "get "+name, getter(name), r.expr(e.Object), r.expr(e.Key))
	case *ast.TableExpr:
		return r.table(e)
	case *ast.FuncCallExpr:
		r.callee(e)
		r.list(e.Args)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
		ordering := e.Operator != "==" && e.Operator != "~="
		if ordering || (!isSmallConstant(e.Lhs) && !isSmallConstant(e.Rhs)) {
			return r.call(line, e.Operator, comparisons[e.Operator], e.Lhs, e.Rhs)
		}
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
		switch e.Operator {
		case "%":
			return r.call(line, "%", calculate("__mod"), e.Lhs, e.Rhs)
		case "^":
			return r.call(line, "^", calculate("__pow"), e.Lhs, e.Rhs)
		}
		r.use(strconv.Itoa(r.search)) // folding may make a new constant
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryLenOpExpr:
		name := r.describe(e.Expr)
		return r.call(line, "# "+name, measurer(name), r.expr(e.Expr))
	case *ast.FunctionExpr:
		return r.call(line, "closure", noteClosure, r.function(e))
	}
	return expr
}

// number respells a literal, which the compiler would read by Go's rules.
func (r *rewriter) number(e *ast.NumberExpr) ast.Expr {
	n, ok := number.Parse(e.Value)
	if !ok {
		r.refuse("malformed number near '%.80s'", e.Value)
	}
	if math.Abs(n) > 1e300 || (n != 0 && math.Abs(n) < 1e-300) || len(e.Value) > 19 {
		r.searched(2000) // strconv may have needed its slow, exact method
		return r.constant(r.line, "number "+e.Value, lua.LNumber(n))
	}
	e.Value = strconv.FormatFloat(n, 'e', -1, 64)
	r.use(e.Value)
	return e
}

func (r *rewriter) callee(e *ast.FuncCallExpr) {
	switch slot, isField := e.Func.(*ast.AttrGetExpr); {
	case e.Func == nil:
		r.use(e.Method)
		e.Receiver = r.expr(e.Receiver)
	case isField:
		object, name := r.describe(slot.Object), r.describe(slot)
		get := calleeGetter(object, name)
		e.Func = r.call(r.line, "callee "+object+name, get, r.expr(slot.Object), r.expr(slot.Key))
	default:
		e.Func = r.expr(e.Func)
	}
}

func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	operands := []ast.Expr{e.Lhs, e.Rhs}
	for next, ok := e.Rhs.(*ast.StringConcatOpExpr); ok; next, ok = next.Rhs.(*ast.StringConcatOpExpr) {
		operands = append(operands[:len(operands)-1], next.Lhs, next.Rhs)
	}
	names := make([]string, len(operands))
	for i, operand := range operands {
		names[i] = r.describe(operand)
	}
	r.list(operands)
	return r.call(e.Line(), fmt.Sprintf(".. %q", names), joiner(names), single(operands)...)
}

// single cuts the last expression, the only one that could have many values, to one.
func single(exprs []ast.Expr) []ast.Expr {
	if len(exprs) > 0 && isMultiple(exprs[len(exprs)-1]) {
		exprs[len(exprs)-1].(*ast.FuncCallExpr).AdjustRet = true
	}
	return exprs
}

func (r *rewriter) table(e *ast.TableExpr) ast.Expr {
	var shape []byte
	var values, rest []ast.Expr
	for i, f := range e.Fields {
		switch value := r.expr(f.Value); {
		case f.Key != nil:
			shape, values = append(shape, shapePair), append(values, r.expr(f.Key), value)
		case i == len(e.Fields)-1 && isMultiple(value):
			rest = []ast.Expr{value}
		default:
			shape, values = append(shape, shapeItem), append(values, value)
		}
	}
	if len(values) > maxPacked {
		r.refuse("constructor has more than %d keys and values", maxPacked)
	}
	values = single(values)
	packed := len(values) > maxArguments
	if packed {
		list := at(e.Line(), &ast.TableExpr{})
		for _, value := range values {
			list.Fields = append(list.Fields, &ast.Field{Value: value})
		}
		values = []ast.Expr{list}
	}
	return r.call(e.Line(), "table "+string(shape), constructor(string(shape), packed), append(values, rest...)...)
}
