package fsm_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

var seedFlag = flag.Uint64("seed", 0, "seed of the determinism test; 0 picks one")

const stretchesPerLog = 600

// neverDeferred is so little work that an entry which has done no more goes on to its next command.
const neverDeferred = 1_000_000

// stretch is a part of a log that may be cut into entries anywhere without
// changing its meaning. It has one time, and a command that draws on the seed,
// whose position therefore matters, comes only first.
type stretch struct {
	time keyspace.Millis
	seed uint64
	ops  []fsm.Op

	// What came of it on the node that made the log, one command to an entry.
	replies  [][]byte
	charges  []meter.Work
	events   []string
	snapshot []byte
	digest   string
}

// makeLog runs random commands, among a leader's own, and records the outcome.
func makeLog(t *testing.T, seed uint64, family string) []stretch {
	r, random, g := newRig(t), rand.New(rand.NewPCG(seed, 1)), fsmtest.New(seed, family, false)
	log := make([]stretch, stretchesPerLog)
	next, chosen := g.Next(), []fsm.Op{fsm.ConfigSetOp(fsmtest.Settings())}
	for i := range log {
		s := &log[i]
		// Stamps can go back, as when the leader changes.
		r.now += keyspace.Millis(random.IntN(120) - 20)
		s.time, s.seed, g.Now = r.now, random.Uint64(), int64(r.now)
		for n := 1 + random.IntN(20); n > 0 && (len(s.ops) == 0 || !next.Random); n, next = n-1, g.Next() {
			o := op(next.Args...)
			o.DB, o.RESP3 = next.DB, random.IntN(2) == 0
			// A node logs only what it can resolve.
			if _, err := table.Resolve(o.Args); err == nil {
				s.ops = append(s.ops, o)
			}
		}
		// The leader's deletes commit after other writes to the keys it chose.
		s.ops, chosen = append(s.ops, chosen...), nil
		if random.IntN(4) == 0 {
			chosen = r.due()
		}
		if random.IntN(20) == 0 {
			limit := []string{"0", "0", "0", "2000"}[random.IntN(4)]
			s.ops = append(s.ops, fsm.ConfigSetOp(map[string]string{"maxmemory": limit}))
		}
		if random.IntN(10) == 0 {
			s.ops = append(s.ops, workLimits(random))
		}
		r.events = nil
		r.commit(s, nil, true)
		for _, o := range s.ops {
			s.replies = append(s.replies, r.commit(s, [][]fsm.Op{{o}}, true))
			s.charges = append(s.charges, r.machine.EntryWork())
		}
		s.events, s.snapshot, s.digest = r.events, r.save(r.machine.Freeze()), r.digest()
	}
	return log
}

// workLimits lifts the limits or, one time in three, sets them so low that ordinary commands meet them.
func workLimits(random *rand.Rand) fsm.Op {
	command, script := 0, 0
	if random.IntN(3) == 0 {
		command, script = 200+random.IntN(2000), 500+random.IntN(20_000)
	}
	return fsm.ConfigSetOp(map[string]string{
		"command-work-limit": fmt.Sprint(command), "script-work-limit": fmt.Sprint(script)})
}

// commit applies one entry of a stretch, as its origin or as another node.
func (r *rig) commit(s *stretch, parts [][]fsm.Op, origin bool) []byte {
	var out resp.Writer
	entry := fsm.Entry{Level: level.Newest, Time: s.time, Seed: s.seed}
	for _, ops := range parts {
		part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...)}
		if origin {
			part.Client, part.Out = r, &out
		}
		entry.Parts = append(entry.Parts, part)
	}
	r.check(r.machine.Apply(&entry))
	return out.Buf
}

// replica is one way to come by the same state.
type replica struct {
	name             string
	batch            int // the most commands in an entry
	origin, restarts bool
}

