package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Limits on replies. A few short arguments can ask for a large value many
// times over, so the writer stops at these instead of filling memory.
const (
	maxReplyBytes = 1 << 30
	maxBatchBytes = 2 << 30
)

// Op is one command as a client sent it, with the connection's state.
type Op struct {
	// Args starts with the command's name.
	Args  [][]byte
	DB    int
	RESP3 bool
	// InTx is set between MULTI and EXEC.
	InTx bool
	// NoTouch leaves access times alone.
	NoTouch bool
	// User is empty for the default user.
	User string
	// Token, if not nil, is that of ONCE. Fingerprint then tells a resend from another use of it.
	Token       []byte
	Fingerprint uint64
	// Place is where the command belongs, once a second shard owns slots.
	Place shard.Place
}

// Step is one batch of commands being run, at one time, under one lock.
type Step struct {
	*State
	// Now is the only time that a handler may use.
	Now    keyspace.Millis
	Origin Origin
	// Client is nil on every node but the origin.
	Client Client
	// Seed and Part decide the random choices.
	Seed uint64
	Part int
	// Strict marks a linearizable read outside the log. It may not call a key
	// dead that log time does not: if it would, Uncertain is set.
	Strict    bool
	Uncertain bool
	// Doubtful is a key that was met once Uncertain was set, and DoubtfulDB its database. The observer is not told
	// of it, since the caller has to go to the log anyway.
	Doubtful   []byte
	DoubtfulDB int
	// Allowance, if positive, is the most work that each read may do. One that needs more sets
	// OutOfAllowance and has no reply.
	Allowance      meter.Work
	OutOfAllowance bool
	// EntryWork is the Work of the entry's earlier parts.
	EntryWork meter.Work
	// Noted is set while the Recorder has changes to append.
	Noted bool

	meter        meter.Meter
	budget       budget
	op           int
	skip         int
	reading      bool
	everywhere   bool
	effect       Effect
	source       rand.PCG
	random       *rand.Rand
	randomSeeded bool
	hits, misses int64
	changes      int64
	scratch      []byte
	call         Call
}

// Call is one command being run. Its Args point into the entry: a handler
// copies what it keeps, and never changes them or appends to them.
type Call struct {
	*Step
	Op
	Spec *command.Spec
	Out  *resp.Writer
	// InScript is set on a command that a script calls.
	InScript bool
	// Importing is set on the commands of an import's step.
	Importing bool
	// Unchanged is set by a Shared command that finds nothing to do.
	Unchanged bool
}

// Warm speeds up the commands that are to run next. It takes each first argument
// for a key, since a wrong guess costs less than finding out.
func (s *Step) Warm(ops []Op) {
	if len(ops) < 2 {
		return
	}
	var keys keyspace.Warmer
	for i := range ops {
		op := &ops[i]
		if len(op.Args) < 2 {
			continue
		}
		// Only their own node runs the reads of an entry.
		if row, _ := s.Catalog.Resolve(op.Args); row != nil && row.Replicated() {
			keys.AddForWrite(s.Keys.DB(op.DB), op.Args[1])
		} else if s.Client != nil {
			keys.Add(s.Keys.DB(op.DB), op.Args[1])
		}
	}
	keys.Warm()
}

// Run runs the batch's command at the position. The caller tells the client how
// it ended. An error stops the node, unless it is the Panic of a read.
func (s *Step) Run(position int, op *Op, out *resp.Writer) (Outcome, error) {
	row, err := s.Catalog.Resolve(op.Args)
	if err != nil {
		return Failed, fmt.Errorf("%w: %w", err, errNewer)
	}
	s.OutOfAllowance = false
	switch {
	case s.skip > 0:
		s.skip--
		return Skipped, nil
	case s.everywhere:
		return s.execute(position, row, op, out)
	case s.defers(op):
		return Deferred, nil
	case row.Replicated() || s.Client != nil:
		return s.execute(position, row, op, out)
	}
	s.budget.begin(op.InTx)
	return Succeeded, nil
}

// execute runs one command under its limits, and writes its reply or its refusal.
func (s *Step) execute(position int, row *command.Row[Handler], op *Op, out *resp.Writer) (_ Outcome, err error) {
	s.op, s.reading, s.randomSeeded = position, !row.Replicated(), false
	s.call = Call{Step: s, Op: *op, Out: out}
	if s.Client != nil && row.Is(command.Blocking) {
		s.call.Args = slices.Clone(op.Args) // a Wait outlives the step
	}
	start := out.Len()
	out.RESP3, out.Limit = op.RESP3, min(start+maxReplyBytes, maxBatchBytes)
	defer func() {
		if value := recover(); value != nil {
			out.Truncate(start)
			err = &Panic{Command: row.Name, Read: s.reading, Value: fmt.Sprint(value), Stack: debug.Stack()}
		}
	}()
	s.startMeter(&row.Spec, op.InTx)
	if s.meter.Left() < 0 {
		// Its transaction has run out. There may be a million more, so each must cost next to nothing.
		out.Error(string(s.refusalOfTheRest()))
		return Failed, nil
	}
	err = s.call.Invoke(row)
	s.settle(&row.Spec)
	if s.budget.bound == byAllowance && s.meter.Left() < 0 {
		out.Truncate(start)
		s.OutOfAllowance = true
		return Failed, nil
	}
	if err == nil {
		return Succeeded, nil
	}
	var reply resp.Error
	if !errors.As(err, &reply) {
		return Failed, fmt.Errorf("%s: %w", row.Name, err)
	}
	out.Truncate(start)
	out.Error(string(reply))
	return Failed, nil
}

