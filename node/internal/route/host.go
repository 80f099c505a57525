package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/session"
)

// host answers the nodes of other shards.
type host struct {
	router *Router
	report atomic.Pointer[published]
	// leaving counts the guests whose trackers and watches have yet to be cleared.
	leaving sync.WaitGroup

	mu     sync.Mutex // guards what follows
	guests map[string]*guest
	closed bool
	// latest has the replies to each origin's last batch of writes, by its ID.
	latest map[string]*applied
}

func newHost(r *Router) *host {
	h := &host{router: r, guests: map[string]*guest{}, latest: map[string]*applied{}}
	h.report.Store(&published{changed: make(chan struct{})})
	return h
}

func (h *host) serve(msg []byte) ([]byte, error) {
	answer, err := h.answer(&reader{rest: msg})
	if err != nil {
		return answerWith(statusRefused).string(err.Error()), nil
	}
	return answer, nil
}

func (h *host) answer(in *reader) (fields, error) {
	r := h.router
	asked, family, name := kind(in.uint()), in.string(), in.string()
	switch own := r.Machine.Standing().Map.Family; {
	case in.err != nil:
		return nil, in.err
	case name != r.Shard():
		return nil, fmt.Errorf("this node is in the shard %s, not %s", r.Shard(), name)
	case family != own && family != "" && own != "":
		return nil, errors.New("this node belongs to another cluster")
	case asked == askTopic:
		return answerWith(statusDone).bytes(r.Answer(in.rest)), nil
	case family != own:
		return nil, errors.New("this node has not heard of other shards")
	case asked == askProbe:
		return reportAnswer(r.ownReport())
	case asked == askSurvey:
		return reportAnswer(r.surveySelf())
	case !r.CaughtUp():
		return nil, errors.New("this node has not caught up")
	}
	g, err := h.enter(in.string(), asked == askOpen)
	if err != nil {
		return nil, err
	}
	defer h.leave(g)
	switch asked {
	case askOpen:
		return answerWith(statusDone), nil
	case askPrefixes:
		g.follow(in.strings())
		return answerWith(statusDone), in.err
	case askPoll:
		return g.poll(in.uint()), nil
	case askRead:
		return g.read(in)
	case askWrite:
		return g.write(in)
	}
	return nil, fmt.Errorf("request %d is not served", asked)
}

func reportAnswer(report *Report) (fields, error) {
	text, err := json.Marshal(report)
	return answerWith(statusDone).bytes(text), err
}

// The flags of one connection's part of a request.
const (
	// partListens: the connection caches what it reads, or may block.
	partListens = 1 << iota
	// partLocal: its reads need no barrier.
	partLocal
	// partWatches: it has an op that begins or ends a watch.
	partWatches
)

func (in *reader) deadline() time.Time {
	return time.Now().Add(time.Duration(in.int()) * time.Millisecond)
}

// decodeCommands refuses what this node could not run. In the log, such a command would stop the whole shard, and a
// write among reads would change this copy alone.
func decodeCommands(decoder *fsm.PayloadDecoder, payload []byte, asked kind) ([]fsm.Op, error) {
	ops, err := decoder.Decode(payload)
	if err != nil || len(ops) == 0 {
		return nil, errMalformed
	}
	for i := range ops {
		row, err := commands.Resolve(ops[i].Args)
		if err != nil {
			return nil, fmt.Errorf("this build cannot run a command from another shard: %w", err)
		}
		if asked == askRead && row.Replicated() {
			return nil, errMalformed
		}
	}
	return ops, nil
}

// read answers the parts one after another, behind one barrier.
func (g *guest) read(in *reader) (fields, error) {
	r, deadline := g.host.router, in.deadline()
	local, answer := r.Replica.NewRunner(), answerWith(statusDone).bool(true)
	var barrier keyspace.Millis
	var decoder fsm.PayloadDecoder
	var request session.Request
	client := g.newClient(0, nil)
	for range in.count() {
		flags := in.int()
		ops, err := decodeCommands(&decoder, in.bytes(), askRead)
		if err != nil {
			return nil, err
		}
		client.begin(flags)
		request = session.Request{Ops: ops, Client: client, Deadline: deadline, Local: flags&partLocal != 0}
		if !request.Local {
			request.ReadTime = barrier
		}
		res, err := r.runHere(local, &request, &client.recorder)
		switch {
		case err == session.ErrPanicked:
			res = &result{marks: []mark{{outcome: fsm.Panicked}}}
		case err != nil:
			return answerWith(statusDown), nil
		case len(answer)+len(res.replies) > mostReplyBytes:
			res = tooLarge(res)
		}
		if !request.Local {
			barrier = request.ReadTime
		}
		answer = answer.result(res)
	}
	return answer, in.err
}

// mostReplyBytes keeps an answer within one frame of the peer port.
const mostReplyBytes = 1000 << 20

// tooLarge puts an error in place of each reply.
func tooLarge(res *result) *result {
	short := &result{}
	for range res.marks {
		short.replies = append(short.replies, "-ERR the reply is too large to pass between shards\r\n"...)
		short.marks = append(short.marks, mark{end: len(short.replies), outcome: fsm.Failed})
	}
	return short
}

// write proposes a batch, which another member may have proposed already.
func (g *guest) write(in *reader) (fields, error) {
	deadline, growth, work := in.deadline(), in.int(), in.int()
	relay := &delivery{guest: g}
	for range in.count() {
		relay.flags = append(relay.flags, in.int())
	}
	batch, err := fsm.DecodeRouted(in.rest)
	if err != nil || in.err != nil || len(batch.Payloads) != len(relay.flags) {
		return nil, errMalformed
	}
	var decoder fsm.PayloadDecoder
	for _, payload := range batch.Payloads {
		if _, err := decodeCommands(&decoder, payload, askWrite); err != nil {
			return nil, err
		}
	}
	watches := g.noteWatches(&batch, relay.flags)
	g.proposal.Payload, g.proposal.Work = in.rest, work
	err = g.host.router.ProposeRouted(&g.proposal, relay, growth, deadline)
	g.proposal.Payload = nil
	switch err {
	case nil:
	case session.ErrDown:
		return answerWith(statusDown), nil
	case session.ErrOutOfMemory:
		return answerWith(statusNoRoom), nil
	default:
		return answerWith(statusUnknown), nil
	}
	results := g.host.repliesTo(&batch, relay.applied)
	if results == nil {
		return answerWith(statusLost), nil
	}
	answer := answerWith(statusDone).bool(relay.applied != nil)
	for i, res := range results {
		g.endWatches(watches[i], res)
		answer = answer.result(res)
	}
	return answer, nil
}
