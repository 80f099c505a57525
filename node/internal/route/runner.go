package route

import (
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

// runner is one connection's way to the shards.
//
// It works in rounds. A round sends each shard its share of the commands that have not run, side by side. A shard
// answers the front of its share, and the rest is placed again in the next round, so the commands of one slot keep
// their order even while it moves. Replies leave in order, and those that are early wait in steps.
type runner struct {
	router *Router
	local  session.Runner
	// steps has one for each op from the front of the request, as far as any has been placed.
	steps []step
	// logged is set if some of them went through a log.
	logged bool
	// unsettled has the shards at which a write's outcome is unknown. The next read there goes through the log.
	unsettled map[string]bool
	// shares is kept from round to round, for its memory.
	shares []*share
}

// step is what has come of one op.
type step struct {
	done    bool
	reply   []byte
	outcome fsm.Outcome
	took    time.Duration
	// err is set on the first op of a unit that no shard has answered, and failed on all its ops.
	err    error
	failed bool
	// parts is set once a command has been split.
	parts *parts
}

// Run answers commands from the front of a request, as session.Runner describes.
func (r *runner) Run(request *session.Request) (session.Result, error) {
	v := r.router.view.Load()
	if len(r.steps) == 0 {
		if v.alone && !request.Direct {
			return r.local.Run(request)
		}
		if r.staysHere(placer{v, request.Direct}, request) {
			result, err := r.local.Run(request)
			return result, r.noteFailure(v, v.self, err)
		}
	}
	if request.Client != nil {
		request.Client.Started()
	}
	if missing := len(request.Ops) - len(r.steps); missing > 0 {
		r.steps = append(r.steps, make([]step, missing)...)
	}
	for checked := false; !r.steps[0].done; v = r.router.view.Load() {
		round := round{runner: r, placer: placer{v, request.Direct}, request: request, checked: checked}
		round.run()
		checked = checked || round.wantsCheck
		if !r.steps[0].done && !round.progressed && !r.await(v, round.awaited, request.Deadline) {
			round.giveUp()
		}
	}
	return r.deliver(request)
}

// await waits for a shard that does not serve a command yet, and reports whether to try again.
func (r *runner) await(v *view, h *holder, deadline time.Time) bool {
	return (h.remote == nil || !h.remote.longDown()) && r.router.awaitNews(v, deadline)
}

// staysHere stamps the ops if this node's shard serves them all. The replica can then answer the client itself.
func (r *runner) staysHere(p placer, request *session.Request) bool {
	for ops := request.Ops; len(ops) > 0; {
		u := p.unit(ops)
		h, serving := p.holder(&u)
		if u.way != toOne || h != p.self || !serving || (u.shared && !p.alone) || r.unsettled[h.name] {
			return false
		}
		for i := range u.ops {
			ops[i].Place = p.stamp(&u, h)
		}
		ops = ops[u.ops:]
	}
	return true
}

// noteFailure names the shard in an error of this node's replica, and remembers an unknown outcome.
func (r *runner) noteFailure(v *view, h *holder, err error) error {
	switch {
	case err == nil || v.alone:
	case err == session.ErrDown:
		return downError(h.name)
	case session.IsUnknown(err):
		if r.unsettled == nil {
			r.unsettled = map[string]bool{}
		}
		r.unsettled[h.name] = true
		return unknownError(h.name)
	}
	return err
}

// fail answers a unit with an error.
func (r *runner) fail(first, ops int, err error) {
	for i := range ops {
		r.steps[first+i] = step{done: true, failed: true, outcome: fsm.Skipped}
	}
	r.steps[first].err, r.steps[first].outcome = err, fsm.Rejected
}

// deliver hands the client the replies that are next in order.
func (r *runner) deliver(request *session.Request) (result session.Result, err error) {
	result.Logged = r.logged
	for i := 0; i < len(request.Ops) && r.steps[i].done; i++ {
		s := &r.steps[i]
		if s.err != nil && endsRequest(r.steps[i:]) {
			err = s.err
			break
		}
		result.Answered++
		if request.Client == nil {
			continue
		}
		out := request.Client.Replies()
		if s.err != nil {
			out.Error(inPipeline(s.err))
		} else {
			out.Move(&resp.Writer{Buf: s.reply}, 0, len(s.reply))
		}
		request.Client.FinishedElsewhere(i, s.outcome, s.took)
	}
	r.steps = slices.Delete(r.steps, 0, result.Answered)
	if err != nil || !slices.ContainsFunc(r.steps, func(s step) bool { return s.done || s.parts != nil }) {
		clear(r.steps)
		r.steps, r.logged = r.steps[:0], false
	}
	return result, err
}

// endsRequest reports whether the first step's error can stand for all the steps, as Run's own error does.
func endsRequest(steps []step) bool {
	err := steps[0].err
	if !session.IsDown(err) && !session.IsUnknown(err) {
		return false
	}
	return !slices.ContainsFunc(steps, func(s step) bool { return !s.failed || (s.err != nil && s.err != err) })
}

// inPipeline is the text of an error that other replies follow. Clients send a whole pipeline again on CLUSTERDOWN.
func inPipeline(err error) string {
	if text, isDown := strings.CutPrefix(err.Error(), "CLUSTERDOWN The"); isDown {
		return "ERR the" + text + ", and the command has had no effect"
	}
	return err.Error()
}