func (v replica) replay(t *testing.T, seed uint64, log []stretch) {
	r, random := newRig(t), rand.New(rand.NewPCG(seed, uint64(v.batch)))
	var frozen *fsm.Frozen
	frozenAt := 0
	for i := range log {
		s := &log[i]
		fail := func(format string, args ...any) {
			t.Helper()
			var commands []byte
			for _, o := range s.ops {
				commands = fmt.Appendf(commands, "\n\tdb %d %.60q", o.DB, o.Args)
			}
			t.Fatalf("%s, stretch %d: %s, after:%s", v.name, i, fmt.Sprintf(format, args...), commands)
		}
		r.events = nil
		r.commit(s, nil, v.origin)
		for from, to := 0, 0; from < len(s.ops); from = to {
			var want meter.Work
			for end := min(len(s.ops), from+1+random.IntN(v.batch)); to < end && want < neverDeferred; to++ {
				want += s.charges[to]
			}
			got := r.commit(s, slices.Collect(slices.Chunk(s.ops[from:to], 1+random.IntN(v.batch))), v.origin)
			if want := slices.Concat(s.replies[from:to]...); v.origin && !bytes.Equal(got, want) {
				fail("commands %d to %d got %.300q, want %.300q", from, to-1, got, want)
			}
			if charged := r.machine.EntryWork(); charged != want {
				fail("commands %d to %d were charged %d, want %d", from, to-1, charged, want)
			}
			if v.restarts && random.IntN(20) == 0 {
				r.restart()
			}
		}
		if !slices.Equal(r.events, s.events) {
			fail("published %v, want %v", r.events, s.events)
		}
		if random.IntN(4) > 0 && i < len(log)-1 {
			continue
		}
		if r.digest() != s.digest || !bytes.Equal(r.save(r.machine.Freeze()), s.snapshot) {
			fail("the digest or the snapshot differs")
		}
		if frozen == nil && i < len(log)-1 {
			frozen, frozenAt = r.machine.Freeze(), i
		} else if frozen != nil {
			if !bytes.Equal(r.save(frozen), log[frozenAt].snapshot) {
				fail("later writes show in the snapshot taken at stretch %d", frozenAt)
			}
			frozen = nil
		}
	}
}

func TestDeterminism(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	for _, family := range fsmtest.Families() {
		t.Run(family, func(t *testing.T) {
			t.Logf("to repeat: go test ./fsm -run %s -seed %d", t.Name(), seed)
			log := makeLog(t, seed, family)
			for _, v := range []replica{
				{name: "origin", batch: 30, origin: true},
				{name: "other node", batch: 7},
				{name: "restored origin", batch: 3, origin: true, restarts: true},
				{name: "restored other node", batch: 12, restarts: true},
			} {
				v.replay(t, seed, log)
			}
		})
	}
}

// Only the origin runs a transaction's reads and builds its replies, yet all must stop it at one point.
func TestTransactionsRunOutAlikeOnEveryNode(t *testing.T) {
	const limit = "4000"
	stopped := 0
	for _, family := range fsmtest.Families() {
		origin, other, g := newRig(t), newRig(t), fsmtest.New(1, family, false)
		for i := range 60 {
			ops := []fsm.Op{fsm.ConfigSetOp(map[string]string{"transaction-work-limit": limit}), {}}
			for len(ops) < 14 {
				next := g.Next()
				o := op(next.Args...)
				o.DB, o.InTx = next.DB, true
				if _, err := table.Resolve(o.Args); err == nil {
					ops = append(ops, o)
				}
			}
			ops[1] = fsm.ExecOp("", len(ops)-2, len(ops)-2, true)
			s := &stretch{time: epoch + keyspace.Millis(50*i), seed: uint64(i)}
			g.Now = int64(s.time)
			replies := origin.commit(s, [][]fsm.Op{ops}, true)
			stopped += bytes.Count(replies, []byte("transaction-work-limit allows"))
			other.commit(s, [][]fsm.Op{ops}, false)
			if origin.machine.EntryWork() != other.machine.EntryWork() || origin.digest() != other.digest() {
				t.Fatalf("%s, transaction %d: the nodes differ after %.2000q", family, i, replies)
			}
			other.restart()
		}
	}
	if stopped == 0 {
		t.Error("no transaction met the limit")
	}
}

// A rule whose command is always refused would cover nothing, so each write
// must also be seen to succeed.
func TestEveryReplicatedCommandIsGenerated(t *testing.T) {
	succeeded := map[string]bool{}
	for _, family := range fsmtest.Families() {
		for _, s := range makeLog(t, 1, family) {
			for i, o := range s.ops {
				if row, _ := table.Resolve(o.Args); !bytes.HasPrefix(s.replies[i], []byte("-")) {
					succeeded[row.Name] = true
				}
			}
		}
	}
	for _, spec := range fsm.Commands() {
		if spec.Replicated() && !spec.Is(command.Internal) && !succeeded[spec.Name] {
			t.Errorf("no rule in fsmtest makes a valid %s", spec.Name)
		}
	}
}
