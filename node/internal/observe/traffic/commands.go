package traffic

import (
	"sync"
	"time"

	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
)

// Command is the recent use of one command. Its times are those of running it, without any wait for a quorum.
type Command struct {
	Name   string  `json:"name"`
	Calls  float64 `json:"calls_per_s"`
	Errors float64 `json:"errors_per_s"`
	// BusyMs is the time spent on it in each second.
	BusyMs float64 `json:"busy_ms_per_s"`
	P50Ms  float64 `json:"p50_ms"`
	P99Ms  float64 `json:"p99_ms"`
}

// Rates are counted exactly, and not sampled.
type Rates struct {
	Commands []Command `json:"commands"`
	// Errors has the error replies in each second, by code.
	Errors map[string]float64 `json:"errors_per_s"`
}

// Meter turns a server's counters into rates, over at least half of the last Span. It is safe for concurrent use.
type Meter struct {
	sessions *session.Server

	mu           sync.Mutex
	older, newer reading
}

type reading struct {
	at       time.Time
	commands map[string]commandCounts
	errors   map[string]int64
}

type commandCounts struct {
	calls, errors, nanos int64
	times                stats.Counts
}

// NewMeter returns a meter for a server that has not started.
func NewMeter(sessions *session.Server) *Meter {
	start := reading{at: time.Now()}
	return &Meter{sessions: sessions, older: start, newer: start}
}

func (m *Meter) read() reading {
	r := reading{time.Now(), map[string]commandCounts{}, m.sessions.Counters.Errors()}
	m.sessions.EachCommand(func(name string, c *stats.Command) {
		errors := c.Failed.Load() + c.Rejected.Load()
		r.commands[name] = commandCounts{c.Calls.Load(), errors, c.Nanos.Load(), c.Times.Counts()}
	})
	return r
}

// Advance is called every few seconds.
func (m *Meter) Advance() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.newer.at) >= Span/2 {
		m.older, m.newer = m.newer, m.read()
	}
}

// Rates returns the commands that have been used lately.
func (m *Meter) Rates() Rates {
	m.mu.Lock()
	then := m.older
	m.mu.Unlock()
	now := m.read()
	seconds := max(now.at.Sub(then.at).Seconds(), 1)
	// CONFIG RESETSTAT makes counters fall.
	rate := func(after, before int64) float64 { return float64(max(after-before, 0)) / seconds }
	rates := Rates{Errors: map[string]float64{}}
	for name, after := range now.commands {
		before := then.commands[name]
		times := after.times.Since(&before.times)
		c := Command{name, rate(after.calls, before.calls), rate(after.errors, before.errors),
			rate(after.nanos, before.nanos) / 1e6,
			stats.Millis(times.Quantile(0.5)), stats.Millis(times.Quantile(0.99))}
		if c.Calls > 0 || c.Errors > 0 {
			rates.Commands = append(rates.Commands, c)
		}
	}
	for code, after := range now.errors {
		if after > then.errors[code] {
			rates.Errors[code] = rate(after, then.errors[code])
		}
	}
	return rates
}
