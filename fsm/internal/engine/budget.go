package engine

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// This file decides how much work and memory a request may take. All that can change the fate of a
// write is counted from replicated commands alone, since only the origin runs a batch's reads.

// The work after which the rest of a pipeline is deferred. They are part of the log's meaning.
const (
	partShare  meter.Work = 25_000_000
	entryShare meter.Work = 100_000_000
	// latePartShare is for the parts that follow once the entry has used its share.
	latePartShare meter.Work = 500_000
)

// minMemoryAllowance is the least that one request may add past maxmemory. It lets an ordinary
// transaction finish however small the limit.
const minMemoryAllowance = 16 << 20

// bound names the limit that applies to the running command.
type bound uint8

const (
	byCommand bound = iota
	byScript
	byTransaction
	byTransactionReads
	byAllowance
)

// budget is what the commands of one step have used so far.
type budget struct {
	bound bound
	// partWork is the work of the clients' replicated commands.
	partWork meter.Work
	// inTx is set while the members of a transaction run. txWrites and txReads are their work.
	inTx              bool
	txWrites, txReads meter.Work
	// requestCeiling and partCeiling are the sizes of the data past which the running transaction or
	// script, and the step, may add no more. Each is zero until a command that adds data needs it.
	requestCeiling, partCeiling int64
	// refusals keeps the replies to the members of a transaction that has run out.
	refusals  [byAllowance]resp.Error
	deferring bool
}

// begin comes before each command, also one that this node does not run.
func (b *budget) begin(inTx bool) {
	if !inTx || !b.inTx {
		b.txWrites, b.txReads, b.requestCeiling = 0, 0, 0
	}
	if inTx && !b.inTx {
		clear(b.refusals[:]) // the settings that they quote may have changed
	}
	b.inTx = inTx
}

// limitOf reads a setting, in which zero means no limit.
func limitOf(setting int) meter.Work {
	if setting == 0 {
		return meter.Unlimited
	}
	return min(meter.Work(setting), meter.Unlimited)
}

// startMeter gives the next command the lowest of the limits that apply to it.
func (s *Step) startMeter(spec *command.Spec, inTx bool) {
	b := &s.budget
	b.begin(inTx)
	b.bound = byCommand
	limit := meter.Unlimited
	lower := func(to meter.Work, by bound) {
		if to < limit {
			limit, b.bound = to, by
		}
	}
	// A node bounds its own commands when it makes them, and could not handle a refusal.
	if !s.AtLevelOne() && !spec.Is(command.Internal) {
		if spec.Group == command.Scripting {
			lower(limitOf(s.Settings.ScriptWorkLimit), byScript)
		} else {
			lower(limitOf(s.Settings.CommandWorkLimit), byCommand)
		}
		if inTx && s.reading {
			lower(limitOf(s.Settings.TransactionWorkLimit)/2-b.txReads, byTransactionReads)
		} else if inTx {
			lower(limitOf(s.Settings.TransactionWorkLimit)-b.txWrites, byTransaction)
		}
	}
	if s.reading && s.Allowance > 0 {
		lower(s.Allowance, byAllowance)
	}
	s.meter.Start(limit)
}

// settle adds the work of the command that has just run to its transaction and its step.
func (s *Step) settle(spec *command.Spec) {
	used := min(s.meter.Used(), meter.Unlimited/(1<<24))
	switch {
	case s.reading:
		s.budget.txReads += used
		if s.everywhere {
			s.budget.partWork += used
		}
	case !spec.Is(command.Internal):
		s.budget.txWrites += used
		s.budget.partWork += used
	}
}

// Meter returns the meter of the running command. The commands of a script share the script's.
func (s *Step) Meter() *meter.Meter { return &s.meter }

// Work returns what the step's replicated commands have been charged, leaving out the nodes' own.
func (s *Step) Work() meter.Work { return s.budget.partWork }

// OutOfWork returns the reply to a command or script that has passed its limit.
func (s *Step) OutOfWork() resp.Error {
	if s.call.Spec.Group == command.Scripting {
		return s.outOfWork(scriptStopped)
	}
	return s.outOfWork(commandUndone)
}

// What has taken effect when a transaction runs out.
const (
	commandUndone = "this command changed nothing, and those before it have taken effect"
	scriptStopped = "this script was stopped, and all writes before that point have taken effect"
)

func (s *Step) outOfWork(effect string) resp.Error {
	const tooMuch = "ERR the %s needs more work than %s allows (%d); %s"
	limits := s.Settings
	var text string
	switch s.budget.bound {
	case byScript:
		text = fmt.Sprintf(tooMuch, "script", "script-work-limit", limits.ScriptWorkLimit,
			"it was stopped, and the writes that it had made have taken effect")
	case byTransaction:
		text = fmt.Sprintf(tooMuch, "transaction", "transaction-work-limit", limits.TransactionWorkLimit, effect)
	case byTransactionReads:
		text = fmt.Sprintf("ERR the transaction's reads need more than half of transaction-work-limit (%d); "+
			"its writes are not affected", limits.TransactionWorkLimit)
	default:
		text = fmt.Sprintf(tooMuch, "command", "command-work-limit", limits.CommandWorkLimit, "it changed nothing")
	}
	return resp.Error(text)
}

// refusalOfTheRest is OutOfWork for a command whose transaction had run out before it began.
func (s *Step) refusalOfTheRest() resp.Error {
	refusal := &s.budget.refusals[s.budget.bound]
	if *refusal == "" {
		*refusal = s.outOfWork(commandUndone)
	}
	return *refusal
}

// defers reports whether the op, and so all after it, must wait for another entry so that other
// clients get their turn. The first op of a step never does, unless it is for another shard.
func (s *Step) defers(op *Op) bool {
	b := &s.budget
	b.deferring = b.deferring || (s.divided && s.misplaced(op))
	if b.deferring || op.InTx || b.partWork == 0 || s.AtLevelOne() {
		return b.deferring
	}
	share := partShare
	if s.EntryWork >= entryShare {
		share = latePartShare
	}
	// Under an eviction policy no write is refused. Its origin waits for room before it proposes.
	b.deferring = b.partWork >= share || (b.partCeiling != 0 && s.Keys.Used() > b.partCeiling)
	return b.deferring
}

// admitGrowth decides whether a command that adds data may run. A transaction or script has been
// checked as a whole before it began, so it stops halfway only when it has gone far past the limit.
func (c *Call) admitGrowth() error {
	if c.Settings.MaxMemory == 0 {
		return nil
	}
	alone := !c.InTx && !c.InScript
	if alone && c.Full() {
		return ErrOutOfMemory
	}
	if c.AtLevelOne() {
		return nil
	}
	b := &c.budget
	if b.partCeiling == 0 {
		b.partCeiling = c.memoryCeiling()
	}
	switch {
	case alone:
	case b.requestCeiling == 0:
		b.requestCeiling = c.memoryCeiling()
	case c.Keys.Used() > b.requestCeiling:
		return errPastAllowance
	}
	return nil
}

// memoryCeiling returns how large a request that starts now may make the data.
func (s *Step) memoryCeiling() int64 {
	limit := min(s.Settings.MaxMemory, 1<<60)
	return max(limit, s.Keys.Used()) + max(limit/16, minMemoryAllowance)
}
