// Package expire decides which keys a leader should remove, and when: the
// cycle's schedule, the strategies that find dead keys, and eviction victims.
// Given a clock and a budget it returns a plan, and never changes the keyspace.
// The caller keeps writers out while a plan is made.
package expire

import "time"

// Budget bounds one plan. A plan becomes one log entry, so Keys and Bytes bound
// how long a client's write can wait behind it, and Until bounds how long the
// planner holds the keyspace. A planner takes one small step even with no time
// left, so it always makes progress.
type Budget struct {
	// Keys is the most keys to name.
	Keys int
	// Bytes of names end the plan. The last name may cross the limit.
	Bytes int
	Clock func() time.Time
	Until time.Time
}

func (b Budget) spent() bool { return !b.Clock().Before(b.Until) }

// Key names a key in a database.
type Key struct {
	DB   int
	Name []byte
}

// Plan is a list of keys to remove, in order. It shares nothing with the keyspace.
type Plan struct {
	Keys []Key
	// More reports that the budget ended the plan before the work did.
	More bool

	bytes int
	// names is the block that the latest names were copied to.
	names []byte
}

// Add appends a copy of the name.
func (p *Plan) Add(db int, name []byte) {
	if len(name) > cap(p.names)-len(p.names) {
		p.names = make([]byte, 0, max(len(name), p.bytes, 256))
	}
	start := len(p.names)
	p.names = append(p.names, name...)
	p.Keys = append(p.Keys, Key{db, p.names[start:len(p.names):len(p.names)]})
	p.bytes += len(name)
}

// Full reports whether the plan has all the keys or bytes that the budget allows.
func (p *Plan) Full(b Budget) bool { return len(p.Keys) >= b.Keys || p.bytes >= b.Bytes }

func nextDB(db, extent int) int { return (db + 1) % extent }
