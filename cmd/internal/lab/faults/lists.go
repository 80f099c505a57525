package faults

import (
	"slices"
	"strconv"
	"strings"
)

// padding makes a write too large for one log entry, so that it goes in pieces.
var padding = strings.Repeat("x", 1100<<10)

// ledger appends to one list, which ends as a record of every write that took
// effect, in order. Each reply says where its write must be.
func ledger() workload {
	return workload{
		name: "ledger", clients: 3, check: checkLedger, needs: []kind{opPush},
		step: func(c *client, _ int) {
			push := func() (op, command) {
				o := op{Kind: opPush, Key: c.key("ledger"), Value: c.token(), Call: now()}
				return o, command{"RPUSH", o.Key, o.Value}
			}
			first, firstCommand := push()
			switch choice := c.rng.IntN(100); {
			case choice == 0:
				c.transact(first, firstCommand, command{"EXISTS", c.tag("ledger") + padding})
			case choice < 30:
				second, secondCommand := push()
				replies := c.send(firstCommand, secondCommand)
				c.record(first, replies[0])
				c.record(second, replies[1])
			default:
				c.do(first, firstCommand)
			}
		},
		finish: func(c *client) error { return c.readFinal("LRANGE", c.key("ledger"), "0", "-1") },
	}
}

func checkLedger(ops []op) error {
	final, err := finalReply(ops)
	if err != nil {
		return err
	}
	pushes := filter(ops, func(o op) bool { return o.Kind == opPush })
	missing, err := account(pushes, final)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		return violation("lost: %v", missing[0])
	}
	byValue := map[string]int{}
	for i, o := range pushes {
		byValue[o.Value] = i
	}
	for at, value := range final {
		o := pushes[byValue[value]]
		if o.Outcome == acked && !slices.Equal(o.Reply[:min(1, len(o.Reply))], []string{strconv.Itoa(at + 1)}) {
			return violation("the reply is not this write's, which is number %d: %v", at+1, o)
		}
		for _, ahead := range final[:at] {
			a := pushes[byValue[ahead]]
			// A client's ops are in the history in the order sent, a pipeline's included.
			sentLater := a.Client == o.Client && byValue[ahead] > byValue[value]
			if o.Outcome == acked && (a.Call > o.Return || sentLater) || a.follows(o) {
				return violation("out of order: %v took effect after %v", o, a)
			}
		}
	}
	return nil
}

// queue has producers, and consumers that mostly wait in BLPOP.
func queue() workload {
	const producers, consumers = 2, 2
	return workload{
		name: "queue", clients: producers + consumers, check: checkQueue, needs: []kind{opPush, opPop},
		step: func(c *client, nth int) {
			o := op{Kind: opPop, Key: c.key("queue")}
			switch {
			case nth < producers:
				o.Kind, o.Value = opPush, c.token()
				c.do(o, command{"RPUSH", o.Key, o.Value})
			case c.rng.IntN(4) == 0:
				c.do(o, command{"LPOP", o.Key})
			default:
				// It drains the queue, so that it has to wait.
				for c.do(o, command{"BLPOP", o.Key, "0.3"}).item() != "" && c.rng.IntN(3) > 0 {
				}
			}
		},
		finish: func(c *client) error { return c.readFinal("LRANGE", c.key("queue"), "0", "-1") },
	}
}

// item returns what a pop was handed, if anything.
func (o op) item() string {
	if o.Outcome != acked || len(o.Reply) == 0 {
		return ""
	}
	return o.Reply[len(o.Reply)-1]
}

// checkQueue checks that each item was handed out once, is still queued, or
// can have gone to a pop whose reply was lost.
func checkQueue(ops []op) error {
	found, err := finalReply(ops)
	if err != nil {
		return err
	}
	found = slices.Clone(found)
	doubtful := 0
	for _, o := range filter(ops, func(o op) bool { return o.Kind == opPop }) {
		if o.inDoubt() {
			doubtful++
		} else if o.item() != "" {
			found = append(found, o.item())
		}
	}
	missing, err := account(filter(ops, func(o op) bool { return o.Kind == opPush }), found)
	if len(missing) > doubtful {
		return violation("lost: %d items are gone and %d pops are in doubt; the first is %v",
			len(missing), doubtful, missing[0])
	}
	return err
}

// echoes has each client write a key of its own and read it back in the same
// pipeline, beside the other workloads' commands in the same log entries.
func echoes() workload {
	return workload{
		name: "echoes", clients: 2, check: checkEchoes, needs: []kind{opEcho},
		step: func(c *client, _ int) {
			o := op{Kind: opEcho, Key: c.key("echo:" + strconv.Itoa(c.id)), Value: c.token(), Call: now()}
			all := reply{outcome: acked}
			for _, r := range c.send(command{"SET", o.Key, o.Value}, command{"ECHO", o.Value}, command{"GET", o.Key}) {
				all.values = append(all.values, r.values...)
				if all.outcome == acked || r.outcome == unexpected {
					all.outcome = r.outcome
				}
			}
			if c.record(o, all).inDoubt() {
				// The write may yet land on top of a later one.
				c.prefix += "+"
			}
		},
	}
}

func checkEchoes(ops []op) error {
	for _, o := range ackedOf(ops, opEcho) {
		if !slices.Equal(o.Reply, []string{"OK", o.Value, o.Value}) {
			return violation("the replies are not this client's: %v", o)
		}
	}
	return nil
}
