package expire

import "time"

// Mode is a kind of run of the cycle.
type Mode uint8

// The modes.
const (
	// Slow runs come hz times a second, whatever there is to do.
	Slow Mode = iota
	// Fast runs are short, and come between slow ones when work is waiting.
	Fast
)

// Tuning holds the settings hz (1 to 500) and active-expire-effort (1 to 10).
// What follows from them follows Redis.
type Tuning struct{ Hz, Effort int }

// Period is the time from the start of one slow run to the start of the next.
func (t Tuning) Period() time.Duration { return time.Second / time.Duration(t.Hz) }

// Limit is how long a run may go on starting new work.
func (t Tuning) Limit(m Mode) time.Duration {
	extra := time.Duration(t.Effort - 1)
	if m == Fast {
		return time.Millisecond + extra*250*time.Microsecond
	}
	return t.Period() * (25 + 2*extra) / 100
}

func (t Tuning) keysPerLoop() int  { return 20 + 5*(t.Effort-1) }
func (t Tuning) stalePercent() int { return 10 - (t.Effort - 1) }

// Schedule says when the cycle runs. The zero value starts with a slow run.
type Schedule struct {
	// started is when the latest run of each mode began.
	started [2]time.Time
}

// Next returns the next run and its time, which may have passed. wanted is when
// the strategy will next have work, or zero if it knows of none.
func (s *Schedule) Next(now time.Time, t Tuning, wanted time.Time) (Mode, time.Time) {
	slow := s.started[Slow].Add(t.Period())
	fast := s.started[Fast].Add(2 * t.Limit(Fast))
	if fast.Before(wanted) {
		fast = wanted
	}
	if wanted.IsZero() || !now.Before(slow) || !fast.Before(slow) {
		return Slow, slow
	}
	return Fast, fast
}

// Start records that a run begins, and returns the end of its budget.
func (s *Schedule) Start(now time.Time, t Tuning, m Mode) time.Time {
	s.started[m] = now
	return now.Add(t.Limit(m))
}
