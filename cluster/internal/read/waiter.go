package read

import (
	"sync"
	"time"
)

// timerPool reuses timers, because nearly every barrier needs one and none fires.
type timerPool struct{ idle sync.Pool }

func (p *timerPool) start(d time.Duration) *time.Timer {
	timer, ok := p.idle.Get().(*time.Timer)
	if !ok {
		return time.NewTimer(d)
	}
	timer.Reset(d)
	return timer
}

func (p *timerPool) stop(timer *time.Timer) {
	timer.Stop()
	p.idle.Put(timer)
}

// A waiter waits for several things in turn under one deadline.
type waiter struct {
	reader   *Reader
	deadline time.Time
	fixed    bool        // whether the deadline holds even behind heavy work
	timer    *time.Timer // nil until the first wait
}

func (w *waiter) until(done <-chan struct{}) bool {
	if w.timer == nil {
		w.timer = w.reader.timers.start(time.Until(w.deadline))
	}
	for {
		select {
		case <-done:
			return true
		case <-w.reader.ctx.Done():
			return false
		case <-w.timer.C:
		}
		left := time.Until(w.reader.cfg.Progress.Extend(w.deadline))
		if w.fixed || left <= 0 {
			return false
		}
		w.timer.Reset(left)
	}
}

func (w *waiter) untilApplied(index uint64) bool {
	for {
		moved := w.reader.cfg.Progress.Behind(index)
		if moved == nil {
			return true
		}
		if !w.until(moved) {
			return false
		}
	}
}

func (w *waiter) release() {
	if w.timer != nil {
		w.reader.timers.stop(w.timer)
	}
}
