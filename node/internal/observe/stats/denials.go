package stats

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
)

const (
	deniedNameBytes   = 256
	deniedClientBytes = 4096
	// Equal denials within this time of each other are one entry.
	deniedTogether = time.Minute
)

// Denials is ACL LOG's record. Its zero value is empty.
type Denials struct {
	mu      sync.Mutex
	entries []Denied // newest first
	nextID  int64
	totals  map[string]int64 // by reason
}

// Denied is an entry of ACL LOG.
type Denied struct {
	acl.Denial
	// Context is toplevel, multi or lua. Client is the connection's line of CLIENT LIST.
	Context, Client string
	ID, Count       int64
	First, Last     time.Time
}

// Add records a denial, and keeps at most so many entries.
func (l *Denials) Add(d *acl.Denial, context, client string, most int) {
	clip := func(s string) string { return strings.Clone(s[:min(len(s), deniedNameBytes)]) }
	client = strings.Clone(client[:min(len(client), deniedClientBytes)])
	now := time.Now()
	entry := Denied{Denial: acl.Denial{User: clip(d.User), Reason: d.Reason, Object: clip(d.Object)},
		Context: context, Client: client, Count: 1, First: now, Last: now}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.totals == nil {
		l.totals = map[string]int64{}
	}
	l.totals[d.Reason]++
	i := slices.IndexFunc(l.entries, func(e Denied) bool {
		return e.Denial == entry.Denial && e.Context == entry.Context && now.Sub(e.Last) < deniedTogether
	})
	if i >= 0 {
		entry.ID, entry.Count, entry.First = l.entries[i].ID, l.entries[i].Count+1, l.entries[i].First
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		entry.ID = l.nextID
		l.nextID++
	}
	l.entries = slices.Insert(l.entries, 0, entry)
	l.entries = l.entries[:min(len(l.entries), most)]
}

// Latest returns up to n entries, newest first.
func (l *Denials) Latest(n int) []Denied {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries[:min(n, len(l.entries))])
}

// Reset drops the entries.
func (l *Denials) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Total counts the denials for a reason, whether or not the log still has them.
func (l *Denials) Total(reason string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals[reason]
}

// ResetTotals zeroes those counts.
func (l *Denials) ResetTotals() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals = nil
}
