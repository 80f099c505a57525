// Package meter counts the work that a request does, and stops one that does too much.
//
// Every node must stop a write at the same point, also when it replays the log, so the meter reads
// no clock. The data structures charge it for what they do, at the prices in prices.go. A charge
// depends on the logical content and the arguments alone, never on layout or history.
//
// A command has two phases:
//
//	Start ---- reads, builds new values ---- Commit ---- changes stored values ---- end
//	           Charge past the limit panics              Charge only counts
//
// So a command that is stopped has changed nothing, and one that has begun to change things
// finishes. Code that is about to change much charges for all of it first, or calls Afford.
package meter

import (
	"iter"
	"math"
)

// Work is an amount of work. One unit is about a nanosecond of one processor.
type Work int64

// Unlimited is a limit that is never reached. Sums of a few such amounts do not overflow.
const Unlimited Work = math.MaxInt64 / 8

// Exhausted is the value with which Charge panics. Whoever runs the command recovers it.
type Exhausted struct{}

// Meter counts the work of one command or script, on one goroutine. A nil Meter counts nothing,
// which serves code that reads values outside any request.
type Meter struct {
	limit, left Work
	committed   bool
}

// Start begins a new count.
func (m *Meter) Start(limit Work) { *m = Meter{limit: limit, left: limit} }

// Charge counts work that is about to be done. Past the limit it panics with Exhausted, unless the
// command has committed.
func (m *Meter) Charge(w Work) {
	if m == nil {
		return
	}
	m.left -= w
	if m.left < 0 && !m.committed {
		panic(Exhausted{})
	}
}

// ChargeEach is Charge for n things at one price. They are things that exist, not a count that a
// client has asked for, so the product is far from overflowing.
func (m *Meter) ChargeEach(n int, price Work) { m.Charge(Work(n) * price) }

// Afford stops the command as Charge would, but otherwise counts nothing. It comes before changes
// that will be charged one by one after Commit, with an estimate of them all.
func (m *Meter) Afford(w Work) {
	if w > m.Spare() {
		m.Charge(max(m.left, 0) + 1)
	}
}

// Spare returns the most that can be charged without stopping the command.
func (m *Meter) Spare() Work {
	if m == nil || m.committed {
		return Unlimited
	}
	return m.left
}

// Each yields what the sequence does, and charges the price for each item.
func Each[T any](m *Meter, price Work, items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		items(func(item T) bool {
			m.Charge(price)
			return yield(item)
		})
	}
}

// Commit comes before the first change to anything stored. From then on Charge does not panic.
func (m *Meter) Commit() {
	if m != nil {
		m.committed = true
	}
}

// Committed reports whether the command has begun to change things.
func (m *Meter) Committed() bool { return m.committed }

// Reopen undoes Commit, at a point where what has been changed is complete in itself: before each
// command of a script, or after the removal of a key that was already dead.
func (m *Meter) Reopen() { m.committed = false }

// Left returns the work that may still be done. It is negative once the limit has been passed.
func (m *Meter) Left() Work { return m.left }

// Used returns the work charged since Start.
func (m *Meter) Used() Work { return m.limit - m.left }
