package route

import (
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

// errNotServed is for an op of the node's own that reached a shard in the middle of a move.
var errNotServed = errors.New("the shard does not serve the slot")

// Send puts an op of the node's own in the log of a shard, which may be this one. It returns the reply if that is a
// bulk string, or an error for an error reply. growth is as in a session.Request.
func (r *Router) Send(name string, op fsm.Op, growth int) ([]byte, error) {
	h := r.view.Load().find(name)
	if h == nil {
		return nil, fmt.Errorf("no shard is named %s", name)
	}
	return r.send(h, op, growth)
}

// SendToSlot is Send to the shard that serves a slot.
func (r *Router) SendToSlot(slot int, op fsm.Op, growth int) error {
	h, _ := r.view.Load().ofSlot(slot)
	op.Place = shard.InSlot(slot)
	_, err := r.send(h, op, growth)
	return err
}

func (r *Router) send(h *holder, op fsm.Op, growth int) ([]byte, error) {
	s, request := newShare(), &session.Request{Deadline: time.Now().Add(r.requestTimeout())}
	s.holder = h
	s.add([]fsm.Op{op}, target{}, &unit{writes: true, growth: growth}, op.Place)
	if h.remote == nil {
		s.runHere(r, r.Replica.NewRunner(), request)
	} else {
		s.start(request)
		s.finish(nil)
	}
	switch {
	case s.err != nil:
		return nil, s.err
	case len(s.result.marks) == 0:
		return nil, errNotServed
	case s.result.marks[0].outcome != fsm.Succeeded:
		return nil, errorIn(s.result.reply(0))
	}
	return stringIn(s.result.reply(0)), nil
}
