// Package once runs a write at most once for a token, and keeps its reply for a resend.
//
// The front end unwraps ONCE, so that the command passes every check that it would pass alone, and
// reaches the log with the token as a field. For a transaction the token is on the op that opens it.
//
//	token in the table? --yes--> the kept reply, or an error that says why not
//	        | no
//	room for it? ---------no---> refused, and nothing has run
//	        | yes
//	run, with the reply built on every node --> add the token, unless the command is to be tried again
//
// The table is replicated, so each step must come out alike on every node, kept bytes included.
package once

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxReplyBytes is the longest reply that is kept. It is part of the log's meaning.
const maxReplyBytes = 1 << 20

// The replies that are not a command's own. Those that start with APPLIED are for a resend.
const (
	errReused    resp.Error = "ERR this ONCE token was used for another command, other arguments or another database"
	errFull      resp.Error = "OOM command not allowed when ONCE tokens fill 'once-max-bytes'; it has not run"
	errNotKept   resp.Error = "APPLIED the command was applied, but its reply was too large to keep"
	errKeptRESP2 resp.Error = "APPLIED the command was applied, and its reply is in RESP2; resend it in that protocol"
	errKeptRESP3 resp.Error = "APPLIED the command was applied, and its reply is in RESP3; resend it in that protocol"
)

// Runner runs the ops that a token covers. Its zero value is ready, and it holds nothing of the
// state from one part of an entry to the next.
type Runner struct {
	// left counts the ops still to run under the present token.
	left int
	// record is being built for that token. It has the replies so far, unless they are lost.
	record record
	lost   bool
	// keepable is the room that was set aside for them.
	keepable int
	capture  capture
}

// Covers reports whether the op has a token, or belongs to a transaction that has one.
func (r *Runner) Covers(op *engine.Op) bool { return op.Token != nil || r.left > 0 }

// Run is Step.Run for an op that is covered.
func (r *Runner) Run(s *engine.Step, position int, op *engine.Op, out *resp.Writer) (engine.Outcome, error) {
	opens := r.left == 0
	if opens {
		if !s.TakeTurn(op) {
			return engine.Deferred, nil
		}
		if outcome, answered := r.open(s, op, out); answered {
			tx.Abandon(s, op)
			return outcome, nil
		}
	}
	r.capture.begin(r.keepable-len(r.record.reply()), out)
	defer r.capture.handOver()
	outcome, effect, err := s.RunEverywhere(position, op, &r.capture.Writer)
	r.left--
	reply, whole := r.capture.whole()
	if opens && (effect == engine.Waited || (effect == engine.Plain && invitesRetry(reply))) {
		r.left = 0
		return outcome, err
	}
	r.lost = r.lost || !whole || err != nil
	if r.lost {
		r.record = r.record[:r.record.keyEnd()]
	} else {
		r.record = append(r.record, reply...)
	}
	if r.left == 0 {
		r.record.seal()
		Of(s.State).add(r.record)
	}
	return outcome, err
}

// open looks the token up. It either answers the op, or prepares to run all that the token covers.
func (r *Runner) open(s *engine.Step, op *engine.Op, out *resp.Writer) (_ engine.Outcome, answered bool) {
	table, settings := Of(s.State), s.Settings
	deadline := keyspace.Deadline(s.Now) + 1000*keyspace.Deadline(settings.OnceTTLSeconds)
	r.record = startRecord(r.record, op, deadline)
	s.AddWork(2 * meter.Key)
	if spent := table.find(r.record.key(), s.Now); spent != nil {
		return r.replay(s, spent, out), true
	}
	// The reply's length is not known until it is too late to refuse, so there must be room for the longest.
	r.keepable = int(min(maxReplyBytes, settings.OnceMaxBytes/4))
	if table.bytes+r.record.cost()+int64(r.keepable) > settings.OnceMaxBytes {
		out.Error(string(errFull))
		return engine.Failed, true
	}
	r.left, r.lost = 1+tx.Members(op), false
	return engine.Succeeded, false
}

// replay answers an op whose token is spent.
func (r *Runner) replay(s *engine.Step, spent record, out *resp.Writer) engine.Outcome {
	if spent.fingerprint() != r.record.fingerprint() {
		out.Error(string(errReused))
		return engine.Failed
	}
	if s.Client != nil {
		s.Stats.Replays.Add(1)
	}
	reply := spent.reply()
	s.AddWork(meter.Copy(len(reply)))
	switch {
	case len(reply) == 0:
		out.Error(string(errNotKept))
	case spent.protocol() < r.record.protocol():
		out.Error(string(errKeptRESP2))
	case spent.protocol() > r.record.protocol():
		out.Error(string(errKeptRESP3))
	default:
		out.Move(&resp.Writer{Buf: reply}, 0, len(reply))
		if reply[0] != '-' {
			return engine.Succeeded
		}
	}
	return engine.Failed
}

// invitesRetry reports whether a reply turns a command away for a cause that the client can mend,
// after which it sends the command again. Any other error is the command's result.
func invitesRetry(reply []byte) bool {
	if len(reply) == 0 || reply[0] != '-' {
		return false
	}
	code, _, _ := bytes.Cut(reply[1:], []byte(" "))
	// The state machine aborts a transaction only for want of memory, or during an import.
	return string(code) == "NOSCRIPT" || string(code) == "OOM" || string(code) == "EXECABORT" ||
		string(code) == "READONLY"
}
