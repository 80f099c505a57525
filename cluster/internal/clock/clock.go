// Package clock keeps cluster time. All times are Unix microseconds.
package clock

import (
	"slices"
	"sync"
	"time"
)

const (
	// Tolerance is how far apart wall clocks may be and still agree.
	Tolerance = int64(500 * time.Millisecond / time.Microsecond)
	// slowBy makes a clock that is ahead lose one part in this many.
	slowBy = 10
)

// Clock is one node's estimate of cluster time.
//
// Log time never goes back, so a single wrong stamp would expire every key and
// then freeze every TTL. A Clock therefore runs on the monotonic clock and no
// wall clock moves it directly. It is corrected forwards by a step and
// backwards by running slow. Until it is first set it holds a provisional
// time, and that first setting is the only move that can go back.
type Clock struct {
	elapsed func() time.Duration

	mu    sync.Mutex
	set   bool
	since int64 // the monotonic reading at which base and ahead held
	base  int64
	ahead int64 // still to be lost by running slow
	floor int64 // log time
}

// Reading is the state of a Clock at one moment.
type Reading struct {
	Now, Ahead int64
	Set        bool
}

// New returns an unset clock that starts at wall and runs on elapsed.
func New(wall int64, elapsed func() time.Duration) *Clock {
	return &Clock{elapsed: elapsed, since: elapsed().Microseconds(), base: wall}
}

func (c *Clock) at(mono int64) (now, ahead int64) {
	passed := mono - c.since
	lost := min(passed/slowBy, c.ahead)
	return c.base + passed - lost, c.ahead - lost
}

func (c *Clock) rebase() {
	mono := c.elapsed().Microseconds()
	c.base, c.ahead = c.at(mono)
	c.since = mono
}

// Read returns the time and the correction that is under way.
func (c *Clock) Read() Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, ahead := c.at(c.elapsed().Microseconds())
	return Reading{Now: now, Ahead: ahead, Set: c.set}
}

// Now returns cluster time.
func (c *Clock) Now() int64 { return c.Read().Now }

// AtLeast keeps the clock at or past an applied stamp. An old stamp says
// nothing of the present, so this does not count as setting the clock.
func (c *Clock) AtLeast(stamp int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floor = max(c.floor, stamp)
	if now, _ := c.at(c.elapsed().Microseconds()); now < stamp {
		c.rebase()
		c.base = max(c.base, stamp)
	}
}

// LogTime is the highest stamp given to AtLeast.
func (c *Clock) LogTime() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.floor
}

// Follow adopts the leader's reading. One that is behind this clock may only have
// been slow to arrive, so the clock loses no more than the reading's Ahead.
func (c *Clock) Follow(leader Reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rebase()
	c.moveTo(leader.Now)
	c.ahead = leader.Ahead
}

// Correct moves the clock by offset: at once if forwards or if the clock is
// unset, and otherwise by running slow.
func (c *Clock) Correct(offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rebase()
	target := c.base + offset
	c.moveTo(target)
	c.ahead = c.base - target
}

func (c *Clock) moveTo(target int64) {
	if c.set {
		target = max(target, c.base)
	}
	c.base, c.set = max(target, c.floor), true
}

// Sample is one voter's clocks as offsets from the leader's Clock.
type Sample struct {
	Wall int64
	// Cluster is the voter's own estimate, if Set.
	Cluster int64
	Set     bool
}

// Offset compares a remote reading with local ones from before and after the
// call. It returns the smallest difference that the round trip cannot explain.
func Offset(remote, before, after int64) int64 {
	return remote - min(max(remote, before), after)
}

// Agreed returns the median of the largest group of wall clocks that agree,
// if that group is a quorum.
func Agreed(samples []Sample, quorum int) (offset int64, ok bool) {
	walls := make([]int64, len(samples))
	for i, s := range samples {
		walls[i] = s.Wall
	}
	slices.Sort(walls)
	var best []int64
	for i, lowest := range walls {
		size, _ := slices.BinarySearch(walls[i:], lowest+Tolerance+1)
		if size > len(best) {
			best = walls[i : i+size]
		}
	}
	if len(best) < quorum {
		return 0, false
	}
	return best[(len(best)-1)/2], true
}

// Opening returns the offset at which a new leader starts, from at least one sample: the cluster time that any voter
// still carries, or else the agreed wall time.
//
// Failing both, it guesses the lowest wall clock, since expiring late is the lesser harm. It passes over those that
// are plainly slow, being behind logTime, the offset of the log's last stamp.
func Opening(samples []Sample, quorum int, logTime int64) (offset int64, guessed bool) {
	var carried, plausible []int64
	for _, s := range samples {
		if s.Set {
			carried = append(carried, s.Cluster)
		}
		if s.Wall >= logTime-Tolerance {
			plausible = append(plausible, s.Wall)
		}
	}
	if len(carried) > 0 {
		return slices.Max(carried), false
	}
	if offset, ok := Agreed(samples, quorum); ok {
		return offset, false
	}
	if len(plausible) == 0 {
		return logTime, true
	}
	return slices.Min(plausible), true
}
