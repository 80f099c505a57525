package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// await waits for one of Raft's futures, which may never resolve once it shuts down.
func await(ctx context.Context, future raft.Future) error {
	result := make(chan error, 1)
	go func() { result <- future.Error() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return errClosed
	}
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// A signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns false if ctx ended first.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// waitAtMost also returns, with true, after a pause.
func (s signal) waitAtMost(ctx context.Context, pause time.Duration) bool {
	select {
	case <-s:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
