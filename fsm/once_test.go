package fsm_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

func withToken(token string, o fsm.Op) fsm.Op {
	o.Token, o.Fingerprint = []byte(token), fsm.Fingerprint(o)
	return o
}

func transactionWithToken(token string, members ...fsm.Op) []fsm.Op {
	for i := range members {
		members[i].InTx = true
	}
	opening := fsm.ExecOp("", len(members), len(members), true)
	opening.Token, opening.Fingerprint = []byte(token), fsm.Fingerprint(members...)
	return append([]fsm.Op{opening}, members...)
}

// expectOnce runs a command under a token, and checks how its reply starts.
func (r *rig) expectOnce(want, token string, args ...string) {
	r.t.Helper()
	if got := string(r.apply(withToken(token, op(args...)))); !strings.HasPrefix(got, want) {
		r.t.Fatalf("ONCE %s %.80q: got %.200q, want %q", token, args, got, want)
	}
}

func (r *rig) configure(name, value string) { r.apply(fsm.ConfigSetOp(map[string]string{name: value})) }

func TestFingerprintIsPinned(t *testing.T) {
	const want uint64 = 0x4786f268978be3d8
	if got := fsm.Fingerprint(op("SeT", "key", "value")); got != want {
		t.Errorf("got %#x: a resend through another release would be taken for another command", got)
	}
}

func TestWaiterIsWokenOnceAnotherCopyHasTakenTheLastElement(t *testing.T) {
	r := newRig(t)
	r.apply(withToken("job", op("BLPOP", "jobs", "0")))
	waiting := r.waiting
	if n := r.machine.Available(0, &waiting, []byte("jobs")); n != 0 {
		t.Fatalf("%d elements are available before the push", n)
	}
	r.apply(op("RPUSH", "jobs", "only"))
	r.expectOnce("*2", "job", "BLPOP", "jobs", "0")
	if n := r.machine.Available(0, &waiting, []byte("jobs")); n != 1 {
		t.Errorf("%d elements are available, want the kept reply", n)
	}
}

func TestTokenLivesForItsOwnTTL(t *testing.T) {
	r := newRig(t)
	r.expectOnce(":1", "long", "INCR", "n")
	r.configure("once-ttl", "1")
	r.expectOnce(":2", "short", "INCR", "n")
	r.now += 1000
	r.expectOnce(":2", "short", "INCR", "n")
	r.now++
	r.expectOnce(":3", "short", "INCR", "n")
	r.restart()
	r.expectOnce(":3", "short", "INCR", "n")
	r.now = epoch + 300_000
	r.expectOnce(":1", "long", "INCR", "n")
	r.now++
	r.apply()
	if count, size := r.machine.Tokens(); count != 0 || size != 0 {
		t.Errorf("%d tokens of %d bytes are left", count, size)
	}
	r.expectOnce(":4", "long", "INCR", "n")
}

func TestFullTableRefusesAndForgetsNothing(t *testing.T) {
	r := newRig(t)
	r.configure("once-max-bytes", "4096")
	taken := 0
	for ; r.apply(withToken(fmt.Sprint(taken), op("INCR", "n")))[0] == ':'; taken++ {
		r.now++
	}
	if count, size := r.machine.Tokens(); count != taken || taken < 30 || size > 4096 {
		t.Fatalf("%d tokens were taken, and the table has %d in %d bytes", taken, count, size)
	}
	r.expectOnce("-OOM command not allowed when ONCE tokens", "new", "INCR", "n")
	for i := range taken {
		r.expectOnce(fmt.Sprintf(":%d\r\n", i+1), fmt.Sprint(i), "INCR", "n")
	}
	r.now = epoch + 300_002
	r.expectOnce(fmt.Sprintf(":%d\r\n", taken+1), "new", "INCR", "n")
}

