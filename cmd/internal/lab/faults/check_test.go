package faults

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// at makes an acknowledged op that runs from one millisecond to the next.
func at(ms micros, k kind, value string, reply ...string) op {
	call := (1_000_000 + ms) * millisecond
	return op{
		Kind: k, Key: "k", Value: value, Member: "n1/0", Client: int(ms), Call: call, Return: call + millisecond,
		Outcome: acked, Reply: reply,
	}
}

func (o op) ttl(ms micros) op      { o.TTL = ms * millisecond; return o }
func (o op) until(ms micros) op    { o.Deadline = at(ms, "", "").Call; return o }
func (o op) lasting(ms micros) op  { o.Return = o.Call + ms*millisecond; return o }
func (o op) ending(how outcome) op { o.Outcome, o.Reply = how, []string{"error"}; return o }
func (o op) on(member string) op   { o.Member = member; return o }
func (o op) of(key string) op      { o.Key = key; return o }
func (o op) by(client int) op      { o.Client = client; return o }

func get(ms micros, found string) op { return at(ms, opGet, "", found) }
func set(ms micros, value string) op { return at(ms, opSet, value, "OK") }
func final(values ...string) op      { return at(9000, opFinal, "", values...) }

func push(ms micros, value string, length int) op { return at(ms, opPush, value, fmt.Sprint(length)) }

type histories map[string][]op

// expect wants a violation that mentions the text, or with no text a pass.
func expect(t *testing.T, check func([]op) error, text string, cases histories) {
	t.Helper()
	for name, ops := range cases {
		err := check(ops)
		if text == "" && err != nil ||
			text != "" && (!errors.Is(err, errViolation) || !strings.Contains(err.Error(), text)) {
			t.Errorf("%s: got %v, want %q", name, err, text)
		}
	}
}

func TestModel(t *testing.T) {
	expect(t, checkLinearizable, "", histories{
		"every command": {
			at(0, opSetNX, "a", "OK"), at(10, opSetNX, "b", ""), at(20, opAppend, "c", "2"), at(30, opSwap, "d", "ac"),
			at(40, opPersist, "", "0"), at(50, opDel, "", "1"), at(60, opExpire, "", "0").ttl(5), get(70, ""),
		},
		"either side of a slow write": {set(0, "a"), set(10, "b").lasting(100), get(20, "a"), get(30, "b")},
		"expiry":                      {set(0, "a").ttl(100), get(50, "a"), get(110, "")},
		"a persisted key":             {set(0, "a").until(100), at(50, opPersist, "", "1"), get(5000, "a")},
		"a renewed key":               {set(0, "a").ttl(100), at(50, opExpire, "", "1").ttl(3000), get(2500, "a")},
		"an unknown write, applied":   {set(0, "a").ending(unknown), get(10, ""), get(20, "a")},
		"an unknown write, dropped":   {set(0, "a").ending(unknown), set(10, "b"), get(20, "b")},
		"overtaken via another node":  {set(0, "a").ending(unknown), set(10, "b").on("n2/0"), get(20, "a")},
		"an unanswered write, late":   {set(0, "a").ending(unanswered), set(10, "b"), get(20, "a")},
		"separate keys":               {set(0, "a"), get(10, "").of("other")},
	})
	expect(t, checkLinearizable, "not linearizable", histories{
		"a stale read":              {set(0, "a"), set(10, "b"), get(20, "a")},
		"reads that go back":        {set(0, "a"), set(10, "b").lasting(100), get(20, "b"), get(30, "a")},
		"a lost write":              {set(0, "a"), get(10, "")},
		"a doubled write":           {at(0, opAppend, "a", "1"), get(10, "aa")},
		"a doubled unknown write":   {at(0, opAppend, "a").ending(unknown), get(10, "aa")},
		"a refused write":           {set(0, "a").ending(refused), get(10, "a")},
		"overtaken on its own node": {set(0, "a").ending(unknown), set(10, "b"), get(15, "b"), get(20, "a")},
		"early by a TTL":            {set(0, "a").ttl(400), get(100, "")},
		"early by a deadline":       {set(0, "a").until(200), get(100, "")},
		"early, beside a doubt":     {set(0, "a").until(200), at(10, opPersist, "").ending(unanswered), get(100, "")},
		"an append that drops TTL":  {set(0, "a").ttl(100), at(10, opAppend, "b", "2"), get(2000, "ab")},
		"late":                      {set(0, "a").ttl(100), get(1200, "a")},
		"back from the dead":        {set(0, "a").ttl(100), get(101, ""), get(103, "a")},
		"revived by PERSIST": {set(0, "a").ttl(100), at(90, opPersist, "", "1").lasting(50), get(101, ""),
			get(200, "a")},
	})
}

func TestUnfinishedSearchIsNoPass(t *testing.T) {
	var ops []op
	for i := range 30 {
		ops = append(ops, at(micros(i), opAppend, fmt.Sprint(i, ";")).ending(unanswered))
	}
	if err := checkKey(append(ops, get(100, "impossible")), time.Millisecond); !errors.Is(err, errInconclusive) {
		t.Errorf("got %v, want inconclusive", err)
	}
}

