package faults

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const registerKeys = 4

// registers has writers and readers contend for a few keys with short TTLs.
// The readers keep asking a node that writers are stuck on. The hasty ones soon
// give up and ask another, so a node that thaws has reads from after its successor's writes.
func registers() workload {
	const writers, readers, hasty = 4, 2, 2
	return workload{
		name: "registers", clients: writers + readers + hasty, check: checkLinearizable, needs: []kind{opGet, opSet},
		step: func(c *client, nth int) {
			o := op{Kind: opGet, Key: c.register(c.rng.IntN(registerKeys))}
			if nth < writers {
				kinds := []kind{
					opSet, opSet, opSet, opSetNX, opSwap, opAppend, opAppend, opDel, opExpire, opExpire, opPersist,
					opGet,
				}
				o.Kind = kinds[c.rng.IntN(len(kinds))]
			}
			if slices.Contains([]kind{opSet, opSetNX, opSwap, opAppend}, o.Kind) {
				o.Value = c.token()
			}
			switch {
			case c.round.Untimed && o.Kind == opExpire:
				o.Kind = opGet
			case c.round.Untimed:
			case o.Kind == opExpire || o.Value != "" && o.Kind != opAppend && c.rng.IntN(3) > 0:
				c.limit(&o, 10, 300)
			}
			if nth >= writers+readers {
				c.conn.patience = 300 * time.Millisecond
				defer c.disconnect()
			}
			c.do(o, o.command())
		},
		finish: func(c *client) error {
			for i := range registerKeys {
				o := op{Kind: opGet, Key: c.register(i), Call: now()}
				values, err := c.insist(o.command()...)
				if err != nil {
					return err
				}
				c.record(o, reply{acked, values})
			}
			return nil
		},
	}
}

func (c *client) register(i int) string { return c.key("register:" + strconv.Itoa(i)) }

// limit gives an op a TTL or a deadline, and returns about when that ends.
func (c *client) limit(o *op, leastMs, mostMs int) micros {
	ttl := micros(leastMs+c.rng.IntN(mostMs-leastMs)) * millisecond
	due := now()/millisecond*millisecond + ttl
	if c.rng.IntN(2) == 0 {
		o.TTL = ttl
	} else {
		o.Deadline = due
	}
	return due
}

// command spells an op on a string key.
func (o op) command() command {
	var limit command
	expire := "PEXPIRE"
	if o.TTL != 0 {
		limit = command{"PX", o.TTL.millis()}
	} else if o.Deadline != 0 {
		limit, expire = command{"PXAT", o.Deadline.millis()}, "PEXPIREAT"
	}
	switch o.Kind {
	case opSet:
		return append(command{"SET", o.Key, o.Value}, limit...)
	case opSetNX:
		return append(command{"SET", o.Key, o.Value, "NX"}, limit...)
	case opSwap:
		return append(command{"SET", o.Key, o.Value, "GET"}, limit...)
	case opAppend:
		return command{"APPEND", o.Key, o.Value}
	case opExpire:
		return command{expire, o.Key, limit[1]}
	}
	return command{string(o.Kind), o.Key}
}

// leases writes keys once each and lets them expire into a feed. Around each
// deadline other clients read the key, or race to renew it.
func leases() workload {
	const holders, renewers, readers = 2, 2, 3
	type lease struct {
		key string
		due micros
	}
	var mu sync.Mutex
	var all []lease
	// nextDue returns a lease that is about to end, if there is one.
	nextDue := func() lease {
		mu.Lock()
		defer mu.Unlock()
		at := now()
		next := lease{due: at + 300*millisecond}
		for _, l := range all {
			if l.due > at && l.due < next.due {
				next = l
			}
		}
		return next
	}
	return workload{
		name: "leases", clients: holders + renewers + readers, needs: []kind{opGet, opSet}, timed: true,
		check: func(ops []op) error { return errors.Join(checkFeed(ops), checkLinearizable(ops)) },
		prepare: func(c *client) error {
			_, err := c.insist("EXPIRE.FEED", "ADD", c.key("feed"), "MATCH", c.key("lease:*"), "VALUES")
			return err
		},
		step: func(c *client, nth int) {
			next := nextDue()
			aim := func(fromMs, toMs int) {
				at := next.due + micros(fromMs)*millisecond + micros(c.rng.IntN(toMs-fromMs))*millisecond
				time.Sleep(time.Duration(at-now()) * time.Microsecond)
			}
			o := op{Kind: opGet, Key: next.key}
			switch {
			case nth < holders:
				o.Kind, o.Value = opSet, c.token()
				o.Key = c.key("lease:" + o.Value)
				due := c.limit(&o, 50, 1500)
				mu.Lock()
				all = append(all, lease{o.Key, due})
				mu.Unlock()
			case next.key == "":
				return
			case nth < holders+renewers:
				// Relative, since a deadline in the past deletes a key and feeds nothing.
				o.Kind, o.TTL = opExpire, 400*millisecond
				aim(-25, 0)
			default:
				aim(-10, 10)
			}
			c.do(o, o.command())
		},
		finish: drainLeases,
	}
}