// Tokens come and go across many segments, while a snapshot from the middle waits to be written.
func TestTokensRollOver(t *testing.T) {
	const perSecond, seconds = 1500, 6
	r := newRig(t)
	r.configure("once-ttl", "2")
	send := func(second int) []byte {
		var ops []fsm.Op
		for i := range perSecond {
			ops = append(ops, withToken(fmt.Sprint(second, "/", i), op("INCR", "n")))
		}
		return r.apply(ops...)
	}
	var replies [][]byte
	var frozen *fsm.Frozen
	var saved []byte
	for second := range seconds {
		r.now += 1000
		replies = append(replies, send(second))
		oldest := max(second-2, 0)
		if !bytes.Equal(send(oldest), replies[oldest]) {
			t.Fatalf("in second %d, the tokens of second %d got other replies", second, oldest)
		}
		if count, _ := r.machine.Tokens(); count != perSecond*(second-oldest+1) {
			t.Fatalf("in second %d there are %d tokens", second, count)
		}
		if second == 3 {
			frozen, saved = r.machine.Freeze(), r.save(r.machine.Freeze())
		}
	}
	if !bytes.Equal(r.save(frozen), saved) {
		t.Error("later tokens show in a snapshot")
	}
	if bytes.Equal(send(0), replies[0]) {
		t.Error("purged tokens were replayed")
	}
}

func TestWhichErrorsSpendAToken(t *testing.T) {
	r := newRig(t)
	const script, sha = "return 1", "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
	r.expectOnce("-NOSCRIPT", "a", "EVALSHA", sha, "0")
	r.expectOnce(":1", "a", "EVAL", script, "0")

	const late = "redis.call('INCR', 'n') return redis.error_reply('OOM of my own')"
	r.expectOnce("-OOM of my own", "b", "EVAL", late, "0")
	r.expectOnce("-OOM of my own", "b", "EVAL", late, "0")
	r.expect(`"1"`, "GET", "n")

	r.expectOnce("-WRONGTYPE", "c", "LPUSH", "n", "x")
	r.expectOnce(":2", "applied", "INCR", "n")
	r.configure("maxmemory", "1")
	r.expectOnce(":2", "applied", "INCR", "n")
	r.expectOnce("-OOM", "d", "INCR", "n")
	r.expectOnce("-OOM", "e", "EVAL", "return redis.call('INCR', 'n')", "0")
	transaction := transactionWithToken("f", op("INCR", "n"))
	if got := r.apply(transaction...); !bytes.HasPrefix(got, []byte("-EXECABORT")) {
		t.Fatalf("got %q", got)
	}
	r.configure("maxmemory", "0")
	r.expectOnce(":3", "d", "INCR", "n")
	r.expectOnce(":4", "e", "EVAL", "return redis.call('INCR', 'n')", "0")
	if got := string(r.apply(transaction...)); got != "*1\r\n:5\r\n" {
		t.Fatalf("got %q", got)
	}
	r.expect("(integer) 1", "DEL", "n")
	r.expectOnce("-WRONGTYPE", "c", "LPUSH", "n", "x")
}

// noMemory is the quota of a client that is over its node's limit.
type noMemory struct{}

func (noMemory) Reserve(int) bool { return false }
func (noMemory) Release(int)      {}

func TestKeptReplyIgnoresTheClientsLimits(t *testing.T) {
	const longest = 1<<20 - len("$1048564\r\n\r\n")
	for size, resend := range map[int]string{5: "$5\r\nvvvvv\r\n", longest: "$1048564\r\nvvv",
		longest + 1: "-APPLIED", 3 << 20: "-APPLIED"} {
		origin, limited, other := newRig(t), newRig(t), newRig(t)
		set, take := op("SET", "k", strings.Repeat("v", size)), withToken("t", op("GETDEL", "k"))
		if got := origin.apply(set, take); !bytes.HasSuffix(got, fmt.Appendf(nil, "$%d\r\n%s\r\n", size, set.Args[2])) {
			t.Errorf("the first reply of %d bytes is %.40q, of %d", size, got, len(got))
		}
		payload := fsm.AppendPayload(nil, set, take)
		for r, part := range map[*rig]fsm.Part{other: {Payload: payload},
			limited: {Payload: payload, Client: limited, Out: &resp.Writer{Quota: noMemory{}}}} {
			entry := fsm.Entry{Level: level.Newest, Time: epoch, Seed: uint64(epoch), Parts: []fsm.Part{part}}
			r.check(r.machine.Apply(&entry))
			if !bytes.Equal(r.save(r.machine.Freeze()), origin.save(origin.machine.Freeze())) {
				t.Errorf("the nodes differ after a reply of %d bytes", size)
			}
			r.expectOnce(resend, "t", "GETDEL", "k")
		}
	}
}

// outcomes is a client that notes how its commands end.
type outcomes struct {
	*rig
	seen []fsm.Outcome
}

