// Package arg reads the arguments that several command families share, by
// Redis's rules and with its errors.
package arg

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// Unit is one of the ways to state a deadline. The zero Unit is none of them.
type Unit uint8

// The units, under the names of SET's options.
const (
	EX   Unit = iota + 1 // seconds from now
	PX                   // milliseconds from now
	EXAT                 // Unix seconds
	PXAT                 // Unix milliseconds
)

var unitNames = [...]string{EX: "ex", PX: "px", EXAT: "exat", PXAT: "pxat"}

// UnitNamed returns the unit that an option names, or zero.
func UnitNamed(option []byte) Unit {
	for u := EX; u <= PXAT; u++ {
		if resp.Is(option, unitNames[u]) {
			return u
		}
	}
	return 0
}

func (u Unit) seconds() bool  { return u == EX || u == EXAT }
func (u Unit) relative() bool { return u == EX || u == PX }

// Time reads a moment as EXPIRE does. It may be in the past, zero or negative,
// so it is not yet a Deadline.
func (u Unit) Time(c *engine.Call, text []byte) (keyspace.Millis, error) {
	return u.read(c, text, math.MinInt64)
}

// Deadline reads a moment as SET does, which takes only positive numbers.
func (u Unit) Deadline(c *engine.Call, text []byte) (keyspace.Deadline, error) {
	at, err := u.read(c, text, 1)
	return keyspace.Deadline(at), err
}

func (u Unit) read(c *engine.Call, text []byte, least int64) (keyspace.Millis, error) {
	n, err := resp.Int(text)
	if err != nil {
		return 0, err
	}
	valid := n >= least
	if u.seconds() {
		valid = valid && math.MinInt64/1000 <= n && n <= math.MaxInt64/1000
		n *= 1000
	}
	if u.relative() {
		valid = valid && n <= math.MaxInt64-int64(c.Now)
		n += int64(c.Now)
	}
	if !valid {
		return 0, resp.Errorf("ERR invalid expire time in '%s' command", c.Spec.Name)
	}
	return keyspace.Millis(n), nil
}

// Express states a deadline that has not passed in the unit, as the TTL
// commands do: seconds are rounded to the nearest.
func (u Unit) Express(d keyspace.Deadline, now keyspace.Millis) int64 {
	n := int64(d)
	if u.relative() {
		n -= int64(now)
	}
	if u.seconds() {
		return n/1000 + n%1000/500
	}
	return n
}
