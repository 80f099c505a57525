package wire

import (
	"sync"
	"sync/atomic"
)

// Use is what a connection holds memory for.
type Use uint8

// The uses.
const (
	// Connection is the socket, its goroutine and its fixed buffers.
	Connection Use = iota
	// Input has been read from the socket and is not yet a command.
	Input
	// Commands have been parsed and are not yet answered.
	Commands
	// Transaction is the commands queued since MULTI.
	Transaction
	// Replies are being built.
	Replies
	// Backlog is the replies and pushes that wait for the client to read.
	Backlog
	// State is names, subscriptions and tracked keys.
	State
	uses
)

// Memory is the budget that all of a node's clients share: maxmemory-clients.
//
// Each connection has an Account, and adds to it before it allocates. The addition
// that takes the total past the limit evicts the largest connections until the
// rest fit, as in Redis. That may be the one that asked, which then allocates nothing.
//
// Accounts are charged under other locks, the state machine's among them. So an
// eviction only writes the account off, and leaves the closing to a new goroutine.
type Memory struct {
	// Limit returns the budget in bytes, or zero for none. It must be cheap.
	Limit func() int64
	// Evicted counts the connections that were closed to stay within it.
	Evicted atomic.Int64

	used atomic.Int64 // the sum of the open accounts

	mu       sync.Mutex // guards accounts, and is taken before an account's lock
	accounts map[*Account]struct{}
}

// Used is the total of all connections.
func (m *Memory) Used() int64 { return m.used.Load() }

func (m *Memory) over() bool {
	limit := m.Limit()
	return limit > 0 && m.used.Load() > limit
}

// Enforce evicts until the total is within the limit. Accounts call it as they
// grow, so others need to only when the limit may have been lowered.
func (m *Memory) Enforce() {
	if !m.over() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.over() {
		victim := m.largest()
		if victim == nil {
			return
		}
		delete(m.accounts, victim)
		m.Evicted.Add(1)
		go victim.evict(victim.writeOff())
	}
}

// largest returns nil if no account may be evicted.
func (m *Memory) largest() (largest *Account) {
	most := 0
	for a := range m.accounts {
		if total := a.Total(); total > most && !a.NoEvict.Load() {
			largest, most = a, total
		}
	}
	return largest
}

// open starts an account. evict is called at most once, with what the account held.
func (m *Memory) open(evict func(held int)) *Account {
	a := &Account{memory: m, evict: evict}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.accounts == nil {
		m.accounts = map[*Account]struct{}{}
	}
	m.accounts[a] = struct{}{}
	return a
}

// Account is one connection's share of Memory. It is safe for concurrent use.
type Account struct {
	// NoEvict keeps the connection from being evicted. Its memory still counts.
	NoEvict atomic.Bool

	memory *Memory
	evict  func(held int)

	// mu is taken to change the fields below, so that a write-off misses nothing.
	mu     sync.Mutex
	held   [uses]atomic.Int64
	total  atomic.Int64
	closed atomic.Bool // evicted or ended: no longer part of Memory
}

// Held is what the connection holds for one use.
func (a *Account) Held(use Use) int { return int(a.held[use].Load()) }

// Total is all that it holds.
func (a *Account) Total() int { return int(a.total.Load()) }

// Add counts n more bytes, or fewer if n is negative. It returns false if the
// connection has been evicted, by this call or earlier. They are counted either way.
func (a *Account) Add(use Use, n int) bool {
	if n != 0 {
		a.mu.Lock()
		a.held[use].Add(int64(n))
		a.total.Add(int64(n))
		if !a.closed.Load() {
			a.memory.used.Add(int64(n))
		}
		a.mu.Unlock()
	}
	if n > 0 {
		a.memory.Enforce()
	}
	return !a.closed.Load()
}

// Set is Add for a use that only the caller changes, given as the new amount.
func (a *Account) Set(use Use, n int) bool { return a.Add(use, n-a.Held(use)) }

// writeOff takes the account out of the total, and returns what it held.
func (a *Account) writeOff() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed.Swap(true) {
		a.memory.used.Add(-a.total.Load())
	}
	return a.Total()
}

func (a *Account) close() {
	a.memory.mu.Lock()
	defer a.memory.mu.Unlock()
	delete(a.memory.accounts, a)
	a.writeOff()
}
