package level1

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua holds 14 KB for each function until the whole chunk is compiled: 430 MB for a source
// full of empty ones. So a function that captures nothing is compiled apart and trimmed at once.
// The constant true stands in for it, which also takes one instruction, on a negative line that
// tells which function it is. The code that results is the same.

// manyFunctions is the number from which that is worth doing.
const manyFunctions = 200

type compiledApart struct {
	proto *lua.FunctionProto
	line  int
}

// function rewrites a function expression, and returns it or its stand-in.
func (r *rewriter) function(e *ast.FunctionExpr) ast.Expr {
	outer, lowest := len(r.locals), r.lowestUsed
	r.lowestUsed = outer
	e.Stmts = r.body(e.ParList.Names, e.Stmts)
	captures := r.lowestUsed < outer
	r.lowestUsed = min(lowest, r.lowestUsed)
	if captures || !r.splitting {
		return e
	}
	holder, err := lua.Compile([]ast.Stmt{&ast.ReturnStmt{Exprs: []ast.Expr{e}}}, r.chunk)
	if err != nil {
		panic(explain(err, ""))
	}
	proto := holder.FunctionPrototypes[0]
	r.rejoin(proto)
	trim(proto)
	r.apart = append(r.apart, compiledApart{proto, e.Line()})
	return at(-len(r.apart), &ast.TrueExpr{})
}

// The fields of an instruction, from its high bits: operation (6), A (8), C (9), B (9).
func fields(word uint32) (op, a, b, c int) {
	return int(word >> 26), int(word >> 18 & 0xff), int(word & 0x1ff), int(word >> 9 & 0x1ff)
}

// rejoin puts functions in place of their stand-ins. It counts the registers again by the
// compiler's own rule, since that counts a stand-in's and not a closure's.
func (r *rewriter) rejoin(p *lua.FunctionProto) {
	var inner []*lua.FunctionProto
	highest := max(1, int(p.NumParameters))
	for pc := 0; pc < len(p.Code); pc++ {
		op, a, b, c := fields(p.Code[pc])
		line := p.DbgSourcePositions[pc]
		switch {
		case op == lua.OP_LOADBOOL && line < 0:
			p.Code[pc] = uint32(lua.OP_CLOSURE<<26 | a<<18 | len(inner))
			p.DbgSourcePositions[pc] = r.apart[-line-1].line
			inner = append(inner, r.apart[-line-1].proto)
		case op == lua.OP_CLOSURE:
			closure := p.FunctionPrototypes[c<<9|b]
			r.rejoin(closure)
			p.Code[pc] = uint32(lua.OP_CLOSURE<<26 | a<<18 | len(inner))
			inner = append(inner, closure)
			pc += int(closure.NumUpvalues)
		default:
			highest = max(highest, highestRegister(op, a, b, c))
		}
	}
	p.FunctionPrototypes, p.NumUsedRegisters = inner, uint8(highest+1)
}

func highestRegister(op, a, b, c int) int {
	switch op {
	case lua.OP_SETGLOBAL, lua.OP_SETUPVAL, lua.OP_EQ, lua.OP_LT, lua.OP_LE, lua.OP_TEST, lua.OP_TAILCALL,
		lua.OP_RETURN,
		lua.OP_FORPREP, lua.OP_FORLOOP, lua.OP_TFORLOOP, lua.OP_SETLIST, lua.OP_CLOSE, lua.OP_JMP, lua.OP_NOP:
		return 0
	case lua.OP_CALL:
		return a + c - 2
	case lua.OP_VARARG:
		return a + b - 1
	case lua.OP_SELF:
		return a + 1
	case lua.OP_LOADNIL:
		return b
	}
	return a
}
