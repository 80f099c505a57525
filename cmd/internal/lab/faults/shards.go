package faults

import (
	"errors"
	"slices"
	"strconv"
	"time"
)

// Sharding is what a Round needs to know of a cluster of several shards. A nil one stands for a single shard.
type Sharding struct {
	// Calm says that there will be no fault, so that every request must succeed, whatever slots move.
	Calm bool
	// AwaitFeeds returns once no record of a feed is on its way between shards.
	AwaitFeeds func() error
}

// feedLag is how far the time of a feed's shard may be behind that of the shard on which a key has expired.
const feedLag = startSlack + 50*millisecond

// adapt adds what only shards could get wrong.
func (s *Sharding) adapt(workloads []workload) []workload {
	if s == nil {
		return workloads
	}
	for i, w := range workloads {
		switch w.name {
		case "registers":
			workloads[i].step = withSplitCommands(w.step)
		case "leases":
			workloads[i].check = func(ops []op) error {
				return errors.Join(checkFeedBehind(ops, feedLag), checkLinearizable(ops))
			}
		}
	}
	if s.Calm {
		workloads = append(workloads, wakeups())
	}
	return append(workloads, landmarks())
}

func (s *Sharding) checkNoErrors(history []op) error {
	for _, o := range history {
		if s != nil && s.Calm && o.Outcome != acked {
			return violation("an error with no fault: %v", o)
		}
	}
	return nil
}

// withSplitCommands has some requests name two registers, which may be on two shards. Each key gets an op of its own.
func withSplitCommands(step func(*client, int)) func(*client, int) {
	return func(c *client, nth int) {
		if c.rng.IntN(6) > 0 {
			step(c, nth)
			return
		}
		i, writes := c.rng.IntN(registerKeys), c.rng.IntN(2) == 0
		request := command{"MGET"}
		if writes {
			request = command{"MSET"}
		}
		var ops []op
		for _, key := range []string{c.register(i), c.register((i + 1) % registerKeys)} {
			o := op{Kind: opGet, Key: key, Call: now()}
			request = append(request, key)
			if writes {
				o.Kind, o.Value = opSet, c.token()
				request = append(request, o.Value)
			}
			ops = append(ops, o)
		}
		r := c.send(request)[0]
		for at, o := range ops {
			if len(r.values) == len(ops) {
				c.record(o, reply{r.outcome, r.values[at : at+1]})
			} else {
				c.record(o, r)
			}
		}
	}
}

const (
	opKeys     kind = "keys"
	opScan     kind = "scan"
	opDeadline kind = "deadline"
)

// landmarks plants keys that nobody changes. Wherever their slots go, KEYS and SCAN must find each, and each must keep
// its deadline to the millisecond.
func landmarks() workload {
	const count = 32
	var keys []string
	var first micros
	deadline := func(i int) micros { return first + micros(i)*millisecond }
	return workload{
		name: "landmarks", clients: 2, needs: []kind{opKeys, opScan, opDeadline}, timed: true,
		prepare: func(c *client) (err error) {
			first = now() + micros(time.Hour.Microseconds())
			for i := 0; i < count && err == nil; i++ {
				keys = append(keys, c.key("landmark:"+strconv.Itoa(100+i)))
				_, err = c.insist("SET", keys[i], "here", "PXAT", deadline(i).millis())
			}
			return err
		},
		step: func(c *client, _ int) {
			switch i, pattern := c.rng.IntN(count), c.key("landmark:*"); c.rng.IntN(4) {
			case 0:
				c.do(op{Kind: opKeys}, command{"KEYS", pattern})
			case 1:
				c.scan(pattern)
			default:
				c.do(op{Kind: opDeadline, Key: keys[i], Value: deadline(i).millis()}, command{"PEXPIRETIME", keys[i]})
			}
		},
		check: func(ops []op) error {
			for _, o := range ackedOf(ops, opDeadline) {
				if o.text() != o.Value {
					return violation("the deadline has changed: %v", o)
				}
			}
			for _, o := range append(ackedOf(ops, opKeys), ackedOf(ops, opScan)...) {
				if !slices.Equal(slices.Sorted(slices.Values(o.Reply)), keys) {
					return violation("%d keys were found, and not each of the %d once: %v", len(o.Reply), count, o)
				}
			}
			return nil
		},
	}
}

// scan records a whole SCAN as one op.
func (c *client) scan(pattern string) {
	o, all := op{Kind: opScan, Call: now()}, reply{outcome: acked}
	for cursor := "0"; ; {
		r := c.send(command{"SCAN", cursor, "MATCH", pattern, "COUNT", "20"})[0]
		if r.outcome != acked {
			c.record(o, r)
			return
		}
		cursor, all.values = r.values[0], append(all.values, r.values[1:]...)
		if cursor == "0" {
			c.record(o, all)
			return
		}
	}
}

// wakeups has a client wait in BLPOP while slots move, until an item is pushed through any node. It needs a cluster
// with no faults, where the pop must get the item long before its timeout.
func wakeups() workload {
	return workload{
		name: "wakeups", clients: 4, needs: []kind{opPop},
		step: func(c *client, _ int) {
			o := op{Kind: opPop, Value: c.token()}
			o.Key = c.key("wakeup:" + o.Value)
			members := c.round.Members()
			pusher, delay := members[c.rng.IntN(len(members))], time.Duration(c.rng.IntN(1000))*time.Millisecond
			time.AfterFunc(delay, func() {
				_, _ = Ask(pusher, "RPUSH", o.Key, o.Value) // if it fails, so does the check of the pop
			})
			c.do(o, command{"BLPOP", o.Key, "3"})
		},
		check: func(ops []op) error {
			for _, o := range ops {
				if o.item() != o.Value {
					return violation("a blocked client was not woken: %v", o)
				}
			}
			return nil
		},
	}
}

// DeleteKeys deletes by name all that KEYS finds. It follows Finish.
func (r *Round) DeleteKeys() error {
	c := r.newClient(workload{})
	keys, err := c.insist("KEYS", "*")
	if err == nil && len(keys) > 0 {
		_, err = c.insist(append([]string{"DEL"}, keys...)...)
	}
	return err
}
