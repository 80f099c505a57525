package stats

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// What is kept of a slow command's arguments.
const (
	slowArgs     = 32
	slowArgBytes = 128
)

// SlowCommand is an entry of the slow log.
type SlowCommand struct {
	ID           int64
	At           time.Time
	Took         time.Duration
	Args         []string
	Addr, Client string
}

// Slowlog keeps the latest slow commands. Its zero value is empty.
type Slowlog struct {
	mu      sync.Mutex
	entries []SlowCommand // oldest first
	nextID  int64
}

// Add records a command, and keeps at most limit.
func (l *Slowlog) Add(args [][]byte, took time.Duration, addr, client string, limit int) {
	client = strings.Clone(client[:min(len(client), slowArgBytes)])
	entry := SlowCommand{At: time.Now(), Took: took, Addr: addr, Client: client}
	for i, arg := range args {
		if i == slowArgs-1 && len(args) > slowArgs {
			entry.Args = append(entry.Args, fmt.Sprintf("... (%d more arguments)", len(args)-i))
			break
		} else if len(arg) > slowArgBytes {
			entry.Args = append(entry.Args,
				fmt.Sprintf("%s... (%d more bytes)", arg[:slowArgBytes], len(arg)-slowArgBytes))
		} else {
			entry.Args = append(entry.Args, string(arg))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(len(l.entries)-limit, 0):]
}

// Latest returns up to n entries, newest first.
func (l *Slowlog) Latest(n int) []SlowCommand {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[max(len(l.entries)-n, 0):])
	slices.Reverse(latest)
	return latest
}

// Len counts the entries.
func (l *Slowlog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// Reset drops the entries.
func (l *Slowlog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}
