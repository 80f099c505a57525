package documents

import (
	"errors"
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

var (
	errOverflow  = errors.New("numeric overflow")
	errNotFinite = errors.New("result is not a number")
)

// operation is arithmetic on two integers, which gives an integer or overflows, and on any other numbers.
type operation struct {
	integers func(a, b int64) (result int64, fits bool)
	floats   func(a, b float64) float64
	price    meter.Work
}

var (
	addition = operation{
		func(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) },
		func(a, b float64) float64 { return a + b }, meter.Allocation,
	}
	multiplication = operation{multiply, func(a, b float64) float64 { return float64(a * b) }, meter.Allocation}
	exponentiation = operation{power, number.Pow, 20 * meter.Float}
)

func multiply(a, b int64) (int64, bool) {
	product := a * b
	return product, a == 0 || (product/a == b && (a != -1 || b != math.MinInt64))
}

func power(base, exponent int64) (result int64, fits bool) {
	result, fits = 1, exponent >= 0
	for fits && exponent > 0 {
		if exponent%2 == 1 {
			result, fits = multiply(result, base)
		}
		exponent /= 2
		if fits && exponent > 0 {
			base, fits = multiply(base, base)
		}
	}
	return result, fits
}

func (op *operation) apply(m *meter.Meter, a, b document.Value) (document.Value, error) {
	m.Charge(op.price)
	if a.Kind() == document.Integer && b.Kind() == document.Integer {
		x, xFits := a.Int()
		y, yFits := b.Int()
		result, fits := op.integers(x, y)
		if !xFits || !yFits || !fits {
			return document.Value{}, errOverflow
		}
		return document.NewInt(result), nil
	}
	m.Charge(2 * meter.Float)
	result := op.floats(a.Float(m), b.Float(m))
	if math.IsInf(result, 0) || math.IsNaN(result) {
		return document.Value{}, errNotFinite
	}
	return document.NewFloat(result), nil
}

func calculate(op operation) engine.Handler {
	return func(c *engine.Call) error {
		operand, err := parseValue(c, c.Args[3])
		if err != nil {
			return err
		}
		if !operand.Kind().IsNumber() {
			return wrongKind(document.Float, operand.Kind())
		}
		u := update{kind: document.Float, listsAll: c.RESP3}
		u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
			result, err := op.apply(c.Meter(), v, operand.Value)
			if err != nil {
				return outcome{}, err
			}
			return outcome{applies: true, changed: true, value: result}, ed.Set(at, document.Parsed{Value: result})
		}
		outcomes, legacy, err := u.run(c, c.Args[2])
		if err == nil {
			writeNumbers(c, outcomes, legacy)
		}
		return err
	}
}

// writeNumbers replies with JSON text in RESP2, and with an array in RESP3.
func writeNumbers(c *engine.Call, outcomes []outcome, legacy bool) {
	switch {
	case c.RESP3:
		c.Out.Array(len(outcomes))
		for _, o := range outcomes {
			writeValue(c, o.value)
		}
	case legacy:
		v := lastApplied(outcomes).value
		c.Out.BulkFrom(v.Len(), v.Append)
	default:
		text := append(make([]byte, 0, 32), '[')
		for i, o := range outcomes {
			if i > 0 {
				text = append(text, ',')
			}
			if o.applies {
				text = o.value.Append(text)
			} else {
				text = append(text, "null"...)
			}
		}
		c.Out.Bulk(append(text, ']'))
	}
}
