package fsm

import (
	"context"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

const errStopping = "ERR the node is stopping"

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
	forks   int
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

// maxForks bounds the forks of one part. A batch is short but for its transactions, whose further
// reads run under the lock, within the transaction's limit.
const maxForks = 1024

func (p *Postponed) hasRoom(op *Op) bool { return p != nil && (!op.InTx || p.forks < maxForks) }

// postpone takes over a read of the running step.
func (m *Machine) postpone(part *Part, position int, op Op) {
	p := part.Postponed
	if !p.waiting() {
		p.client, p.out = part.Client, part.Out
		p.replies = resp.Writer{Quota: part.Out.Quota}
	}
	p.forks++
	op.Args = slices.Clone(op.Args)
	read := &longRead{op: op, fork: m.fork(), now: m.step.Now, seed: m.step.Seed}
	p.commands = append(p.commands, postponedCommand{position: position, read: read})
}

func (p *Postponed) ran(position int, outcome Outcome) {
	p.commands = append(p.commands, postponedCommand{position: position, outcome: outcome, replyEnd: p.replies.Len()})
}

// Finish runs the long reads, and completes the part's replies and calls of Client.Finished. The
// part's sender calls it after every Apply. Once ctx has ended, the reads get an error instead.
func (p *Postponed) Finish(ctx context.Context) {
	if !p.waiting() {
		return
	}
	start := 0
	for _, c := range p.commands {
		if c.read != nil {
			c.outcome = p.run(ctx, c.position, c.read)
		} else {
			p.out.Move(&p.replies, start, c.replyEnd)
			start = c.replyEnd
		}
		p.client.Finished(c.position, c.outcome)
	}
	p.replies.Drain(resp.Recycle)
	*p = Postponed{}
}

func (p *Postponed) run(ctx context.Context, position int, read *longRead) Outcome {
	defer read.fork.keys.Release()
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
