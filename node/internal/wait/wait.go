// Package wait holds the ways in which a node's background goroutines sleep, and are woken.
package wait

import (
	"context"
	"time"
)

// A Signal wakes one goroutine. Raising it never blocks, and is not lost if the goroutine is busy.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the goroutine once, however often it is called meanwhile.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait reports whether ctx goes on.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Pause waits for d or until wake, which may be nil, is ready. It reports whether ctx goes on.
func Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
