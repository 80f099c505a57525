package fsm_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// group is a shard of three replicas. One leads. One replays the log and builds no replies. One is restored from its
// own snapshot before each entry. After each entry all three must have the same state, and have published the same.
type group struct {
	*rig
	name               string
	replayed, restored *rig
}

func newGroup(t testing.TB, name string) *group {
	g := &group{rig: newRig(t), name: name, replayed: newRig(t), restored: newRig(t)}
	g.order(shard.Order{Kind: shard.Lead, Shard: g.introduction()}, nil)
	return g
}

func (g *group) introduction() shard.Introduction {
	return shard.Introduction{Name: g.name, Group: "group of " + g.name}
}

// log commits one entry, and returns the reply to its first op. That has no Kind if the shard does not serve the op.
func (g *group) log(ops ...fsm.Op) fsmtest.Reply {
	g.t.Helper()
	g.restored.restart()
	raw := g.apply(ops...)
	want := g.save(g.machine.Freeze())
	for kind, r := range map[string]*rig{"replayed": g.replayed, "restored": g.restored} {
		parts := []fsm.Part{{Payload: fsm.AppendPayload(nil, ops...)}}
		r.check(r.machine.Apply(&fsm.Entry{Level: level.Newest, Time: g.now, Seed: uint64(g.now), Parts: parts}))
		if !bytes.Equal(r.save(r.machine.Freeze()), want) || !slices.Equal(r.events, g.events) {
			g.t.Fatalf("the %s replica of %s differs after %.300q", kind, g.name, ops[0].Args)
		}
	}
	if len(raw) == 0 {
		return fsmtest.Reply{}
	}
	reply, err := fsmtest.ReadReply(bufio.NewReader(bytes.NewReader(raw)))
	g.check(err)
	return reply
}

func (g *group) order(o shard.Order, data []byte) fsmtest.Reply {
	g.t.Helper()
	return g.log(fsm.ShardOp(&o, data))
}

// pair is main and the shard b, with a test in place of the nodes that route and drive moves.
type pair struct {
	t       testing.TB
	main, b *group
}

func newPair(t testing.TB) *pair {
	p := &pair{t, newGroup(t, shard.Main), newGroup(t, "b")}
	p.b.now++ // another seed, which it must give up for main's
	p.tell(shard.Order{Kind: shard.Admit, Shard: p.b.introduction()})
	p.advance(1)
	return p
}

func (p *pair) both() []*group { return []*group{p.main, p.b} }

func (p *pair) named(name string) *group {
	if name == shard.Main {
		return p.main
	}
	return p.b
}

func (p *pair) advance(ms keyspace.Millis) {
	now := max(p.main.now, p.b.now) + ms
	p.main.now, p.b.now = now, now
}

// tell changes main's map.
func (p *pair) tell(o shard.Order) {
	p.t.Helper()
	if reply := p.main.order(o, nil); reply.String() != "OK" {
		p.t.Fatalf("%s: %v", o.Kind, reply)
	}
	p.checkIn()
}

func (p *pair) checkIn() {
	own := p.b.machine.Standing()
	order, data := p.main.machine.Offer(own.Edition, !own.Admitted())
	p.b.order(*order, data)
}

// share runs a command that changes what main shares.
func (p *pair) share(db int, args ...string) {
	p.t.Helper()
	o := op(args...)
	o.DB, o.Place = db, shard.OnMain
	if reply := p.main.log(o); reply.String() != "OK" {
		p.t.Fatalf("%q: %v", args, reply)
	}
	p.checkIn()
}

// route offers an op to both shards. It returns the reply of the one that serves the key, or "sealed".
func (p *pair) route(key string, o fsm.Op) fsmtest.Reply {
	p.t.Helper()
	o.Place = shard.InSlot(shard.Slot([]byte(key)))
	served := slices.DeleteFunc([]fsmtest.Reply{p.main.log(o), p.b.log(o)}, func(r fsmtest.Reply) bool {
		return r.Kind == 0
	})
	if len(served) > 1 {
		p.t.Fatalf("both shards serve %s", key)
	}
	return append(served, fsmtest.Reply{Kind: '+', Text: "sealed"})[0]
}