func TestLedger(t *testing.T) {
	a, b := push(0, "a", 1), push(10, "b", 2)
	for text, cases := range map[string]histories{
		"": {
			"in order":         {a, b, final("a", "b")},
			"doubts":           {a.ending(unknown), b, push(20, "c", 0).ending(unanswered), final("a", "b")},
			"unanswered, late": {a.ending(unanswered), push(10, "b", 1), final("b", "a")},
		},
		"lost":             {"gone": {a, b, final("a")}},
		"doubled":          {"twice": {a, b.ending(unknown), final("a", "b", "b")}},
		"refused":          {"applied": {a, b.ending(refused), final("a", "b")}},
		"nobody wrote":     {"invented": {a, final("a", "z")}},
		"not this write's": {"swapped replies": {push(0, "a", 2).lasting(50), push(10, "b", 1), final("a", "b")}},
		"out of order": {
			"in real time":  {push(0, "a", 2), push(10, "b", 1), final("b", "a")},
			"in a pipeline": {push(0, "a", 2), push(0, "b", 1).by(0), final("b", "a")},
			"unknown, late": {a.ending(unknown), push(10, "b", 1), final("b", "a")},
		},
	} {
		expect(t, checkLedger, text, cases)
	}
}

func TestQueue(t *testing.T) {
	a, b := push(0, "a", 1), push(10, "b", 2)
	pop := func(item string) op { return at(20, opPop, "", "k", item) }
	for text, cases := range map[string]histories{
		"": {
			"all found":         {a, b, pop("a"), at(30, opPop, ""), final("b")},
			"one for one doubt": {a, b, pop("").ending(unknown), final("b")},
		},
		"lost": {
			"two for one doubt": {a, b, pop("").ending(unanswered), final()},
			"to a refused pop":  {a, pop("").ending(refused), final()},
		},
		"doubled": {"to two pops": {a, pop("a"), pop("a"), final()}, "and still queued": {a, pop("a"), final("a")}},
		"refused": {"handed out": {a.ending(refused), pop("a"), final()}},
	} {
		expect(t, checkQueue, text, cases)
	}
}

func TestFeed(t *testing.T) {
	entry := func(removed, deadline int, value string) []string {
		return []string{fmt.Sprint(1_000_000+removed, "-0"), "key", "lease:a", "type", "string",
			"deadline", fmt.Sprint(1_000_000 + deadline), "value", value}
	}
	lease, good := set(0, "a").of("lease:a").until(100), entry(101, 100, "a")
	for text, cases := range map[string]histories{
		"":                    {"once": {lease, final(good...)}, "in doubt": {lease.ending(unknown), final()}},
		"lost":                {"missing": {lease, final()}},
		"doubled":             {"twice": {lease, final(append(good, good...)...)}},
		"refused":             {"fed": {lease.ending(refused), final(good...)}},
		"before its deadline": {"removed early": {lease, final(entry(100, 100, "a")...)}},
		"50 ms early":         {"a wrong deadline": {lease, final(entry(51, 50, "a")...)}},
		"another key's":       {"mixed up": {lease, final(entry(101, 100, "b")...)}},
	} {
		expect(t, checkFeed, text, cases)
	}
}

func TestBank(t *testing.T) {
	sound := final("0", "200", "150", "50")
	expect(t, checkBank, "", histories{"moved": {sound, get(0, "").ending(refused)}})
	expect(t, checkBank, "add up to 400", histories{
		"at the end":   {final("100", "100", "100", "101")},
		"half way":     {at(0, opGet, "", "90", "100", "100", "100"), sound},
		"overdrawn":    {final("-10", "210", "100", "100")},
		"account gone": {final("", "200", "100", "100")},
	})
}

func TestEchoes(t *testing.T) {
	expect(t, checkEchoes, "", histories{"own": {at(0, opEcho, "a", "OK", "a", "a")}})
	expect(t, checkEchoes, "not this client's", histories{"another's": {at(0, opEcho, "a", "OK", "a", "b")}})
}

func TestIdleRunsAndStrangeErrorsFail(t *testing.T) {
	for _, w := range newWorkloads() {
		if err := w.judge(nil); !errors.Is(err, errInconclusive) {
			t.Errorf("%s with no history: got %v, want inconclusive", w.name, err)
		}
		expect(t, w.judge, "no fault explains", histories{
			w.name: {get(0, "").ending(outcomeOfError("ERR syntax error"))},
		})
	}
	if err := ledger().judge([]op{push(0, "a", 1), final("a")}); !errors.Is(err, errInconclusive) {
		t.Errorf("one write: got %v, want inconclusive", err)
	}
}

func TestLogAlarms(t *testing.T) {
	if err := CheckLog("leader elected\n"); err != nil {
		t.Error(err)
	}
	err := CheckLog("leader elected\na member's state differs from the majority's\n")
	if !errors.Is(err, errViolation) {
		t.Errorf("got %v, want a violation", err)
	}
}

func TestFlatness(t *testing.T) {
	var warming, leaking, filling []sample
	for i := range int64(40) {
		warming = append(warming, sample{memory: min(i, 10) << 22, disk: 1 << 20})
		leaking = append(leaking, sample{memory: (20 + i) << 20})
		filling = append(filling, sample{disk: i << 20})
	}
	if err := checkFlat(warming); err != nil {
		t.Error(err)
	}
	for _, samples := range [][]sample{leaking, filling} {
		if err := checkFlat(samples); !errors.Is(err, errViolation) {
			t.Errorf("got %v, want a violation", err)
		}
	}
	if err := checkFlat(warming[:3]); !errors.Is(err, errInconclusive) {
		t.Errorf("got %v, want inconclusive", err)
	}
}
