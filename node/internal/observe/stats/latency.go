package stats

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// spikesKept is how many seconds with a spike are remembered for each event.
const spikesKept = 160

// Spike is the worst delay of one second.
type Spike struct{ Unix, Ms int64 }

// Spikes is the history of one kind of event, oldest first.
type Spikes struct {
	Event   string
	History []Spike
	WorstMs int64
}

// Latency is what the LATENCY command reports. Its zero value is empty.
type Latency struct {
	mu     sync.Mutex
	events map[string]Spikes
}

// Add records a delay.
func (l *Latency) Add(event string, at time.Time, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.events == nil {
		l.events = map[string]Spikes{}
	}
	s, spike := l.events[event], Spike{at.Unix(), took.Milliseconds()}
	history := s.History[max(len(s.History)-spikesKept+1, 0):]
	if last := len(history) - 1; last >= 0 && history[last].Unix == spike.Unix {
		spike.Ms, history = max(spike.Ms, history[last].Ms), history[:last]
	}
	// The history is copied, since callers of All hold the old one.
	l.events[event] = Spikes{event, append(slices.Clip(history), spike), max(s.WorstMs, spike.Ms)}
}

// All returns the events in order of name.
func (l *Latency) All() []Spikes {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []Spikes
	for _, name := range slices.Sorted(maps.Keys(l.events)) {
		all = append(all, l.events[name])
	}
	return all
}

// Reset forgets the events, or all if none is named, and counts them.
func (l *Latency) Reset(events []string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.events)
	maps.DeleteFunc(l.events, func(name string, _ Spikes) bool {
		return len(events) == 0 || slices.Contains(events, name)
	})
	return before - len(l.events)
}
