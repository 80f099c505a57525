package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// writeEach queues the commands for 0 to n-1 and sends them in pipelines, on a
// few connections at once.
func (r *run) writeEach(s *harness.Server, n int, queue func(pipe redis.Pipeliner, i int)) error {
	const connections, pipeline = 4, 500
	client := s.Client()
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(connections)
	for from := 0; from < n && ctx.Err() == nil; from += pipeline {
		group.Go(func() error {
			_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
				for i := from; i < min(from+pipeline, n); i++ {
					queue(pipe, i)
				}
				return nil
			})
			return err
		})
	}
	return group.Wait()
}

// The keys that are to die have names of 16 bytes and values of 32.
const (
	doomedFormat = "due:%012d"
	doomedValue  = "0123456789abcdef0123456789abcdef"
	doomedBytes  = 16 + len(doomedValue)
)

// doom writes n keys, each due at its offset from a start, and returns the
// start, which is still ahead. It times a tenth of the keys to choose it.
func (r *run) doom(s *harness.Server, n int, offset func(i int) time.Duration) (time.Time, error) {
	write := func(n int, start time.Time) error {
		return r.writeEach(s, n, func(pipe redis.Pipeliner, i int) {
			pipe.Do(r.ctx, "set", fmt.Sprintf(doomedFormat, i), doomedValue, "pxat", start.Add(offset(i)).UnixMilli())
		})
	}
	began := time.Now()
	if err := write(n/10, began.Add(time.Hour)); err != nil {
		return began, err
	}
	const rest = 500 * time.Millisecond
	for lead := 13*time.Since(began) + 2*rest; ; lead *= 2 {
		start := time.Now().Add(lead).Truncate(time.Millisecond)
		if err := write(n, start); err != nil || time.Until(start) > rest {
			return start, err
		}
	}
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// beside calls measure, and meanwhile calls step again and again.
func (r *run) beside(step func() error, measure func() error) error {
	ctx, stop := context.WithCancel(r.ctx)
	var group errgroup.Group
	group.Go(func() error {
		defer stop()
		return measure()
	})
	group.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = step()
		}
		return err
	})
	return group.Wait()
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
