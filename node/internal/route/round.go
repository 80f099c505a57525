package route

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

// earlyBytes of replies may wait for those ahead of them. Past it, a round asks only for the first that is missing.
const earlyBytes = 1 << 20

// round is one sending of a request's commands.
type round struct {
	*runner
	placer
	request *session.Request
	// used counts the shares of this round, at the front of runner.shares.
	used int
	// checked is set if this node has caught up during the request, which it must before it redirects a client.
	checked, wantsCheck bool
	// progressed is set if some command has been answered. Otherwise the first waits for the shard awaited.
	progressed bool
	awaited    *holder
}

func (r *round) run() {
	r.awaited = r.self
	shared := r.plan()
	shares := r.shares[:r.used]
	r.send(shares)
	for _, s := range shares {
		r.absorb(s)
		s.release()
	}
	if shared && r.steps[0].done && !r.steps[0].failed {
		r.router.awaitEdition()
	}
}

// plan divides the commands among the shards, up to one that must wait for those ahead of it. It reports whether the
// first changes what main shares, which then goes alone.
func (r *round) plan() (shared bool) {
	ops, early := r.request.Ops, 0
	for _, s := range r.steps {
		early += len(s.reply)
	}
	for i := 0; i < len(ops); {
		if r.steps[i].done {
			i++
			continue
		}
		u := r.unit(ops[i:])
		if r.steps[i].parts != nil {
			u.way = split // even if the cluster has become one shard since
		}
		alone := u.shared || u.blocks || u.way == toAll
		if i > 0 && (alone || early > earlyBytes) {
			return false
		}
		if !r.assign(i, &u) || alone {
			return u.shared
		}
		i += u.ops
	}
	return false
}

// assign puts a unit in its shard's share, or answers it. It returns false if the unit has to wait.
func (r *round) assign(i int, u *unit) bool {
	switch u.way {
	case crossSlot:
		r.reject(i, u, fsm.ErrCrossSlot)
		return true
	case split:
		return r.split(i, u)
	case toAll:
		r.askAll(u)
		return true
	}
	h, serving := r.holder(u)
	if addr := r.redirection(u, h); addr != "" {
		return r.redirect(i, u, addr)
	}
	if i == 0 {
		r.awaited = h
	}
	// Whoever gets a message may act on the writes that were sent ahead of it.
	overtakes := u.place == shard.Keyless && u.writes &&
		slices.ContainsFunc(r.shares[:r.used], func(s *share) bool { return s.holder != h })
	if !serving || overtakes {
		return false
	}
	r.shareOf(h).add(r.request.Ops[i:i+u.ops], target{step: i}, u, r.stamp(u, h))
	return true
}

func (r *round) reject(i int, u *unit, err error) {
	r.fail(i, u.ops, err)
	r.progressed = true
}

// redirection returns the address to which a client of the cluster port is sent with the unit, or "".
func (r *round) redirection(u *unit, h *holder) string {
	if _, inSlot := u.place.Slot(); !inSlot || !u.redirectable || h.report == nil {
		return ""
	}
	if h.remote.current() == nil {
		return "" // its primary may be dead, so the command waits here for an election, or fails with the shard's name
	}
	return noBrackets.Replace(h.report.Primary().Meta.ClusterAddr)
}

// noBrackets spells an IPv6 address as Redis does.
var noBrackets = strings.NewReplacer("[", "", "]", "")

func (r *round) redirect(i int, u *unit, addr string) bool {
	if !r.checked {
		// The slot may just have arrived, and its last shard have sent the client here.
		r.router.TryBarrier()
		r.wantsCheck, r.progressed = true, true
		return false
	}
	slot, _ := u.place.Slot()
	r.router.Redirected.Add(1)
	r.reject(i, u, resp.Errorf("MOVED %d %s", slot, addr))
	return true
}

func (r *round) shareOf(h *holder) *share {
	for _, s := range r.shares[:r.used] {
		if s.holder == h {
			return s
		}
	}
	if r.used == len(r.shares) {
		r.shares = append(r.shares, newShare())
	}
	s := r.shares[r.used]
	r.used++
	s.holder, s.writes = h, r.unsettled[h.name]
	return s
}

// send has all shards work side by side, and returns when each has answered or failed.
func (r *round) send(shares []*share) {
	for _, s := range shares {
		if s.holder.remote != nil {
			s.start(r.request)
		}
	}
	if queued := r.request.Queued; queued != nil && len(shares) > 0 && shares[0].holder.remote != nil {
		queued()
	}
	for _, s := range shares {
		if s.holder.remote == nil {
			s.runHere(r.router, r.local, r.request)
		}
	}
	for _, s := range shares {
		if s.holder.remote != nil {
			s.finish(r.request.Client)
		}
		s.err = r.noteFailure(r.view, s.holder, s.err)
		if s.writes && s.err == nil {
			r.logged = true
			delete(r.unsettled, s.holder.name)
		}
	}
}

// absorb takes a share's results into the steps.
func (r *round) absorb(s *share) {
	for n, t := range s.targets {
		if t.step == noStep || (s.err == nil && n >= len(s.result.marks)) {
			continue
		}
		r.progressed = true
		switch st := &r.steps[t.step]; {
		case t.keys != nil && s.err != nil:
			st.parts.fail(st, t.keys, s.err)
		case t.keys != nil:
			st.parts.take(st, t.keys, s.result.reply(n), s.result.marks[n])
		case s.err == nil:
			m := s.result.marks[n]
			*st = step{done: true, reply: s.result.reply(n), outcome: m.outcome, took: m.took}
		case t.unit > 0:
			r.fail(t.step, t.unit, s.err)
		}
	}
}

// giveUp fails the first command, which has waited in vain, and the others that wait for the same shard.
func (r *round) giveUp() {
	ops, down := r.request.Ops, downError(r.awaited.name)
	for i := 0; i < len(ops); {
		u, s := r.unit(ops[i:]), &r.steps[i]
		h, serving := r.holder(&u)
		switch {
		case s.done:
		case i == 0 && s.parts != nil && s.parts.writes && s.parts.left < len(s.parts.answered):
			*s = step{done: true, outcome: fsm.Rejected, err: partialError(down)}
		case i == 0 || (u.way == toOne && s.parts == nil && h == r.awaited && !serving):
			r.fail(i, u.ops, down)
		}
		i += u.ops
	}
}
