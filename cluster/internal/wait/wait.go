// Package wait holds the few ways in which the cluster's goroutines wait for each other. All of them block on
// channels, which testing/synctest needs in order to move its clock.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Retry repeats a step, with a pause between attempts, until it succeeds. It returns false if ctx ends first.
func Retry(ctx context.Context, pause time.Duration, step func() error) bool {
	for step() != nil {
		if !Sleep(ctx, pause) {
			return false
		}
	}
	return true
}

// Closed reports whether a channel is closed.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// A Signal wakes one goroutine once, however often it is raised meanwhile.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns false if ctx ended first.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// WaitAtMost also returns, with true, after a pause.
func (s Signal) WaitAtMost(ctx context.Context, pause time.Duration) bool {
	select {
	case <-s:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Mutex is a lock that may be held across a wait for a peer or a timer. A goroutine that waited for a sync.Mutex
// meanwhile would stop the clock of testing/synctest, and the holder with it.
type Mutex chan struct{}

// NewMutex returns an unlocked mutex.
func NewMutex() Mutex { return make(Mutex, 1) }

// Lock waits for the mutex.
func (m Mutex) Lock() { m <- struct{}{} }

// LockUnless waits for the mutex, and returns false without it if ctx ends first.
func (m Mutex) LockUnless(ctx context.Context) bool {
	select {
	case m <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Unlock frees the mutex.
func (m Mutex) Unlock() { <-m }
