package syntax

// operator binds its operands with the given strengths. One that is weaker on
// its right groups to the right.
type operator struct {
	kind        Kind
	left, right int
}

const unaryStrength = 8

var (
	binaryOperators = map[string]operator{
		"or": {Or, 1, 1}, "and": {And, 2, 2},
		"==": {Equal, 3, 3}, "~=": {NotEqual, 3, 3}, "<": {Less, 3, 3}, "<=": {LessOrEqual, 3, 3},
		">": {Greater, 3, 3}, ">=": {GreaterOrEqual, 3, 3},
		"..": {Concat, 5, 4},
		"+":  {Add, 6, 6}, "-": {Subtract, 6, 6},
		"*": {Multiply, 7, 7}, "/": {Divide, 7, 7}, "%": {Modulo, 7, 7},
		"^": {Power, 10, 9},
	}
	unaryOperators = map[string]Kind{"not": Not, "-": Negate, "#": Length}
	literals       = map[string]Kind{"nil": Nil, "true": True, "false": False, numberToken: Number, stringToken: String}
)

func (p *parser) expression() *Expression { return p.strongerThan(0) }

func (p *parser) expressions() (list []*Expression) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

// strongerThan reads an expression up to the first operator that binds no more strongly.
func (p *parser) strongerThan(strength int) *Expression {
	p.descend()
	e := p.unary()
	for op := binaryOperators[p.token.kind]; op.left > strength; op = binaryOperators[p.token.kind] {
		p.advance()
		right := p.strongerThan(op.right)
		e = join(op.kind, e, right, p.lastLine)
	}
	p.depth--
	return e
}

func join(kind Kind, left, right *Expression, line int32) *Expression {
	switch {
	case kind == Concat && right.Kind == Concat:
		return &Expression{Kind: Concat, List: append([]*Expression{left}, right.List...), Line: line}
	case kind == Concat:
		return &Expression{Kind: Concat, List: []*Expression{left, right}, Line: line}
	case kind == And && (left.Kind == True || left.Kind == Number || left.Kind == String),
		kind == Or && (left.Kind == Nil || left.Kind == False):
		return single(right)
	}
	return &Expression{Kind: kind, Left: left, Right: right, Line: line}
}

// single cuts an expression to one value.
func single(e *Expression) *Expression {
	if e.Multiple() {
		return &Expression{Kind: Single, Left: e, Line: e.Line}
	}
	return e
}

func (p *parser) unary() *Expression {
	kind, ok := unaryOperators[p.token.kind]
	if !ok {
		return p.simple()
	}
	p.advance()
	operand := p.strongerThan(unaryStrength)
	switch {
	case kind == Negate && operand.Kind == Number:
		operand.Number = -operand.Number
	case kind == Not && (operand.Kind == Nil || operand.Kind == False):
		operand.Kind = True
	case kind == Not && (operand.Kind == True || operand.Kind == Number || operand.Kind == String):
		operand.Kind = False
	default:
		return &Expression{Kind: kind, Left: operand, Line: p.lastLine}
	}
	return operand
}

func (p *parser) simple() *Expression {
	t := p.token
	if kind, ok := literals[t.kind]; ok {
		p.advance()
		return &Expression{Kind: kind, Text: t.text, Number: t.number, Line: t.line}
	}
	switch t.kind {
	case "...":
		if !p.function.Variadic {
			p.fail("cannot use '...' outside a vararg function")
		}
		p.function.UsesDots = true
		p.advance()
		return &Expression{Kind: Dots, Line: t.line}
	case "{":
		return p.table()
	case "function":
		p.advance()
		t.line = p.line
		return p.closure(t, false)
	}
	e, _ := p.suffixed()
	return e
}

// suffixed reads a name or a parenthesis, and the indexes and calls that follow.
// The result is bare unless it is a parenthesis alone.
func (p *parser) suffixed() (e *Expression, bare bool) {
	opening := p.token
	switch {
	case opening.kind == nameToken:
		e, bare = p.resolve(p.name()), true
	case p.accept("("):
		e = single(p.expression())
		p.expectClosing(")", opening)
	default:
		p.fail("unexpected symbol")
	}
	for ; ; bare = true {
		switch kind := p.token.kind; {
		case p.accept("."):
			e = p.field(e)
		case p.accept("["):
			e = &Expression{Kind: Index, Left: e, Right: p.expression()}
			p.expect("]")
			e.Line = p.lastLine
		case p.accept(":"):
			e = p.arguments(&Expression{Kind: Method, Left: e, Text: p.name()})
		case kind == "(" || kind == "{" || kind == stringToken:
			e = p.arguments(&Expression{Kind: Call, Left: e})
		default:
			return e, bare
		}
	}
}

func (p *parser) field(object *Expression) *Expression {
	key := &Expression{Kind: String, Text: p.name()}
	return &Expression{Kind: Index, Left: object, Right: key, Line: p.lastLine}
}

func (p *parser) arguments(call *Expression) *Expression {
	opening := p.token
	call.Line = opening.line
	switch opening.kind {
	case "{", stringToken:
		call.List = []*Expression{p.simple()}
	case "(":
		if opening.line != p.lastLine {
			p.fail("ambiguous syntax (function call x new statement)")
		}
		p.advance()
		if p.token.kind != ")" {
			call.List = p.expressions()
		}
		p.expectClosing(")", opening)
	default:
		p.fail("function arguments expected")
	}
	return call
}

func (p *parser) table() *Expression {
	opening := p.token
	e := &Expression{Kind: Table, Line: opening.line}
	p.advance()
	for more := true; more && p.token.kind != "}"; more = p.accept(",") || p.accept(";") {
		var key *Expression
		if p.token.kind == nameToken && p.following() == "=" {
			key = &Expression{Kind: String, Text: p.name()}
		} else if p.accept("[") {
			key = p.expression()
			p.expect("]")
		}
		if key == nil {
			e.List = append(e.List, p.expression())
			continue
		}
		p.expect("=")
		value := p.expression()
		e.List = append(e.List, &Expression{Kind: Pair, Left: key, Right: value, Line: p.lastLine})
	}
	p.expectClosing("}", opening)
	return e
}
