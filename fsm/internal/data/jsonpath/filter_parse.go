package jsonpath

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxNesting is how many filters, parentheses and functions may lie inside one another.
const maxNesting = 32

// deeper is called on the way into one of those, and its result on the way out.
func (p *parser) deeper() func() {
	p.meter.Charge(2 * meter.Allocation)
	p.nesting++
	if p.nesting > maxNesting {
		p.fail(fmt.Sprintf("more than %d levels of nesting", maxNesting))
	}
	return func() { p.nesting-- }
}

func (p *parser) anyOf() condition {
	defer p.deeper()()
	return p.joined("||", func() condition { return p.joined("&&", p.negated) })
}

func (p *parser) joined(operator string, term func() condition) condition {
	terms := []condition{term()}
	for p.take(operator) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return junction{terms, operator == "||"}
}

func (p *parser) negated() condition {
	p.meter.Charge(3 * meter.Allocation)
	if p.take("!") {
		return negation{p.test()}
	}
	return p.test()
}

func (p *parser) test() condition {
	if p.take("(") {
		inner := p.anyOf()
		p.expect(")")
		return inner
	}
	if whole := p.take("match("); whole || p.take("search(") {
		subject := p.operand()
		p.expect(",")
		test := p.pattern(subject, whole)
		p.expect(")")
		return test
	}
	left := p.operand()
	switch {
	case p.take("=~"):
		return p.pattern(left, false)
	case p.take("=="):
		return &comparison{left: left, right: p.operand(), equal: true}
	case p.take("!="):
		return negation{&comparison{left: left, right: p.operand(), equal: true}}
	case p.take("<="):
		return &comparison{left: left, right: p.operand(), below: true, equal: true}
	case p.take(">="):
		return &comparison{left: left, right: p.operand(), above: true, equal: true}
	case p.take("<"):
		return &comparison{left: left, right: p.operand(), below: true}
	case p.take(">"):
		return &comparison{left: left, right: p.operand(), above: true}
	}
	exists, isQuery := left.(*query)
	if !isQuery {
		p.fail("expected a comparison")
	}
	return exists
}

func (p *parser) operand() operand {
	var result operand
	switch {
	case p.take("length("):
		defer p.deeper()()
		result = lengthOf{p.operand()}
	case p.take("count("):
		result = countOf{p.query()}
	case p.take("value("):
		result = p.query()
	case p.peek() == '@' || p.peek() == '$':
		return p.query()
	case p.peek() == '"' || p.peek() == '\'':
		return literal(p.quoted())
	default:
		return p.bareLiteral()
	}
	p.expect(")")
	return result
}

func (p *parser) query() *query {
	fromRoot := p.take("$")
	if !fromRoot {
		p.expect("@")
	}
	return &query{p.steps(nil), fromRoot}
}

// bareLiteral reads a number, true, false or null.
func (p *parser) bareLiteral() literal {
	start := p.at
	for p.at < len(p.text) && (!endsName[p.peek()] || p.peek() == '.') {
		p.at++
	}
	v, err := document.Parse(p.meter, p.text[start:p.at])
	if err != nil {
		p.at = start
		p.fail("expected a path, a function, a string, a number, true, false or null")
	}
	return literal(v.Value)
}