func (o *outcomes) Finished(_ int, outcome fsm.Outcome) { o.seen = append(o.seen, outcome) }

func TestDeferredCommandKeepsItsToken(t *testing.T) {
	client := &outcomes{rig: newRig(t)}
	transaction := transactionWithToken("b", op("INCR", "n"))
	ops := append([]fsm.Op{withToken("slow", op("EVAL", "for i = 1, 2e7 do end", "0")),
		withToken("a", op("INCR", "n"))}, transaction...)
	part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...), Client: client, Out: new(resp.Writer)}
	client.check(client.machine.Apply(&fsm.Entry{Level: level.Newest, Time: epoch, Parts: []fsm.Part{part}}))
	want := []fsm.Outcome{fsm.Succeeded, fsm.Deferred, fsm.Deferred, fsm.Deferred}
	if !slices.Equal(client.seen, want) {
		t.Fatalf("the outcomes are %v, want %v", client.seen, want)
	}
	if got := string(client.apply(ops...)); got != "$-1\r\n:1\r\n*1\r\n:2\r\n" {
		t.Errorf("got %q", got)
	}
}

// A long read outside a token goes to a fork, and replies wait behind it. One under a token cannot.
func TestTokensAmongLongReads(t *testing.T) {
	r := newRig(t)
	long := op("EVAL_RO", "for i = 1, 1e6 do end return redis.call('GET', 'n')", "0")
	incr := withToken("a", op("INCR", "n"))
	transaction := transactionWithToken("b", long, op("INCR", "n"))
	ops := slices.Concat([]fsm.Op{incr, long, incr}, transaction)
	var out resp.Writer
	var postponed fsm.Postponed
	part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...), Client: r, Out: &out, Postponed: &postponed}
	r.check(r.machine.Apply(&fsm.Entry{Level: level.Newest, Time: epoch, Parts: []fsm.Part{part}}))
	const first, last = ":1\r\n", "*2\r\n$1\r\n1\r\n:2\r\n"
	if string(out.Buf) != first {
		t.Errorf("the read was not postponed: %q", out.Buf)
	}
	if got := string(r.apply(transaction...)); got != last {
		t.Errorf("the resend got %q", got)
	}
	postponed.Finish(t.Context())
	if string(out.Buf) != first+"$1\r\n1\r\n"+first+last {
		t.Errorf("got %q", out.Buf)
	}
}

// Random writes, and transactions with reads, are sent to one node and again to another, which has
// had no client for them and keeps being restored from its snapshot.
func TestEveryNodeKeepsTheSameReply(t *testing.T) {
	for _, family := range fsmtest.Families() {
		origin, other, g := newRig(t), newRig(t), fsmtest.New(1, family, false)
		random := rand.New(rand.NewPCG(1, 1))
		for i := range 150 {
			var ops []fsm.Op
			writes := false
			for n := 1 + random.IntN(2)*random.IntN(8); len(ops) < n; {
				next := g.Next()
				o := op(next.Args...)
				o.DB = next.DB
				if row, err := table.Resolve(o.Args); err == nil {
					ops, writes = append(ops, o), row.Replicated()
				}
			}
			if len(ops) == 1 && writes {
				ops[0] = withToken(fmt.Sprint(i), ops[0])
			} else {
				ops = transactionWithToken(fmt.Sprint(i), ops...)
			}
			s := &stretch{time: epoch + keyspace.Millis(50*i), seed: uint64(i)}
			g.Now = int64(s.time)
			first := origin.commit(s, [][]fsm.Op{ops}, true)
			other.commit(s, [][]fsm.Op{ops}, false)
			if origin.machine.EntryWork() != other.machine.EntryWork() {
				t.Fatalf("%s, step %d: the charges differ after %.2000q", family, i, first)
			}
			if i%5 == 0 {
				other.restart()
			}
			before := origin.digest()
			origin.commit(s, [][]fsm.Op{ops}, false)
			again := other.commit(s, [][]fsm.Op{ops}, true)
			if !bytes.Equal(first, again) || origin.digest() != before {
				t.Fatalf("%s, step %d: got %.500q, then %.500q", family, i, first, again)
			}
		}
		if !bytes.Equal(origin.save(origin.machine.Freeze()), other.save(other.machine.Freeze())) {
			t.Errorf("%s: the snapshots differ", family)
		}
	}
}
