package route

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/wait"
)

const (
	// A batch for another shard is full at batchBytes or batchOps, as an entry of its log would be.
	batchBytes = 512 << 10
	batchOps   = 4096
	// longestCall ends a request that a member has neither answered nor failed, though its link lives.
	longestCall = 10 * time.Minute
)

// call is one connection's commands, on their way to another shard.
type call struct {
	payload            []byte
	ops, growth, flags int
	deadline           time.Time

	// done is raised once the rest is set.
	done   chan struct{}
	result result
	err    error
	// listened is set if the member that ran the commands will tell of changes to their keys.
	listened bool
}

// queue gathers the calls of all connections, so that they travel together.
type queue struct {
	filled wait.Signal
	mu     sync.Mutex // guards what follows
	calls  []*call
}

func downError(name string) error {
	return resp.Error("CLUSTERDOWN The shard " + name + " is down")
}

func unknownError(name string) error {
	return resp.Error("ERR unknown outcome: the shard " + name + " did not confirm the write in time, " +
		"and it may or may not take effect")
}

// enqueue sets a call off. Its caller waits for done.
func (m *remote) enqueue(c *call, writes bool) {
	q := &m.reads
	if writes {
		q = &m.writes
	}
	m.router.Routed.Add(int64(c.ops))
	q.mu.Lock()
	defer q.mu.Unlock()
	if m.ctx.Err() != nil {
		fail([]*call{c}, downError(m.name))
		return
	}
	q.calls = append(q.calls, c)
	q.filled.Raise()
}

// take returns the calls of the next batch. growth bounds what they add, unless it is zero.
func (q *queue) take(growth int) []*call {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, bytes, ops, grown := 0, 0, 0, 0
	for ; n < len(q.calls) && bytes < batchBytes && ops < batchOps && (growth == 0 || grown < growth); n++ {
		c := q.calls[n]
		bytes, ops, grown = bytes+len(c.payload), ops+c.ops, grown+c.growth
	}
	batch := slices.Clone(q.calls[:n])
	q.calls = slices.Delete(q.calls, 0, n)
	if len(q.calls) > 0 {
		q.filled.Raise()
	}
	return batch
}

func fail(batch []*call, err error) {
	for _, c := range batch {
		c.err = err
		c.done <- struct{}{}
	}
}

// serve sends one batch after another until the remote is stopped.
func (m *remote) serve(q *queue, asked kind) {
	var answered time.Time
	for {
		select {
		case <-q.filled:
		case <-m.ctx.Done():
			q.mu.Lock()
			defer q.mu.Unlock()
			fail(q.calls, downError(m.name))
			q.calls = nil
			return
		}
		runtime.Gosched() // so that the connections that are ready to run join this batch
		batch := q.take(m.router.BatchBytes())
		if len(batch) == 0 {
			continue
		}
		// A deadline is there to catch a lack of progress, and the batch ahead may just have been heavy.
		deadline := slices.MinFunc(batch, func(a, b *call) int { return a.deadline.Compare(b.deadline) }).deadline
		if least := answered.Add(m.router.requestTimeout() / 2); deadline.Before(least) {
			deadline = least
		}
		if err := m.send(batch, asked, deadline); err != nil {
			fail(batch, err)
		} else {
			answered = time.Now()
		}
	}
}

// encode returns what follows the timeout in a request.
func (m *remote) encode(batch []*call, asked kind) (body fields) {
	growth, work, size := 0, 0, 0
	for _, c := range batch {
		growth, work, size = growth+c.growth, work+c.ops, size+len(c.payload)
	}
	const framing = 16
	body = make(fields, 0, size+framing*(len(batch)+8))
	if asked == askRead {
		body = body.int(len(batch))
		for _, c := range batch {
			body = body.int(c.flags).bytes(c.payload)
		}
		return body
	}
	origin := m.router.Cluster.Origin()
	routed := fsm.Routed{From: fsm.Origin(origin), Seq: m.router.sequence.Add(1)}
	body = body.int(growth).int(work).int(len(batch))
	for _, c := range batch {
		routed.Payloads = append(routed.Payloads, c.payload)
		body = body.int(c.flags)
	}
	return fsm.AppendRouted(body, &routed)
}

// send offers the same batch to one member after another, until one has its results or the deadline passes.
func (m *remote) send(batch []*call, asked kind, deadline time.Time) error {
	body, failure := m.encode(batch, asked), downError(m.name)
	listens := slices.ContainsFunc(batch, func(c *call) bool { return c.flags&partListens != 0 })
	for l := m.awaitLink(deadline); l != nil && time.Now().Before(deadline); l = m.awaitLink(deadline) {
		if listens {
			l.listened.Store(true)
		}
		s, in, err := l.ask(longestCall, asked, fields(nil).int(int(time.Until(deadline).Milliseconds())+1), body)
		if err == nil && s == statusDone {
			err = m.distribute(batch, in, l)
		}
		_, refused := errors.AsType[refusal](err)
		switch {
		case err == nil && s == statusDone:
			return nil
		case s == statusLost:
			return unknownError(m.name)
		case s == statusNoRoom && session.IsDown(failure):
			return ErrNoRoom
		case asked == askRead || refused || errors.Is(err, cluster.ErrNotSent) || s == statusDown || s == statusNoRoom:
		default:
			failure = unknownError(m.name)
		}
		m.drop(l)
	}
	return failure
}

// ErrNoRoom is not OOM, which would tell the sender of a token that no copy of its command has run.
const ErrNoRoom resp.Error = "ERR eviction has not made room in time, and the command has had no effect"

// distribute hands each call its result, unless the answer is malformed.
func (m *remote) distribute(batch []*call, in *reader, from *link) error {
	listened := in.bool() && m.current() == from
	for _, c := range batch {
		c.result, c.listened = in.result(c.ops), listened
	}
	if in.err != nil {
		return in.err
	}
	for _, c := range batch {
		c.done <- struct{}{}
	}
	return nil
}
