// Package sim is a simulated machine: a network, a disk and a clock, which a test hands to a node in place of the real
// ones and can then break. They wait only on package time and on channels, so under testing/synctest whole clusters
// run in virtual time.
package sim

import (
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

type (
	// Disk is one process's view of a disk in memory. A power cut keeps, tears or drops whatever was not synced.
	Disk = simdisk.Disk
	// DiskOp names a kind of call to a Disk, such as "write", "sync" or "rename".
	DiskOp = simdisk.Op
)

// NewDisk returns an empty disk. The seed decides what its power cuts lose.
func NewDisk(seed uint64) *Disk { return simdisk.New(seed) }

// Clock implements cluster.Clock. It follows package time, at a rate and with an offset of its own.
type Clock struct {
	started time.Time

	mu      sync.Mutex // guards the fields below
	since   time.Time  // when the rate was set
	elapsed time.Duration
	rate    float64
	offset  time.Duration
}

// NewClock returns a clock that is right.
func NewClock() *Clock { return &Clock{started: time.Now(), since: time.Now(), rate: 1} }

func (c *Clock) read() time.Duration {
	return c.elapsed + time.Duration(float64(time.Since(c.since))*c.rate)
}

// SetOffset steps the wall clock, so that it is this far ahead of the true time.
func (c *Clock) SetOffset(offset time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset = offset + time.Since(c.started) - c.read()
}

// SetRate makes both clocks run at a multiple of the true rate. At zero they stand still.
func (c *Clock) SetRate(rate float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.elapsed, c.since, c.rate = c.read(), time.Now(), rate
}

// Wall reads the wall clock.
func (c *Clock) Wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.started.Add(c.offset + c.read())
}

// Elapsed reads the monotonic clock.
func (c *Clock) Elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read()
}

// After delivers a value once Elapsed has advanced by d, however the rate changes meanwhile.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	due, fired := c.Elapsed()+d, make(chan time.Time, 1)
	var check func()
	check = func() {
		if left := due - c.Elapsed(); left > 0 {
			// Half, so that a fast clock is not late.
			time.AfterFunc(max(left/2, 100*time.Microsecond), check)
		} else {
			fired <- time.Now()
		}
	}
	check()
	return fired
}
