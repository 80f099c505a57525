package fsm

import (
	"context"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	errStopping = "ERR the node is stopping"
	// The code is not TRYAGAIN, on which some clients resend the whole pipeline, writes included.
	errNoFork = "ERR too many long reads are waiting on this node; send this one apart from writes"
)

// Postponed keeps the long reads of one Part out of Apply. Its zero value is empty.
//
// A read that shares a batch with writes must see the state between two of them, so it cannot be
// tried again later. It takes a fork of that state instead, and Apply goes on. Replies leave in
// order, so those that follow wait here too, until Finish.
type Postponed struct {
	client   Client
	out      *resp.Writer
	commands []postponedCommand
	// replies holds those of the commands that have run.
	replies resp.Writer
	// forks are those that the reads still need, oldest first. current is set while the last has
	// seen every write, so that the next read can share it.
	forks   []*fork
	current bool
}

// postponedCommand is a long read or, if read is nil, a command that has run.
type postponedCommand struct {
	position int
	read     *longRead
	outcome  Outcome
	replyEnd int
}

type longRead struct {
	op   Op
	fork *fork
	now  keyspace.Millis
	seed uint64
}

func (p *Postponed) waiting() bool { return p != nil && len(p.commands) > 0 }

// A fork keeps alive all that later writes replace, for as long as its reads wait for their turn. So
// the node's postponed reads get no further fork once they hold maxForks, or once more old data is
// kept than there is live data, and than minOldBytes. The forks that exist can then add at most one
// more copy of the data. Meanwhile each part's reads may do forklessWork under the lock.
const (
	maxForks                = 1024
	minOldBytes             = 64 << 20
	forklessWork meter.Work = 1_000_000_000
)

// canPostpone reports whether a long read of the running part would get a fork.
func (m *Machine) canPostpone(p *Postponed) bool {
	forks, keys := m.postponedForks.Load(), m.state.Keys
	return forks == 0 || p.current || (forks < maxForks && keys.Copied() <= max(keys.Used(), minOldBytes))
}

// allowance returns the work that the part's next command may do if it is a read, or zero for no
// bound, and whether it can be postponed should it need more.
func (m *Machine) allowance(part *Part) (work meter.Work, postponable bool) {
	switch p := part.Postponed; {
	case part.Spare:
		return max(quickWork-m.readWork, leastAllowance), false
	case p == nil:
		return 0, false
	case m.canPostpone(p):
		return max(quickWork-m.readWork, leastAllowance), true
	}
	return max(forklessWork-m.readWork, leastAllowance), false
}

// postpone takes over a read of the running step.
func (m *Machine) postpone(part *Part, position int, op Op) {
	p := part.Postponed
	if !p.waiting() {
		p.client, p.out = part.Client, part.Out
		p.replies = resp.Writer{Quota: part.Out.Quota}
	}
	if !p.current {
		p.forks, p.current = append(p.forks, m.fork()), true
		m.postponedForks.Add(1)
	}
	op.Args = slices.Clone(op.Args)
	read := &longRead{op: op, fork: p.forks[len(p.forks)-1], now: m.step.Now, seed: m.step.Seed}
	p.commands = append(p.commands, postponedCommand{position: position, read: read})
}

func (p *Postponed) ran(position int, outcome Outcome) {
	p.commands = append(p.commands, postponedCommand{position: position, outcome: outcome, replyEnd: p.replies.Len()})
}

// releaseBefore releases the forks that are older than the given one, or all for nil.
func (p *Postponed) releaseBefore(next *fork) {
	for len(p.forks) > 0 && p.forks[0] != next {
		p.forks[0].keys.Release()
		p.forks[0].machine.postponedForks.Add(-1)
		p.forks[0], p.forks = nil, p.forks[1:]
	}
}

// Finish runs the long reads, and completes the part's replies and calls of Client.Finished. The
// part's sender calls it after every Apply. Once ctx has ended, the reads get an error instead.
func (p *Postponed) Finish(ctx context.Context) {
	if !p.waiting() {
		return
	}
	start := 0
	for i, c := range p.commands {
		p.commands[i].read = nil // the collector may have its fork as soon as that is released
		if c.read != nil {
			p.releaseBefore(c.read.fork)
			c.outcome = p.run(ctx, c.position, c.read)
		} else {
			p.out.Move(&p.replies, start, c.replyEnd)
			start = c.replyEnd
		}
		p.client.Finished(c.position, c.outcome)
	}
	p.releaseBefore(nil)
	p.replies.Drain(resp.Recycle)
	*p = Postponed{}
}

func (p *Postponed) run(ctx context.Context, position int, read *longRead) Outcome {
	m := read.fork.machine
	m.longReads <- struct{}{}
	defer func() { <-m.longReads }()
	if ctx.Err() != nil || p.out.Discard {
		p.out.Error(errStopping)
		return Failed
	}
	step := read.fork.step(read.now, p.client)
	defer step.End()
	step.Seed = read.seed
	outcome, err := step.Run(position, &read.op, p.out)
	if err != nil {
		m.reportPanic(err)
		return engine.Panicked
	}
	return outcome
}