// drainLeases waits for the last lease to go, and reads the feed.
func drainLeases(c *client) error {
	var failed error
	err := harness.Poll(func() error {
		var left []string
		left, failed = c.insist("KEYS", c.key("lease:*"))
		if failed == nil && len(left) > 0 {
			return violation("these keys do not expire: %q", left)
		}
		return nil
	})
	if err := errors.Join(err, failed); err != nil {
		return err
	}
	err = harness.Poll(func() error {
		// DBSIZE counts dead keys and KEYS does not.
		size, err := c.insist("DBSIZE")
		if err != nil {
			return err
		}
		live, err := c.insist("KEYS", "*")
		if err == nil && size[0] != strconv.Itoa(len(live)) {
			return violation("%s keys are stored and %d are alive: the dead are not removed", size[0], len(live))
		}
		return err
	})
	if sharding := c.round.Sharding; err == nil && sharding != nil {
		err = sharding.AwaitFeeds()
	}
	if err == nil {
		err = c.readFinal("XRANGE", c.key("feed"), "-", "+")
	}
	if err == nil {
		_, err = c.insist("EXPIRE.FEED", "DEL", c.key("feed"))
	}
	return err
}

// A feed's entry reads: ID, "key", key, "type", type, "deadline", deadline, "value", value.
const feedID, feedKey, feedDeadline, feedValue, feedWidth = 0, 2, 6, 8, 9

// checkFeed checks that the feed holds each lease once, and from no sooner than its deadline.
func checkFeed(ops []op) error { return checkFeedBehind(ops, 0) }

// checkFeedBehind is checkFeed for a stream whose shard's time may be behind that of a key's.
func checkFeedBehind(ops []op, lag micros) error {
	final, err := finalReply(ops)
	if err != nil {
		return err
	}
	if len(final)%feedWidth != 0 {
		return violation("the feed's entries do not have %d parts each", feedWidth)
	}
	soonest := map[string]micros{}
	for _, o := range ops {
		due := (cell{}).holding("", o).soonest
		if due != 0 && o.Outcome != refused && (soonest[o.Key] == 0 || due < soonest[o.Key]) {
			soonest[o.Key] = due
		}
	}
	var values []string
	for entry := range slices.Chunk(final, feedWidth) {
		var removed, deadline micros
		if _, err := fmt.Sscanf(entry[feedDeadline]+" "+entry[feedID], "%d %d-", &deadline, &removed); err != nil {
			return violation("the feed holds %q: %v", entry, err)
		}
		switch early := soonest[entry[feedKey]] - deadline*millisecond; {
		case !strings.HasSuffix(entry[feedKey], ":"+entry[feedValue]):
			return violation("the feed holds %q, whose value is another key's", entry)
		case (removed-deadline)*millisecond+lag <= 0:
			return violation("the feed holds %q, which was removed before its deadline had passed", entry)
		case early > earlySlack:
			return violation("the feed holds %q, whose deadline is %s ms early", entry, early.millis())
		}
		values = append(values, entry[feedValue])
	}
	missing, err := account(filter(ops, func(o op) bool { return o.Kind == opSet }), values)
	// A key whose deadline has passed when it is set is never stored, and so never expires.
	missing = filter(missing, func(o op) bool { return o.Deadline == 0 || o.Return < o.Deadline-earlySlack })
	if len(missing) > 0 {
		return violation("lost: the feed lacks %v", missing[0])
	}
	return err
}
