package route

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
)

// parts gathers the replies to MGET, MSET, DEL or the like, whose keys are on several shards. Each shard's part is
// atomic. The keys of a part that is refused are divided again.
type parts struct {
	name   string
	writes bool
	// answered says which keys have been, and left counts the others.
	answered []bool
	left     int
	// values are MGET's. The others have a count to add up, or nothing.
	values [][]byte
	count  int64
	err    error
}

// split adds a part for each shard that has keys left, unless one of them has to wait.
func (r *round) split(i int, u *unit) bool {
	op, stride := r.request.Ops[i], session.SplitStride(u.spec.Name)
	keys := (len(op.Args) - 1) / stride
	p := r.steps[i].parts
	if p == nil {
		p = &parts{name: u.spec.Name, writes: u.writes, answered: make([]bool, keys), left: keys}
	}
	var holders []*holder
	var keysOf [][]int
	for key := range keys {
		if p.answered[key] {
			continue
		}
		h, serving := r.ofSlot(shard.Slot(op.Args[1+key*stride]))
		if i == 0 && (!serving || len(holders) == 0) {
			r.awaited = h
		}
		if !serving {
			return false
		}
		at := slices.Index(holders, h)
		if at < 0 {
			at, holders, keysOf = len(holders), append(holders, h), append(keysOf, nil)
		}
		keysOf[at] = append(keysOf[at], key)
	}
	r.steps[i].parts = p
	for at, h := range holders {
		part := op
		part.Args = append(make([][]byte, 0, 1+stride*len(keysOf[at])), op.Args[0])
		for _, key := range keysOf[at] {
			part.Args = append(part.Args, op.Args[1+key*stride:][:stride]...)
		}
		u.growth = session.Growth(u.spec, part.Args)
		r.shareOf(h).add([]fsm.Op{part}, target{step: i, keys: keysOf[at]}, u, shard.Spanning)
	}
	return true
}

// take adds the reply of one part.
func (p *parts) take(s *step, keys []int, reply []byte, m mark) {
	s.took += m.took
	switch values := elements(reply); {
	case m.outcome != fsm.Succeeded:
		p.fail(s, keys, errorIn(reply))
		return
	case len(values) == len(keys):
		if p.values == nil {
			p.values = make([][]byte, len(p.answered))
		}
		for i, key := range keys {
			p.values[key] = values[i]
		}
	default:
		p.count += integerIn(reply)
	}
	p.settle(s, keys)
}

func (p *parts) fail(s *step, keys []int, err error) {
	if p.err == nil {
		p.err = err
	}
	p.settle(s, keys)
}

// settle completes the step once every key is accounted for.
func (p *parts) settle(s *step, keys []int) {
	for _, key := range keys {
		p.answered[key] = true
	}
	p.left -= len(keys)
	if p.left > 0 {
		return
	}
	var out resp.Writer
	switch {
	case p.err != nil && p.writes:
		*s = step{done: true, outcome: fsm.Rejected, err: partialError(p.err)}
		return
	case p.err != nil:
		*s = step{done: true, failed: true, outcome: fsm.Rejected, err: p.err}
		return
	case p.name == "mget":
		out.Array(len(p.values))
		out.Raw(bytes.Join(p.values, nil))
	case p.name == "mset":
		out.OK()
	default:
		out.Int64(p.count)
	}
	*s = step{done: true, reply: out.Buf, took: s.took}
}

func partialError(cause error) error {
	return resp.Error("ERR a part of the command failed, and the rest may have taken effect: " + cause.Error())
}
