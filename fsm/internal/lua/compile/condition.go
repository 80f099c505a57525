package compile

import (
	"github.com/mayfly/mayfly/fsm/internal/lua/code"
	"github.com/mayfly/mayfly/fsm/internal/lua/syntax"
)

// jumpIf compiles a condition that jumps if its truth is the one wanted, and otherwise
// goes on. It adds the jumps to a list, for the caller to aim.
func (c *compiler) jumpIf(e *syntax.Expression, wanted bool, jumps []int) []int {
	free := c.free
	switch e.Kind {
	case syntax.Nil, syntax.False, syntax.True, syntax.Number, syntax.String:
		if wanted == (e.Kind != syntax.Nil && e.Kind != syntax.False) {
			c.at(e.Line)
			jumps = append(jumps, c.emit(code.Jump, 0, 0, 0, 0))
		}
	case syntax.Not:
		jumps = c.jumpIf(e.Left, !wanted, jumps)
	case syntax.And, syntax.Or:
		// The left side settles an or by being true, and an and by being false.
		if settling := e.Kind == syntax.Or; settling == wanted {
			jumps = c.jumpIf(e.Right, wanted, c.jumpIf(e.Left, wanted, jumps))
		} else {
			settled := c.jumpIf(e.Left, settling, nil)
			jumps = c.jumpIf(e.Right, wanted, jumps)
			c.land(settled...)
		}
	case syntax.Equal, syntax.NotEqual, syntax.Less, syntax.LessOrEqual, syntax.Greater, syntax.GreaterOrEqual:
		jumps = append(jumps, c.compare(e, wanted))
	default:
		jumps = append(jumps, c.emit(code.JumpIf, bit(wanted), c.operand(e), 0, 0))
	}
	c.free = free
	return jumps
}

// comparisons holds the jumps for each comparison. With two registers, a > b is b < a.
var comparisons = map[syntax.Kind]struct {
	op, withConstant code.Op
	swapped          bool
}{
	syntax.Equal:          {code.JumpIfEqual, code.JumpIfEqualConstant, false},
	syntax.NotEqual:       {code.JumpIfEqual, code.JumpIfEqualConstant, false},
	syntax.Less:           {code.JumpIfLess, code.JumpIfLessConstant, false},
	syntax.LessOrEqual:    {code.JumpIfAtMost, code.JumpIfAtMostConstant, false},
	syntax.Greater:        {code.JumpIfLess, code.JumpIfGreaterConstant, true},
	syntax.GreaterOrEqual: {code.JumpIfAtMost, code.JumpIfAtLeastConstant, true},
}

// compare is jumpIf for a comparison, and returns its one jump.
func (c *compiler) compare(e *syntax.Expression, wanted bool) int {
	how, when := comparisons[e.Kind], bit(wanted != (e.Kind == syntax.NotEqual))
	first := c.late(e.Left)
	if e.Right.Kind == syntax.Number || (e.Right.Kind == syntax.String && how.op == code.JumpIfEqual) {
		if constant := c.constant(e.Right); constant < code.Registers {
			c.at(e.Line)
			return c.emit(how.withConstant, when, c.read(first), constant, 0)
		}
	}
	right := c.operand(e.Right)
	left := c.read(first)
	if how.swapped {
		left, right = right, left
	}
	c.at(e.Line)
	return c.emit(how.op, when, left, right, 0)
}