// End publishes the step's counters and lets go of its arguments.
func (s *Step) End() {
	if s.hits != 0 {
		s.Stats.Hits.Add(s.hits)
	}
	if s.misses != 0 {
		s.Stats.Misses.Add(s.misses)
	}
	if s.changes != 0 {
		s.Stats.Changes.Add(s.changes)
	}
	*s = Step{scratch: s.scratch[:0:min(cap(s.scratch), 1024)], random: s.random}
}

// Reader returns a call that can only read, for a Wait's Ready.
func (s *Step) Reader(db int) *Call {
	s.reading = true
	s.meter.Start(meter.Unlimited)
	s.call = Call{Step: s, Op: Op{DB: db, NoTouch: true}, Spec: &command.Spec{}}
	return &s.call
}

// Invoke runs a command whose arity has been checked, and returns the
// handler's error without writing it. A script makes a copy of its own Call
// with other Args and Out, sets InScript, and invokes that.
//
// A command that runs out of work is unwound to here. It has changed nothing.
func (c *Call) Invoke(row *command.Row[Handler]) (err error) {
	if c.AtLevelOne() {
		row = row.AtLevelOne()
	}
	c.Spec = &row.Spec
	callerCommitted := c.meter.Committed()
	c.meter.Reopen()
	defer func() {
		c.Out.Meter = nil
		if callerCommitted {
			c.meter.Commit()
		}
		switch value := recover(); value {
		case nil:
		case meter.Exhausted{}:
			err = c.OutOfWork()
		default:
			panic(value)
		}
		if c.Noted {
			c.appendNoted()
		}
	}()
	c.meter.Charge(priceOfArguments(c.Args))
	if c.divided {
		if err := c.checkReach(&row.Spec); err != nil {
			return err
		}
	}
	if c.LockedOut() && row.Is(command.Write) && !row.Is(command.DuringImport) {
		return c.Lock.Refusal()
	}
	if row.NeedsRoom(c.AtLevelOne()) && (!row.Is(command.DuringImport) || c.AtLevelOne()) {
		if err := c.admitGrowth(); err != nil {
			return err
		}
	}
	if c.everywhere && c.InScript && row.Replicated() {
		c.effect = ScriptWrote
	}
	switch {
	case row.Group == command.Scripting:
		// The interpreter watches the meter itself, and stops where it can leave its own state whole.
		c.meter.Commit()
	case !row.Keys.Named() && row.Replicated():
		// What it changes does not pass the gate, which would commit.
		c.meter.Commit()
		c.Out.Meter = &c.meter
	default:
		c.Out.Meter = &c.meter
	}
	return c.handle(row)
}

func priceOfArguments(args [][]byte) meter.Work {
	bytes := 0
	for _, arg := range args {
		bytes += len(arg)
	}
	return meter.Command + meter.Work(len(args))*meter.Argument + meter.Copy(bytes)
}

func (c *Call) handle(row *command.Row[Handler]) error {
	if row.Is(command.Shared) {
		return c.handleShared(row)
	}
	if !c.reading && row.Keys.Several() {
		// Removing a dead key can move the bytes of others. With that done
		// first, a handler may hold the values of all its keys at once.
		row.Keys.Each(c.Args, func(key []byte) { c.Peek(key) })
		// It may go on to change each of them.
		c.meter.Afford(meter.Work(len(c.Args)) * (2*meter.Key + c.recorder.Price(c.DB)))
	}
	if err := c.run(row); err != nil {
		return err
	}
	if c.Client != nil && row.Is(command.Read) && row.Group != command.Scripting {
		row.Keys.Each(c.Args, func(key []byte) { c.Client.KeyRead(c.op, key) })
	}
	if c.Out.Overflow {
		return ErrReplyTooLarge
	}
	return nil
}

// Reading reports whether only this node runs the command. It then changes nothing.
func (s *Step) Reading() bool { return s.reading }

// Skip passes over the next n commands of the batch.
func (s *Step) Skip(n int) { s.skip = n }

// Rand returns the command's generator. It depends on the entry and on the
// command's position alone, so reads that other nodes leave out cannot shift it.
func (s *Step) Rand() *rand.Rand {
	if s.random == nil {
		s.random = rand.New(&s.source)
	}
	if !s.randomSeeded {
		s.source.Seed(s.Seed, uint64(s.Part)<<32|uint64(s.op))
		s.randomSeeded = true
	}
	return s.random
}

// Block makes the client wait, if it can: not in a transaction or script, and
// only on its own node. If it returns false the handler replies as for a timeout.
// The Wait may point into Args.
func (c *Call) Block(w Wait) bool {
	if c.InTx || c.InScript {
		return false
	}
	c.effect = Waited
	if c.Client == nil {
		return false
	}
	if c.Token != nil {
		w = c.orSpent(w)
	}
	c.Client.Block(c.DB, w)
	return true
}