// expect routes a command by its first argument.
func (p *pair) expect(want string, args ...string) {
	p.t.Helper()
	if got := p.route(args[1], op(args...)).String(); got != want {
		p.t.Fatalf("%.80q: got %.200s, want %.200s", args, got, want)
	}
}

// expire runs each shard's expiry cycle, after which no key may be due.
func (p *pair) expire() {
	p.t.Helper()
	for _, g := range p.both() {
		if due := g.due(); len(due) > 0 {
			g.log(due...)
		}
		if due := g.due(); len(due) > 0 {
			p.t.Fatalf("%q would spin the expiry cycle of %s", due[0].Args[1], g.name)
		}
	}
}

// forward offers a shard's outboxes twice, as a leader does whose answer was lost. meanwhile comes before the first.
func (p *pair) forward(g *group, meanwhile func()) {
	p.t.Helper()
	for _, box := range g.machine.Outboxes() {
		meanwhile()
		take := box.TakeOp(g.introduction().Group)
		p.route(string(box.Stream), take)
		if p.route(string(box.Stream), take).String() == "OK" {
			g.log(box.SentOp())
		}
	}
}

// quiet forwards all records, and sweeps all that is left over.
func (p *pair) quiet() {
	p.t.Helper()
	for _, g := range p.both() {
		p.forward(g, func() {})
		for !g.machine.Standing().Leftover.Empty() {
			g.order(shard.Order{Kind: shard.Sweep}, nil)
		}
	}
}

// fieldsIn returns the values of one field in all a stream's records.
func (p *pair) fieldsIn(stream, name string) (values []string) {
	for _, record := range p.route(stream, op("xrange", stream, "-", "+")).Items {
		for field := range slices.Chunk(record.Items[1].Items, 2) {
			if field[0].Text == name {
				values = append(values, field[1].Text)
			}
		}
	}
	return values
}

// move makes one attempt at the move in progress, which ends with the order Own or Refuse unless it cannot be sealed.
// It calls between after each step, and reports whether the slots have moved.
func (p *pair) move(end shard.OrderKind, between func(step shard.OrderKind)) bool {
	p.t.Helper()
	move := *p.main.machine.Standing().Map.Moving()
	from, to, chunks := p.named(move.From), p.named(move.To), 0
	to.order(shard.Order{Kind: shard.Open, Move: move, Databases: from.machine.Standing().Databases}, nil)
	between(shard.Open)
	copied := from.machine.Copy(move.Slots)
	defer copied.Close()
	round := func() {
		chunk, err := copied.Next()
		for ; chunk != nil; chunk, err = copied.Next() {
			// Each goes in two pieces, as a large value does.
			for i, piece := range [][]byte{chunk[:len(chunk)/2], chunk[len(chunk)/2:]} {
				chunks++
				to.order(shard.Order{Kind: shard.Chunk, Move: move, Number: chunks, More: i == 0}, piece)
			}
		}
		from.check(err)
		between(shard.Chunk)
	}
	round()
	from.order(shard.Order{Kind: shard.Seal, Move: move}, nil)
	between(shard.Seal)
	_, err := copied.NextRound()
	from.check(err)
	round()
	last, data, err := copied.Handover()
	from.check(err)
	last.Kind, last.Move, last.Number = end, move, chunks
	if from.machine.Standing().Outgoing == nil {
		last.Kind = shard.Refuse
	}
	var verdict shard.Verdict
	to.check(json.Unmarshal([]byte(to.order(last, data).Text), &verdict))
	between(end)
	from.order(shard.Order{Kind: shard.Settle, Move: move, Verdict: verdict}, nil)
	between(shard.Settle)
	p.tell(shard.Order{Kind: shard.Finish, Verdict: verdict})
	return verdict.Owned
}

func unwatched(shard.OrderKind) {}

// Tags for keys in the slots that a rebalance moves first, and in those that it leaves with main.
var moving, staying = tagIn(shard.Slots-1024, shard.Slots-1), tagIn(0, 1023)

func tagIn(first, last int) string {
	for i := 0; ; i++ {
		tag := fmt.Sprintf("{%d}", i)
		if slot := shard.Slot([]byte(tag)); first <= slot && slot <= last {
			return tag
		}
	}
}
