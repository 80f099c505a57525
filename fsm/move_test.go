package fsm_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// busyPair has keys, fields and tokens in the slots that move, and feeds whose streams do and do not.
type busyPair struct {
	*pair
	timers []string
	tokens int
}

// timerLives are the TTLs of each step's timers, in steps.
var timerLives = []int{1, 2, 4}

// A step takes just over a second, which is the unit of EXPIRE.CUSTOM.
const stepMs = 1001

// work comes between two steps. It sets timers that fall due at later steps, and spends a token.
func (p *busyPair) work(shard.OrderKind) {
	p.t.Helper()
	for _, tag := range []string{moving, staying} {
		for _, life := range timerLives {
			key, seconds := fmt.Sprint(tag, "timer", len(p.timers)), strconv.Itoa(life)
			if p.route(key, op("set", key, "v")).String() == "sealed" {
				continue
			}
			p.expect("OK", "expire.custom", key, seconds, "channel", "ended")
			p.expect("(integer) 1", "hsetex", key+".hash", "ex", seconds, "fields", "1", "brief", "v")
			p.timers = append(p.timers, key)
		}
	}
	if p.incrOnce(p.tokens+1) != "sealed" {
		p.tokens++
	}
	p.advance(stepMs)
	p.expire()
}

func (p *busyPair) incrOnce(token int) string {
	o := op("incr", moving+"count")
	o.Token = strconv.AppendInt(nil, int64(token), 10)
	return p.route(moving, o).String()
}

// Each group compares its replicas after every entry. This checks as well that what they agree on is right.
func TestMovesAreDeterministic(t *testing.T) {
	p := &busyPair{pair: newPair(t)}
	streams := []string{moving + "expired", staying + "expired"}
	for _, stream := range streams {
		p.share(0, "expire.feed", "add", stream, "match", "*timer*[0-9]")
	}
	p.share(0, "feed", "add", moving+"fields", "events", "hexpired")
	p.expect("(integer) 5003", "setrange", moving+"large", "5000", "end")
	p.expect("OK", "set", moving+"lasting", "v", "pxat", "1900000000000")

	p.tell(shard.Order{Kind: shard.Rebalance})
	attempt := func(end shard.OrderKind) {
		t.Helper()
		if moved := p.move(end, p.work); moved != (end == shard.Own) {
			t.Fatalf("after the order %s the slots have moved: %v", end, moved)
		}
		p.quiet()
	}
	attempt(shard.Refuse)
	p.tell(shard.Order{Kind: shard.Cancel})
	attempt(shard.Own)
	p.tell(shard.Order{Kind: shard.Drain, Shard: p.b.introduction()})
	attempt(shard.Refuse)
	attempt(shard.Own)
	p.advance(5 * stepMs)
	p.expire()
	p.quiet()

	slices.Sort(p.timers)
	for _, stream := range streams {
		if got := slices.Sorted(slices.Values(p.fieldsIn(stream, "key"))); !slices.Equal(got, p.timers) {
			t.Errorf("%s has %q, want %q", stream, got, p.timers)
		}
	}
	for i, seq := range p.fieldsIn(moving+"fields", "seq") {
		if seq != strconv.Itoa(i+1) {
			t.Fatalf("record %d has the number %s", i+1, seq)
		}
	}
	p.expect(fmt.Sprint("(integer) ", len(p.timers)), "xlen", moving+"fields")
	events := slices.Concat(p.main.events, p.b.events)
	for _, key := range p.timers {
		if n := strings.Count(strings.Join(events, "\n")+"\n", fsmtest.Event("ended", key)+"\n"); n != 1 {
			t.Errorf("the expiry of %s was announced %d times", key, n)
		}
	}
	for token := 1; token <= p.tokens; token++ {
		if got := p.incrOnce(token); got != fmt.Sprint("(integer) ", token) {
			t.Errorf("a resend of token %d got %s", token, got)
		}
	}
	p.expect("(integer) 1900000000000", "pexpiretime", moving+"lasting")
	p.expect(`"end"`, "getrange", moving+"large", "-3", "-1")
	if parked := p.main.machine.Parked(); parked != [keyspace.MaxDatabases]int{} || p.b.digest() != newRig(t).digest() {
		t.Errorf("b still has keys, or main has parked %v", parked[0])
	}
}

// grown returns a pair in which b has the moving slots, and no move is in progress.
func grown(p *pair, between func(shard.OrderKind)) *pair {
	p.tell(shard.Order{Kind: shard.Rebalance})
	p.tell(shard.Order{Kind: shard.Cancel})
	p.move(shard.Own, between)
	return p
}

func TestOnlyMainRecordsTheFlushOfAWholeDatabase(t *testing.T) {
	p := newPair(t)
	p.share(1, "feed", "add", moving+"changes", "events", "flush")
	flush := op("flushall")
	flush.Place = shard.AtVersion(grown(p, unwatched).b.machine.Standing().Claim.Version)
	if reply := p.b.log(flush); reply.String() != "OK" {
		t.Fatal(reply)
	}
	if boxes := p.b.machine.Outboxes(); len(boxes) > 0 {
		t.Errorf("b has a record for database %d, none of which is its own", boxes[0].DB)
	}
}

// streamArrives returns a pair in which main has just got a feed's stream back, with a record for it in its outbox.
func streamArrives(t *testing.T) (p *pair, stream string) {
	p, stream = newPair(t), moving+"changes"
	p.share(0, "feed", "add", stream, "events", "set,append")
	grown(p, unwatched).quiet()
	p.expect("OK", "set", staying, "v")
	p.tell(shard.Order{Kind: shard.Drain, Shard: p.b.introduction()})
	p.move(shard.Own, unwatched)
	return p, stream
}

// New records queue behind those in the outbox, so under load it would never empty.
func TestAnOutboxEmptiesOnceItsStreamHasArrived(t *testing.T) {
	p, stream := streamArrives(t)
	p.forward(p.main, func() { p.expect("(integer) 2", "append", staying, "v") })
	got := p.fieldsIn(stream, "event")
	if len(p.main.machine.Outboxes()) > 0 || strings.Join(got, " ") != "set append" {
		t.Errorf("the stream has %q, and %d outboxes have records", got, len(p.main.machine.Outboxes()))
	}
}

func TestAKeysRecordsKeepTheirOrderWhenItMovesWithTheStream(t *testing.T) {
	p, stream := streamArrives(t)
	p.b.order(shard.Order{Kind: shard.Sweep}, nil)
	p.expect("OK", "set", moving, "v")
	grown(p, unwatched).expect("(integer) 2", "append", moving, "v")
	p.quiet()
	if got := strings.Join(p.fieldsIn(stream, "event"), " "); got != "set set append" {
		t.Errorf("the stream has %s", got)
	}
}
