package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
)

// A Member is a node as clients see it.
type Member interface {
	Dial() (net.Conn, error)
	// Life is the node's name, with a number that changes whenever it starts again as a new member.
	Life() string
}

// A Round is the clients' side of a test: their work on fresh keys, its history, and the checks of that. The fault test
// and the simulator each supply a cluster and harm it. Call Prepare, Work, Finish and Judge, in that order.
type Round struct {
	// Members returns the nodes that clients may use at present.
	Members func() []Member
	// Generator returns the random numbers of one client.
	Generator func(client int) *rand.Rand
	// Rest is a client's pause between two requests.
	Rest func(context.Context, *rand.Rand)
	// Prefix keeps the round's keys from a late write of the round before.
	Prefix string
	// Skip, if it is set, leaves out workloads.
	Skip func(workload string) bool
	// Untimed gives no key a deadline, for a cluster that may evict such keys or whose clocks promise nothing.
	Untimed bool
	// MayBeFull allows writes to be refused for lack of memory.
	MayBeFull bool
	// Sharding is set if the cluster has several shards.
	Sharding *Sharding
	// Observe, if it is set, is shown each request as it ends, on the client's goroutine.
	Observe func(request string)

	workloads []workload
	clients   []*client
	workers   []func(context.Context)
}

func (r *Round) newClient(w workload) *client {
	c := &client{id: len(r.clients), workload: w.name, round: r, prefix: r.Prefix, rng: r.Generator(len(r.clients))}
	r.clients = append(r.clients, c)
	return c
}

// Prepare sets up the keys, on a healthy cluster.
func (r *Round) Prepare() error {
	r.workloads = slices.DeleteFunc(r.Sharding.adapt(newWorkloads()), func(w workload) bool {
		return r.Untimed && w.timed || r.Skip != nil && r.Skip(w.name)
	})
	for _, w := range r.workloads {
		for nth := range w.clients {
			c := r.newClient(w)
			r.workers = append(r.workers, func(ctx context.Context) { c.work(ctx, w, nth) })
		}
	}
	return r.runStage(func(w workload) func(*client) error { return w.prepare })
}

func (r *Round) runStage(stage func(workload) func(*client) error) (err error) {
	for _, w := range r.workloads {
		if act := stage(w); act != nil && err == nil {
			err = act(r.newClient(w))
		}
	}
	return err
}

// Work has the clients send requests for as long as meanwhile runs, and returns its error. It may be called again.
func (r *Round) Work(meanwhile func() error) error {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, worker := range r.workers {
		running.Go(func() { worker(ctx) })
	}
	return meanwhile()
}

func (c *client) work(ctx context.Context, w workload, nth int) {
	for ctx.Err() == nil {
		if c.roam() {
			w.step(c, nth)
		}
		c.round.Rest(ctx, c.rng)
	}
}

// Enough reports whether the clients have had the successes without which Judge is inconclusive.
func (r *Round) Enough() bool {
	history := r.history()
	return !slices.ContainsFunc(r.workloads, func(w workload) bool { return w.checkEnough(w.own(history)) != nil })
}

// Finish makes the final reads, on a healthy cluster.
func (r *Round) Finish() error {
	return r.runStage(func(w workload) func(*client) error { return w.finish })
}

// Close ends the clients' connections.
func (r *Round) Close() {
	for _, c := range r.clients {
		c.disconnect()
	}
}

func (r *Round) history() (ops []op) {
	for _, c := range r.clients {
		ops = append(ops, c.ops...)
	}
	return ops
}

// Count returns the number of requests with each outcome, and of the expiries in feeds.
func (r *Round) Count() map[string]int {
	counts := tally{}
	counts.addHistory(r.history())
	return counts
}

// Judge checks the history. It needs the real clock, to bound its searches.
func (r *Round) Judge() error {
	history := r.history()
	return errors.Join(r.Sharding.checkNoErrors(history), judge(r.workloads, history))
}

// Picture returns Porcupine's page about an error of Judge, or "" if it has none.
func Picture(verdict error) string {
	picture, _ := errors.AsType[notLinearizable](verdict)
	return picture.page
}
