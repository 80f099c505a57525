package faults

import (
	"slices"
	"strconv"
	"time"
)

const opIncr kind = "incr"

const (
	resendPause = 20 * time.Millisecond
	// resendPatience outlasts any fault, and ends well within once-ttl.
	resendPatience = 120_000 * millisecond
)

// retries sends every write inside ONCE, and again to any member until it has a reply. So, unlike
// the other workloads, it must end with no unknown outcome and with exact counts.
func retries() workload {
	return workload{
		name: "retries", clients: 3, check: checkRetries, needs: []kind{opIncr, opScript, opMulti, opPop},
		step: func(c *client, _ int) {
			counter, jobs := c.key("counter"), c.key("jobs:"+strconv.Itoa(c.id))
			c.once(op{Kind: opIncr}, nil, "INCR", counter)
			c.once(op{Kind: opScript}, nil, "EVAL", "return redis.call('INCR', KEYS[1])", "1", counter)
			c.once(op{Kind: opMulti}, []command{{"INCR", counter}, {"GET", counter}}, "EXEC")
			job := c.token()
			c.once(op{Kind: opPush, Value: job}, nil, "RPUSH", jobs, job)
			c.once(op{Kind: opPop, Value: job}, nil, "BLPOP", jobs, "1")
		},
		finish: func(c *client) error { return c.readFinal("GET", c.key("counter")) },
	}
}

// once sends a write, after the queued commands of its transaction if it has any, and records only
// the last reply. Now and then it ignores a good one, so that there are resends even with no fault.
func (c *client) once(o op, queued []command, args ...string) {
	request := append(queued, append(command{"ONCE", c.key(c.token())}, args...))
	o.Call = now()
	for {
		r := reply{unanswered, []string{"cannot connect"}}
		if c.roam() {
			r = c.attempt(request)
			o.Resent = o.Resent || r.outcome == unknown || r.outcome == unanswered
		}
		if (r.outcome == acked && c.rng.IntN(8) > 0) || r.outcome == unexpected || now() > o.Call+resendPatience {
			c.record(o, r)
			return
		}
		c.disconnect()
		time.Sleep(resendPause)
	}
}

// attempt sends one copy of a request. Like transact, it waits for the reply to MULTI.
func (c *client) attempt(request []command) reply {
	if len(request) > 1 {
		if r := c.send(command{"MULTI"})[0]; r.outcome != acked {
			return r
		}
	}
	return c.send(request...)[len(request)-1]
}

func checkRetries(ops []op) error {
	final, err := finalReply(ops)
	if err != nil {
		return err
	}
	var counts []int
	for _, o := range ops {
		switch {
		case o.Outcome != acked:
			return violation("a write that was resent has no reply: %v", o)
		case o.Kind == opPush && !slices.Equal(o.Reply, []string{"1"}),
			o.Kind == opPop && (len(o.Reply) != 2 || o.Reply[1] != o.Value):
			return violation("a job was lost or doubled: %v", o)
		case o.Kind == opIncr || o.Kind == opScript || o.Kind == opMulti:
			// A transaction's read gives the same number as its write.
			counts = append(counts, slices.Compact(numbers(o.Reply))...)
		}
	}
	slices.Sort(counts)
	for i, count := range counts {
		if count != i+1 {
			return violation("the counts are not exact: increment %d gave %d", i+1, count)
		}
	}
	if len(counts) > 0 && !slices.Equal(numbers(final), []int{len(counts)}) {
		return violation("the counts are not exact: %d increments left %v", len(counts), final)
	}
	return nil
}
