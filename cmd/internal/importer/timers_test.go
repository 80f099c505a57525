package importer_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTimersThatFellDueFireOnce(t *testing.T) {
	lab := newLab(t)
	// With this strategy a dead key stays, so the source can be backed up with timers that have yet to fire.
	n, err := lab.StartNode("source", "--expire-strategy", "lazy")
	check(t, err)
	source, restored := n.Server, lab.MustStartNode(t, "restored").Server
	c, file := source.Client(), filepath.Join(lab.Dir(), "dump.rdb")
	p := c.TxPipeline()
	p.Do(ctx, "expire.feed", "add", "unpaid", "match", "order:*", "values")
	p.Do(ctx, "set", "order:1", "x", "px", 20)
	p.Do(ctx, "set", "order:later", "x", "ex", 3600)
	p.Do(ctx, "set", "cached", "x", "px", 20)
	for i := range 8 { // a value of several pieces
		p.Do(ctx, "hset", "order:large", i, strings.Repeat("x", 100<<10))
	}
	p.Do(ctx, "pexpire", "order:large", 20)
	p.Do(ctx, "set", "alarm", "x")
	p.Do(ctx, "expire.custom", "alarm", 1, "channel", "bell")
	p.Do(ctx, "hset", "cart:1", "held", 1, "kept", 2)
	p.Do(ctx, "hpexpire", "cart:1", 20, "fields", 1, "held")
	p.Do(ctx, "set", "cart:2", "x", "px", 20)
	p.Do(ctx, "feed", "add", "carts", "match", "cart:*", "events", "all")
	_, err = p.Exec(ctx)
	check(t, err)
	awaitClock(t, source, c.Time(ctx).Val().Add(time.Second))
	mayfly(t, 0, "saved", "backup", "--addr", source.Addr, file)

	r := restored.Client()
	bell := r.Subscribe(ctx, "bell")
	_, err = bell.Receive(ctx)
	check(t, err)
	const summary = "4 keys (1 string, 1 hash, 2 stream), 1 expiry feed, 1 change feed, 4 timers that fell due"
	mayfly(t, 0, summary, "import", "--dry-run", file)
	mayfly(t, 0, summary, "import", "--addr", restored.Addr, file)
	check(t, errors.Join(restored.WaitInfo("expired_keys", "4"), restored.WaitInfo("expired_subkeys", "1")))
	check(t, r.Publish(ctx, "bell", "end").Err())
	var heard []string
	for !slices.Contains(heard, "end") {
		message, err := bell.ReceiveMessage(ctx)
		check(t, err)
		heard = append(heard, message.Payload)
	}
	for _, stream := range []string{"unpaid", "carts"} {
		for _, record := range r.XRange(ctx, stream, "-", "+").Val() {
			heard = append(heard, fmt.Sprintf("%s %v %v", stream, record.Values["event"], record.Values["key"]))
		}
	}
	slices.Sort(heard)
	want := []string{"alarm", "carts expired cart:2", "carts hexpired cart:1", "end",
		"unpaid <nil> order:1", "unpaid <nil> order:large"}
	if !slices.Equal(heard, want) {
		t.Errorf("heard of %q, want %q", heard, want)
	}
	if feeds := fmt.Sprint(r.Do(ctx, "feed", "list").Val()); !strings.Contains(feeds, "events:all") {
		t.Errorf("the change feed is %s", feeds)
	}
}

// The cluster has its own copy of each timer, and these go on firing while the file is loaded.
func TestTimersFireOnceWhenMergedIntoTheirOwnCluster(t *testing.T) {
	lab := newLab(t)
	n, file := lab.MustStartNode(t, "node").Server, filepath.Join(lab.Dir(), "dump.rdb")
	const count = 20_000
	check(t, n.Client().Do(ctx, "expire.feed", "add", "unpaid", "match", "order:*", "values").Err())
	check(t, n.Client().Eval(ctx, `for n = 1, ARGV[1] do
		redis.call('incr', 'count'); redis.call('rpush', 'log', n)
		redis.call('set', 'order:' .. n, n, 'px', 1 + n % 1500) end return 1`, nil, count).Err())
	mayfly(t, 0, "saved", "backup", "--addr", n.Addr, file)
	mayfly(t, 0, "imported", "import", "--addr", n.Addr, file)
	requireOrders(t, n, count, count)
}
