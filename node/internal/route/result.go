package route

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
)

// result is what a shard has done with one connection's commands. Those past the marks have not run.
type result struct {
	replies []byte
	marks   []mark
	// read has the keys that the commands have read, if the connection caches any.
	read []keyRead
	// wait is set if the last command has to wait.
	wait *blocked
}

// mark says how a command ended, and where its reply does.
type mark struct {
	end     int
	outcome fsm.Outcome
	took    time.Duration
}

type keyRead struct {
	op  int
	key []byte
}

// blocked is the part of an fsm.Wait that can travel.
type blocked struct {
	Keys      [][]byte `json:"keys"`
	TimeoutMs int64    `json:"timeout_ms"`
	Retry     [][]byte `json:"retry"`
	Timed     bool     `json:"timed"`
	Pops      bool     `json:"pops"`
}

// reply returns that of one command.
func (r *result) reply(op int) []byte {
	start := 0
	if op > 0 {
		start = r.marks[op-1].end
	}
	return r.replies[start:r.marks[op].end]
}

func (f fields) result(r *result) fields {
	f = f.bytes(r.replies).int(len(r.marks))
	start := 0
	for _, m := range r.marks {
		f, start = f.int(m.end-start).int(int(m.outcome)).int(int(m.took)), m.end
	}
	f = f.int(len(r.read))
	for _, read := range r.read {
		f = f.int(read.op).bytes(read.key)
	}
	if r.wait == nil {
		return f.bytes(nil)
	}
	text, _ := json.Marshal(r.wait) // bytes and numbers cannot fail
	return f.bytes(text)
}

// result reads the answer to a request of so many commands.
func (r *reader) result(ops int) (res result) {
	res.replies = r.bytes()
	res.marks = make([]mark, r.count())
	end := 0
	for i := range res.marks {
		end += min(r.int(), len(res.replies)+1)
		res.marks[i] = mark{end, fsm.Outcome(r.int()), time.Duration(r.int())}
	}
	for range r.count() {
		res.read = append(res.read, keyRead{r.int(), r.bytes()})
	}
	text := r.bytes()
	unanswered := func(read keyRead) bool { return read.op >= len(res.marks) }
	if end > len(res.replies) || len(res.marks) > ops || slices.ContainsFunc(res.read, unanswered) ||
		(len(text) > 0 && json.Unmarshal(text, &res.wait) != nil) {
		r.err = errMalformed
	}
	return res
}

// recorder is a session.Client that keeps all that it is told, for a connection that is elsewhere.
type recorder struct {
	result
	out       resp.Writer
	postponed fsm.Postponed
	// timed is set if the commands' times are wanted, and listening if the keys that they read are.
	timed, listening bool
	clock            time.Duration
}

func (r *recorder) Replies() *resp.Writer { return &r.out }

func (r *recorder) Postponed() *fsm.Postponed { return &r.postponed }

func (r *recorder) Tracker() *tracking.Tracker { return nil }

func (r *recorder) Started() {
	if r.timed {
		r.clock = stats.Clock()
	}
}

// Finished may come again for a read that has had to start again.
func (r *recorder) Finished(op int, outcome fsm.Outcome) {
	var took time.Duration
	if r.timed {
		now := stats.Clock()
		took, r.clock = now-r.clock, now
	}
	r.FinishedElsewhere(op, outcome, took)
}

func (r *recorder) FinishedElsewhere(op int, outcome fsm.Outcome, took time.Duration) {
	r.marks = append(r.marks[:op], mark{end: r.out.Len(), outcome: outcome, took: took})
}

func (r *recorder) KeyRead(op int, key []byte) {
	if r.listening {
		r.read = append(r.read, keyRead{op, bytes.Clone(key)})
	}
}

func (r *recorder) Block(_ int, w fsm.Wait) {
	r.wait = &blocked{Keys: w.Keys, TimeoutMs: w.TimeoutMs, Retry: w.Retry, Timed: w.Timed, Pops: w.Len != nil}
}

// finish ends the result at the first command that has not run, and at the given count.
func (r *recorder) finish(answered int) *result {
	r.marks = r.marks[:min(answered, len(r.marks))]
	if i := slices.IndexFunc(r.marks, func(m mark) bool { return m.outcome == fsm.Deferred }); i >= 0 {
		r.marks = r.marks[:i]
	}
	r.read = slices.DeleteFunc(r.read, func(read keyRead) bool { return read.op >= len(r.marks) })
	r.replies = r.out.Bytes(0, r.out.Len())
	return &r.result
}

// runHere has this node's replica answer the front of a request whose client records. The result is empty if the
// shard does not serve the first command.
func (r *Router) runHere(local session.Runner, request *session.Request, rec *recorder) (*result, error) {
	for {
		wasRead := !request.Writes && !request.ThroughLog
		done, err := local.Run(request)
		rec.postponed.Finish(r.ctx)
		switch {
		case done.Answered > 0:
			return rec.finish(done.Answered), nil
		case err != nil:
			return nil, err
		case !wasRead || !request.ThroughLog:
			return rec.finish(0), nil
		}
	}
}
