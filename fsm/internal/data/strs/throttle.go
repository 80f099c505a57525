package strs

import (
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
)

// CL.THROTTLE is the generic cell rate algorithm, with the replies of the module redis-cell. Think of a
// bucket of tokens that gains one each interval. The key holds a single number: the Unix time, in
// nanoseconds, at which the bucket will be full again. Taking a token moves that time one interval on,
// and is refused if it would then be further ahead than an empty bucket takes to fill. The key expires
// at that time, so a missing key is a full bucket.

// maxRefill bounds the period, and the time to fill a bucket, so that nanoseconds fit in 64 bits.
const maxRefill = 100 * 365 * 24 * time.Hour

const throttleErrorPrefix = "Cell error: Store error: "

// throttling is the arguments of CL.THROTTLE.
type throttling struct {
	capacity, quantity int64
	interval           time.Duration
}

func errNotThrottleInteger(text []byte) error {
	return resp.Errorf("%sCouldn't parse as integer: %.128s", throttleErrorPrefix, text)
}

func parseThrottling(args [][]byte) (t throttling, err error) {
	numbers := [...]int64{3: 1}
	for i, text := range args {
		numbers[i], err = resp.Int(text)
		if err != nil {
			return t, errNotThrottleInteger(text)
		}
	}
	const (
		errZeroRate resp.Error = throttleErrorPrefix + "Zero rates are not supported"
		errTooSlow  resp.Error = "ERR the period, and the time to regain a whole burst, may be at most 100 years"
	)
	burst, count, period, quantity := numbers[0], numbers[1], numbers[2], numbers[3]
	switch {
	case burst < -1 || count < 0 || period < 0 || quantity < 0:
		return t, resp.Error("ERR count, period and quantity must be at least 0, and max_burst at least -1")
	case period > int64(maxRefill/time.Second):
		return t, errTooSlow
	case count == 0:
		return t, errZeroRate
	}
	interval := time.Duration(period) * time.Second / time.Duration(count)
	switch {
	case interval == 0:
		return t, errZeroRate
	case burst >= int64(maxRefill/interval):
		return t, errTooSlow
	}
	return throttling{capacity: burst + 1, quantity: quantity, interval: interval}, nil
}

func throttle(c *engine.Call) error {
	if len(c.Args) > 6 {
		return c.Spec.ArityError()
	}
	t, err := parseThrottling(c.Args[2:])
	if err != nil {
		return err
	}
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if err != nil {
		return err
	}
	fullAt, ok := integer(e)
	if found && !ok {
		return errNotThrottleInteger(AppendRange(nil, e, 0, 128))
	}
	now := int64(c.Now) * int64(time.Millisecond)
	untilFull := time.Duration(max(fullAt, now) - now)
	limited, retryAfter := true, int64(-1)
	if t.quantity <= t.capacity {
		// The bucket has enough once it is this close to full.
		enough := time.Duration(t.capacity-t.quantity) * t.interval
		limited = untilFull > enough
		if limited {
			retryAfter = wholeSeconds(untilFull - enough)
		}
	}
	if !limited && t.quantity > 0 {
		untilFull += time.Duration(t.quantity) * t.interval
		storeFullAt(c, now+int64(untilFull))
	}
	c.Out.Array(5)
	c.Out.Flag(limited)
	c.Out.Int64(t.capacity)
	c.Out.Int64(int64(max(time.Duration(t.capacity)*t.interval-untilFull, 0) / t.interval))
	c.Out.Int64(retryAfter)
	c.Out.Int64(wholeSeconds(untilFull))
	return nil
}

func storeFullAt(c *engine.Call, nanoseconds int64) {
	// Rounding up keeps the key for as long as it holds anything back.
	deadline := keyspace.Deadline((nanoseconds-1)/int64(time.Millisecond) + 1)
	storeNumber(c, keyspace.Entry{Deadline: deadline}, strconv.AppendInt(nil, nanoseconds, 10), "set")
	c.Notify(setting.EventGeneric, "expire", c.Args[1])
}

// wholeSeconds rounds up, if a whole millisecond is left over.
func wholeSeconds(d time.Duration) int64 { return (d.Milliseconds() + 999) / 1000 }
