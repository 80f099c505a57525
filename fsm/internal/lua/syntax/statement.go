package syntax

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", endToken:
		return true
	}
	return false
}

// statements reads to the end of a block, and leaves its variables in scope.
func (p *parser) statements() (list []Statement) {
	p.descend()
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last = p.token.kind == "return" || p.token.kind == "break"
		list = p.appendStatement(list)
	}
	p.depth--
	return list
}

func (p *parser) block(variables ...*Variable) []Statement {
	defer p.leave(len(p.scope))
	p.declare(variables...)
	return p.statements()
}

func (p *parser) appendStatement(list []Statement) []Statement {
	opening := p.token
	switch {
	case p.accept("if"):
		return append(list, p.conditional(opening))
	case p.accept("while"):
		return append(list, &While{Condition: p.expression(), Body: p.loopBody(opening)})
	case p.accept("do"):
		body := p.block()
		p.expectClosing("end", opening)
		return append(list, &Do{body})
	case p.accept("for"):
		return append(list, p.forLoop(opening))
	case p.accept("repeat"):
		return append(list, p.repeatLoop(opening))
	case p.accept("function"):
		return append(list, p.functionStatement(opening))
	case p.accept("local"):
		return p.appendLocal(list)
	case p.accept("return"):
		if p.atBlockEnd() || p.token.kind == ";" {
			return append(list, &Return{})
		}
		return append(list, &Return{p.expressions()})
	case p.accept("break"):
		if p.function.loops == 0 {
			p.fail("no loop to break")
		}
		return append(list, &Break{})
	}
	return append(list, p.callOrAssignment())
}

func (p *parser) conditional(opening token) *If {
	s := &If{}
	for more := true; more; more = p.accept("elseif") {
		s.Conditions = append(s.Conditions, p.expression())
		p.expect("then")
		s.Bodies = append(s.Bodies, p.block())
	}
	if p.accept("else") {
		s.Bodies = append(s.Bodies, p.block())
	}
	p.expectClosing("end", opening)
	return s
}

func (p *parser) loopBody(opening token, variables ...*Variable) []Statement {
	p.expect("do")
	p.function.loops++
	body := p.block(variables...)
	p.function.loops--
	p.expectClosing("end", opening)
	return body
}

func (p *parser) repeatLoop(opening token) *Repeat {
	defer p.leave(len(p.scope))
	p.function.loops++
	body := p.statements()
	p.function.loops--
	p.expectClosing("until", opening)
	return &Repeat{Body: body, Condition: p.expression()}
}

func (p *parser) variables() (list []*Variable) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.variable(p.name()))
	}
	return list
}

func (p *parser) forLoop(opening token) *For {
	s := &For{Variables: p.variables()}
	switch {
	case len(s.Variables) == 1 && p.accept("="):
		s.Numeric, s.Values = true, []*Expression{p.expression()}
		p.expect(",")
		s.Values = append(s.Values, p.expression(), &Expression{Kind: Number, Number: 1})
		if p.accept(",") {
			s.Values[2] = p.expression()
		}
	case len(s.Variables) == 1 && p.token.kind != "in":
		p.fail("'=' or 'in' expected")
	default:
		p.expect("in")
		s.Line = p.line
		s.Values = p.expressions()
	}
	if s.Numeric {
		s.Line = p.line
	}
	s.Body = p.loopBody(opening, s.Variables...)
	return s
}

func (p *parser) functionStatement(opening token) *Assign {
	target, method := p.resolve(p.name()), false
	for !method && (p.token.kind == "." || p.token.kind == ":") {
		method = p.token.kind == ":"
		p.advance()
		target = p.field(target)
	}
	p.markAssigned(target)
	return &Assign{[]*Expression{target}, []*Expression{p.closure(opening, method)}, opening.line}
}

func (p *parser) appendLocal(list []Statement) []Statement {
	opening := p.token
	if !p.accept("function") {
		s := &Declare{Variables: p.variables()}
		if p.accept("=") {
			s.Values = p.expressions()
		}
		p.declare(s.Variables...)
		return append(list, s)
	}
	v := p.variable(p.name())
	p.declare(v)
	value := []*Expression{p.closure(opening, false)}
	if !v.Captured {
		return append(list, &Declare{[]*Variable{v}, value})
	}
	// The function calls itself, so its variable must exist before it does.
	v.Assigned = true
	target := []*Expression{{Kind: Local, Variable: v}}
	return append(list, &Declare{Variables: []*Variable{v}}, &Assign{target, value, p.lastLine})
}

func (p *parser) markAssigned(target *Expression) {
	if target.Kind == Local {
		target.Variable.Assigned = true
	}
}

func (p *parser) callOrAssignment() Statement {
	s := &Assign{}
	for more := true; more; more = p.accept(",") {
		target, bare := p.suffixed()
		isCall := target.Kind == Call || target.Kind == Method
		switch {
		case isCall && len(s.Targets) == 0:
			return target
		case isCall || !bare:
			p.fail("syntax error")
		case len(s.Targets) == maxLocals:
			p.failLimit(p.function, maxLocals, "variables in assignment")
		}
		p.markAssigned(target)
		s.Targets = append(s.Targets, target)
	}
	p.expect("=")
	s.Values = p.expressions()
	s.Line = p.lastLine
	return s
}
