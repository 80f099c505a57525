package importer_test

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// orders is the load under which backups are taken. Each transaction counts itself, appends its number to a
// list, and starts a timer that a feed records. So a copy of one moment has all three equal, once the
// timers have fired.
type orders struct {
	placed atomic.Int64
	// stop returns the final count.
	stop func() int64
}

func placeOrders(t *testing.T, s *harness.Server) *orders {
	c, o := s.Client(), new(orders)
	check(t, c.Do(ctx, "expire.feed", "add", "unpaid", "match", "order:*", "values").Err())
	stopping, stopped := make(chan struct{}), make(chan error)
	go func() {
		for n := int64(1); ; n++ {
			_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "count")
				p.RPush(ctx, "log", n)
				p.Set(ctx, fmt.Sprint("order:", n), n, time.Duration(1+n*37%600)*time.Millisecond)
				return nil
			})
			if err != nil {
				stopped <- err
				return
			}
			o.placed.Store(n)
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	o.stop = sync.OnceValue(func() int64 {
		close(stopping)
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		return o.placed.Load()
	})
	t.Cleanup(func() { o.stop() })
	o.await(t, 100)
	return o
}

// await returns the count once it has risen by more.
func (o *orders) await(t *testing.T, more int64) int64 {
	t.Helper()
	goal := o.placed.Load() + more
	check(t, harness.Poll(func() error {
		if n := o.placed.Load(); n < goal {
			return fmt.Errorf("%d orders of %d", n, goal)
		}
		return nil
	}))
	return o.placed.Load()
}

// requireOrders checks a copy of some moment at which the count was from least to most.
func requireOrders(t *testing.T, s *harness.Server, least, most int64) {
	t.Helper()
	c := s.Client()
	count, err := c.Get(ctx, "count").Int64()
	if logged := c.LLen(ctx, "log").Val(); err != nil || count < least || count > most || logged != count {
		t.Fatalf("the count is %d (%v) with %d logged, want both the same, from %d to %d",
			count, err, logged, least, most)
	}
	check(t, s.WaitInfo("db0", "keys=3,expires=0,avg_ttl=0"))
	records, err := c.XRange(ctx, "unpaid", "-", "+").Result()
	check(t, err)
	fired := map[string]int{}
	for _, r := range records {
		fired[fmt.Sprint(r.Values["key"], "=", r.Values["value"])]++
	}
	for n := int64(1); n <= count; n++ {
		if times := fired[fmt.Sprint("order:", n, "=", n)]; times != 1 {
			t.Fatalf("timer %d of %d fired %d times", n, count, times)
		}
	}
	if int64(len(records)) != count {
		t.Fatalf("the feed has %d records for %d timers", len(records), count)
	}
}

// awaitMetric waits until a metric of the node's satisfies ok.
func awaitMetric(t *testing.T, n *harness.Node, name string, ok func(float64) bool) {
	t.Helper()
	sample := regexp.MustCompile(`(?m)^mayfly_` + name + ` (\S+)$`)
	check(t, harness.Poll(func() error {
		text, err := n.Get("/metrics")
		found := sample.FindStringSubmatch(text)
		if found == nil {
			return fmt.Errorf("there is no metric %s (%v)", name, err)
		}
		if value, err := strconv.ParseFloat(found[1], 64); err != nil || !ok(value) {
			return fmt.Errorf("%s is %s", name, found[1])
		}
		return nil
	}))
}

func is(want float64) func(float64) bool    { return func(got float64) bool { return got == want } }
func over(floor float64) func(float64) bool { return func(got float64) bool { return got > floor } }

// awaitClock waits until the time has passed for the server.
func awaitClock(t *testing.T, s *harness.Server, when time.Time) {
	t.Helper()
	c := s.Client()
	check(t, harness.Poll(func() error {
		if now, err := c.Time(ctx).Result(); err != nil || !now.After(when) {
			return fmt.Errorf("it is %v (%v)", now, err)
		}
		return nil
	}))
}
