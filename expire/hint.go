package expire

import (
	"math/rand/v2"

	"github.com/mayfly/mayfly/keyspace"
)

// Hint is what one node remembers about the use of a key. It is no part of the
// replicated state. Zero means that nothing is known, as for a restored key.
//
// The top 30 bits are the time of last use in ticks of 16 ms, which wrap after
// 198 days. Under an LFU policy the low 8 of those hold the counter instead,
// which leaves the time good to 4 seconds. A flag tells the two forms apart, so
// hints stay meaningful when the policy changes.
type Hint uint32

const (
	hintCounted Hint = 1 << iota
	hintRead
	hintFlagBits = iota

	tickMillis  = 16
	tickMask    = 1<<(32-hintFlagBits) - 1
	counterMask = 0xff
	// aheadTicks is how far in the future a hint may lie and count as new, not
	// as nearly a whole wrap old. Nodes' clocks differ a little.
	aheadTicks = 3600_000 / tickMillis

	// newCounter gives a new key time to be used before it is the coldest.
	newCounter = 5
)

// Read reports whether a read on this node alone has used the key, so that
// other nodes know less about it than this one.
func (h Hint) Read() bool { return h&hintRead != 0 }

// AsRead returns the hint with Read set.
func (h Hint) AsRead() Hint { return h | hintRead }

func (h Hint) ticks() uint32 {
	if h&hintCounted != 0 {
		return uint32(h>>hintFlagBits) &^ counterMask
	}
	return uint32(h >> hintFlagBits)
}

// Meter reads and updates hints at one moment under one set of settings.
type Meter struct {
	Now keyspace.Millis
	// Since is when the keys with no hint were loaded.
	Since keyspace.Millis
	// LFU turns counting on. LogFactor and DecayMinutes are Redis's settings.
	LFU                     bool
	LogFactor, DecayMinutes int
}

func (m *Meter) ticks() uint32 { return uint32(m.Now/tickMillis) & tickMask }

func (m *Meter) hint(ticks uint32, counter int) Hint {
	if m.LFU {
		return Hint(ticks&^counterMask|uint32(counter))<<hintFlagBits | hintCounted
	}
	return Hint(ticks) << hintFlagBits
}

// Fresh returns the hint of a key made now.
func (m *Meter) Fresh() Hint { return m.hint(m.ticks(), newCounter) }

// Given returns the hint of a key that comes with its idle seconds or its counter. One that is negative is
// not known. As in Redis, only the one that the policy goes by is taken.
func (m *Meter) Given(idleSeconds int64, counter int) Hint {
	// A day short of where an age would look like a time in the future.
	const mostSeconds = (tickMask-aheadTicks)*tickMillis/1000 - 24*3600
	switch {
	case m.LFU && counter >= 0:
		return m.hint(m.ticks(), min(counter, counterMask))
	case !m.LFU && idleSeconds >= 0:
		age := (min(idleSeconds, mostSeconds)*1000 + tickMillis - 1) / tickMillis
		return m.hint((m.ticks()-uint32(age))&tickMask, 0)
	}
	return m.Fresh()
}

// Idle returns the time since the key was last used.
func (m *Meter) Idle(h Hint) keyspace.Millis {
	if h == 0 {
		return max(m.Now-m.Since, 0)
	}
	age := (m.ticks() - h.ticks()) & tickMask
	if age > tickMask-aheadTicks {
		return 0
	}
	return keyspace.Millis(age) * tickMillis
}

// Frequency returns the key's logarithmic counter, less its decay.
func (m *Meter) Frequency(h Hint) int {
	counter := newCounter
	if h&hintCounted != 0 {
		counter = int(h >> hintFlagBits & counterMask)
	}
	if m.DecayMinutes > 0 {
		counter -= int(m.Idle(h)/60_000) / m.DecayMinutes
	}
	return max(counter, 0)
}

// usesPerStep is how many uses it takes, on average, to raise a counter by one.
func (m *Meter) usesPerStep(counter int) int { return max(counter-newCounter, 0)*m.LogFactor + 1 }

// Touch returns the hint after the key has been used some number of times, now.
// It also returns how many uses the rise of the counter stands for. On average
// that equals uses, but it is mostly zero, so it is cheap to pass on to a leader.
func (m *Meter) Touch(h Hint, uses int) (next Hint, counted int) {
	if !m.LFU {
		return m.hint(m.ticks(), 0) | h&hintRead, 0
	}
	counter := m.Frequency(h)
	for ; uses > 0 && counter < counterMask; counter++ {
		step := m.usesPerStep(counter)
		if uses < step && rand.IntN(step) >= uses {
			break
		}
		uses, counted = uses-step, counted+step
	}
	return m.hint(m.ticks(), counter) | h&hintRead, counted
}

// Merge returns h with what another node knows: the later use and the higher
// counter. Both nodes have counted the same writes, so counters do not add up.
func (m *Meter) Merge(h, other Hint) Hint {
	if other == 0 {
		return h
	}
	later, counter := other, m.Frequency(other)
	if h != 0 {
		counter = max(counter, m.Frequency(h))
		if m.Idle(h) < m.Idle(other) {
			later = h
		}
	}
	if m.DecayMinutes > 0 {
		// The decay since the later use will be taken off again when it is read.
		counter = min(counter+int(m.Idle(later)/60_000)/m.DecayMinutes, counterMask)
	}
	return m.hint(later.ticks(), counter) | h&hintRead
}
