package route

import (
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/session"
)

// share is the ops that one shard is sent in a round.
type share struct {
	holder  *holder
	ops     []fsm.Op
	targets []target // one for each op
	// These sum up its units.
	writes, blocks, watches bool
	growth                  int

	call     call
	listener *listener
	result   *result
	err      error
}

// target says whose reply an op's is.
type target struct {
	// step is the op's place in the request, or noStep.
	step int
	// unit is the number of ops in the unit that begins here, or zero.
	unit int
	// keys is set for a part of a split command, and says which of its keys are in it.
	keys []int
}

const noStep = -1

func newShare() *share { return &share{call: call{done: make(chan struct{}, 1)}} }

// add appends a unit, whose first op has the target.
func (s *share) add(ops []fsm.Op, first target, u *unit, place shard.Place) {
	if last := len(s.ops) - 1; last >= 0 && s.ops[last].InTx && ops[0].InTx {
		s.ops, s.targets = append(s.ops, fsm.SeparatorOp()), append(s.targets, target{step: noStep})
		s.ops[last+1].Place = place
	}
	first.unit = len(ops)
	for _, op := range ops {
		op.Place = place
		s.ops, s.targets = append(s.ops, op), append(s.targets, first)
		first = target{step: first.step + 1}
	}
	s.writes, s.blocks, s.watches = s.writes || u.writes, s.blocks || u.blocks, s.watches || u.watches
	s.growth += u.growth
}

// keptPayloadBytes is the largest buffer that a connection keeps for its next round.
const keptPayloadBytes = 16 << 10

// release empties the share.
func (s *share) release() {
	clear(s.ops)
	clear(s.targets)
	next := share{call: call{done: s.call.done}}
	if cap(s.call.payload) <= keptPayloadBytes && len(s.ops) <= keptPayloadBytes/128 {
		next.ops, next.targets, next.call.payload = s.ops[:0], s.targets[:0], s.call.payload[:0]
	}
	*s = next
}

// start sends the share to another shard.
func (s *share) start(request *session.Request) {
	c := &s.call
	c.payload = fsm.AppendPayload(c.payload, s.ops...)
	c.ops, c.growth, c.deadline = len(s.ops), s.growth, request.Deadline
	if request.Local {
		c.flags |= partLocal
	}
	if s.watches {
		c.flags |= partWatches
	}
	if request.Client != nil && (s.blocks || request.Client.Tracker() != nil) {
		c.flags |= partListens
		s.listener = s.holder.remote.listen()
	}
	s.holder.remote.enqueue(c, s.writes)
}

// finish waits for that shard's answer, and signs the client up for the keys that it now depends on.
func (s *share) finish(client session.Client) {
	<-s.call.done
	s.result, s.err = &s.call.result, s.call.err
	if s.listener == nil {
		return
	}
	var keys [][]byte
	if s.err == nil {
		for _, read := range s.result.read {
			client.KeyRead(s.targets[read.op].step, read.key)
			keys = append(keys, read.key)
		}
		if w := s.result.wait; w != nil {
			op := &s.ops[len(s.ops)-1]
			// A waiter with a token also ends when the token is spent, so it cannot go by what others find.
			client.Block(op.DB, fsm.Wait{
				Keys: w.Keys, TimeoutMs: w.TimeoutMs, Retry: w.Retry, Timed: w.Timed, Pops: w.Pops && op.Token == nil,
			})
			keys = append(keys, w.Keys...)
		}
	}
	s.holder.remote.endListening(s.listener, keys, s.err != nil || s.call.listened)
}

// runHere has this node's replica answer the share.
func (s *share) runHere(router *Router, local session.Runner, whole *session.Request) {
	client := &localClient{client: whole.Client, share: s}
	client.timed = true
	request := *whole
	request.Ops, request.Client, request.Writes, request.Growth = s.ops, client, s.writes, s.growth
	request.ThroughLog = false
	s.result, s.err = router.runHere(local, &request, &client.recorder)
	whole.ReadTime = request.ReadTime
	if s.err == session.ErrPanicked {
		s.result, s.err = &result{marks: []mark{{outcome: fsm.Panicked}}}, nil
	}
}

// localClient records the replies of this node's own share. What must happen under the state's lock goes straight to
// the connection's client, which may be nil.
type localClient struct {
	recorder
	client session.Client
	share  *share
}

func (c *localClient) KeyRead(op int, key []byte) {
	if c.client != nil {
		c.client.KeyRead(c.share.targets[op].step, key)
	}
}

func (c *localClient) Block(db int, w fsm.Wait) {
	if c.client != nil {
		c.client.Block(db, w)
	}
}

func (c *localClient) Tracker() *tracking.Tracker {
	if c.client == nil {
		return nil
	}
	return c.client.Tracker()
}

func (c *localClient) ScriptCalled(call fsm.ScriptCall) {
	if watcher, ok := c.client.(fsm.ScriptWatcher); ok {
		watcher.ScriptCalled(call)
	}
}
