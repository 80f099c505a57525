package faults

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// Deadlines are kept in cluster time, and the history in the machine's. These
// are the differences allowed.
const (
	// A key may not go sooner than earlySlack before its deadline, or be seen
	// later than lateSlack after it.
	earlySlack = 5 * millisecond
	lateSlack  = 1000 * millisecond
	// A restarted node has its time from a leader's message, so once it leads, a
	// relative TTL can start early by as long as that message took.
	startSlack = 250 * millisecond
)

// A cell is the model's state: one string key with a TTL.
//
// Expiry is a step that the model may take before any op, once the deadline can
// have passed, and must take once it surely has. It cannot be undone, so a key
// that one client has seen gone cannot be shown to another.
type cell struct {
	value string // empty if there is no key
	// The deadline is between soonest and latest. Both are zero if there is none.
	soonest, latest micros
	// clock is a time that has surely been reached, because a key has expired.
	// It keeps an op that never returned from excusing an early expiry.
	clock micros
}

var cellModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{cell{}} },
	Step: func(state, input, _ any) []any {
		var next []any
		for _, c := range state.(cell).step(input.(op)) {
			next = append(next, c)
		}
		return next
	},
	DescribeOperation: func(input, _ any) string { return input.(op).String() },
	DescribeState:     func(state any) string { return fmt.Sprintf("%+v", state) },
}

// step returns the states in which o can leave c: none if its reply is impossible.
func (c cell) step(o op) (next []cell) {
	if o.inDoubt() {
		next = append(next, c)
	}
	if o.Return < c.clock {
		return next
	}
	var before []cell
	if c.latest == 0 || o.Call <= c.latest+lateSlack {
		before = append(before, c)
	}
	if due := c.soonest - earlySlack; c.latest != 0 && o.Return >= due {
		before = append(before, cell{clock: max(c.clock, due)})
	}
	for _, b := range before {
		if after, reply := b.apply(o); o.inDoubt() || reply == o.text() {
			next = append(next, after)
		}
	}
	return next
}

func (c cell) apply(o op) (after cell, reply string) {
	exists, count := c.value != "", "0"
	if exists {
		count = "1"
	}
	switch o.Kind {
	case opGet:
		return c, c.value
	case opSwap:
		return c.holding(o.Value, o), c.value
	case opSetNX:
		if exists {
			return c, ""
		}
		fallthrough
	case opSet:
		return c.holding(o.Value, o), "OK"
	case opAppend:
		c.value += o.Value
		return c, strconv.Itoa(len(c.value))
	case opDel:
		return cell{clock: c.clock}, count
	case opPersist:
		if c.latest == 0 {
			return c, "0"
		}
		fallthrough
	case opExpire:
		if exists {
			c = c.holding(c.value, o)
		}
		return c, count
	}
	panic("the model has no " + o.Kind)
}

// holding returns the cell with a value, and with the deadline that o gives, if any.
func (c cell) holding(value string, o op) cell {
	c.value, c.soonest, c.latest = value, o.Deadline, o.Deadline
	if o.TTL != 0 {
		c.soonest, c.latest = o.Call+o.TTL-startSlack, o.Return+o.TTL
	}
	return c
}

// checkPatience bounds the search on one key.
const checkPatience = time.Minute

// A notLinearizable is a violation that comes with Porcupine's picture of it.
type notLinearizable struct {
	error
	page string
}

func (n notLinearizable) Unwrap() error { return n.error }

// checkLinearizable checks each key's ops against the model.
func checkLinearizable(ops []op) error {
	byKey := map[string][]op{}
	for _, o := range ops {
		// Leaving a refused write out makes any trace of it illegal.
		if o.Kind != opFinal && (o.Outcome == acked || o.inDoubt() && o.Kind != opGet) {
			byKey[o.Key] = append(byKey[o.Key], o)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if err := checkKey(byKey[key], checkPatience); err != nil {
			return fmt.Errorf("key %s: %w", key, err)
		}
	}
	return nil
}

func checkKey(ops []op, patience time.Duration) error {
	var history []porcupine.Operation
	for _, o := range ops {
		if o.inDoubt() {
			o.Return = lastChance(o, ops)
		}
		history = append(history, porcupine.Operation{
			ClientId: o.Client, Input: o, Call: int64(o.Call), Return: int64(o.Return),
		})
	}
	model := cellModel.ToModel()
	switch porcupine.CheckOperationsTimeout(model, history, patience) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("%w: Porcupine did not finish in %v", errInconclusive, patience)
	}
	_, info := porcupine.CheckOperationsVerbose(model, history, patience)
	var page strings.Builder
	if err := porcupine.Visualize(model, info, &page); err != nil {
		return violation("not linearizable, and there is no picture: %v", err)
	}
	return notLinearizable{violation("not linearizable"), page.String()}
}

// lastChance returns the time after which a write in doubt can no longer take effect.
func lastChance(o op, ops []op) micros {
	last := never
	for _, later := range ops {
		if later.Kind != opGet && later.follows(o) {
			last = min(last, later.Return)
		}
	}
	return last
}
