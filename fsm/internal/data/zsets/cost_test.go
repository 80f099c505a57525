package zsets_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// These tests cover lists too, which cost the same in the same ways.

// bench is a machine and its only client.
type bench struct {
	*fsm.Machine
	t   *testing.T
	now keyspace.Millis
	out resp.Writer
}

func newBench(t *testing.T) *bench { return &bench{Machine: fsm.New(fsm.Options{}), t: t, now: 1000} }

func (*bench) Started()                  {}
func (*bench) Finished(int, fsm.Outcome) {}
func (*bench) KeyRead(int, []byte)       {}
func (*bench) Block(int, fsm.Wait)       {}

// prepare returns a function that applies the commands and returns their replies.
func (b *bench) prepare(commands ...string) func() []byte {
	ops := make([]fsm.Op, len(commands))
	for i, command := range commands {
		for _, word := range strings.Fields(command) {
			ops[i].Args = append(ops[i].Args, []byte(word))
		}
	}
	entry := &fsm.Entry{Level: level.Newest, Time: b.now,
		Parts: []fsm.Part{{Payload: fsm.AppendPayload(nil, ops...), Client: b, Out: &b.out}}}
	return func() []byte {
		b.out.Truncate(0)
		if err := b.Apply(entry); err != nil {
			b.t.Fatal(err)
		}
		return b.out.Buf
	}
}

// expect checks the commands' replies, and returns the bytes that they allocated.
func (b *bench) expect(want string, commands ...string) uint64 {
	b.t.Helper()
	apply := b.prepare(commands...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	replies := apply()
	runtime.ReadMemStats(&after)
	if got := strings.Join(strings.Fields(string(replies)), " "); got != want {
		b.t.Fatalf("%.60q: got %.200q, want %q", commands, got, want)
	}
	return after.TotalAlloc - before.TotalAlloc
}

// fill adds the numbers below n, each written so many times, by thousands.
func (b *bench) fill(command string, n, times int) {
	for from := 0; from < n; from += 1000 {
		text := []byte(command)
		for i := from * times; i < (from+1000)*times; i++ {
			text = strconv.AppendInt(append(text, ' '), int64(i/times), 10)
		}
		b.prepare(string(text))()
	}
}

func TestAMillionElementsAreNeverCopied(t *testing.T) {
	const little = 128 << 10
	for _, c := range []struct {
		add     string
		times   int
		writes  []string
		replies string
	}{
		{"RPUSH k", 1, []string{"LPUSH k x", "RPOP k", "LSET k 500000 y", "LINSERT k AFTER y z", "LREM k 0 7"},
			":1000001 $6 999999 +OK :1000001 :1"},
		{"ZADD k", 2, []string{"ZADD k 0.5 x", "ZPOPMAX k", "ZINCRBY k 9 500000", "ZRANK k 500000"},
			":1 *2 $6 999999 $6 999999 $6 500009 :500009"},
	} {
		t.Run(c.add, func(t *testing.T) {
			b := newBench(t)
			b.fill(c.add, 1_000_000, c.times)
			frozen := b.Freeze()
			defer frozen.Release()
			written := b.expect(c.replies, c.writes...)
			copied := b.expect(":1 :1", "COPY k other", "PEXPIRE k 10")
			b.now += 11
			expired := b.expect(":0 :1", "PERSIST k", "DBSIZE")
			t.Logf("bytes allocated: %d by writes, %d by COPY, %d by expiry", written, copied, expired)
			if max(written, copied, expired) > little || b.Stats().ExpiredKeys.Load() != 1 {
				t.Errorf("want at most %d bytes each, and one key expired", little)
			}
		})
	}
}

func TestPackedEditsDoNotAllocate(t *testing.T) {
	b := newBench(t)
	b.expect(":2 :2", "RPUSH l a b", "ZADD z 1 a 2 b")
	apply := b.prepare("LPUSH l c", "RPOP l", "ZADD z 3 a", "ZADD z 1 a")
	// The least of many runs, because the race detector empties pools at random.
	least := testing.AllocsPerRun(1, func() { apply() })
	for range 100 {
		least = min(least, testing.AllocsPerRun(1, func() { apply() }))
	}
	if least != 0 {
		t.Errorf("%v allocations for %q", least, apply())
	}
}

func TestRepeatedKeysAreBounded(t *testing.T) {
	b := newBench(t)
	b.fill("ZADD k", 10_000, 2)
	b.expect(":10000", "ZUNIONSTORE out 3 k k k")
	b.expect("-ERR keys are repeated too often: the repeats hold more than 4194304 members :10000",
		"ZUNIONSTORE out 1000"+strings.Repeat(" k", 1000), "ZCARD out")
}
