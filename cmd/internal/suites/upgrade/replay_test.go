//go:build integration

package upgrade

import (
	"bytes"
	"encoding/gob"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
)

var (
	seedFlag    = flag.Uint64("seed", 1, "seed of the random logs")
	entriesFlag = flag.Int("entries", 300, "entries in each random log")
)

// startTime is the time of a log's first entry, in Unix milliseconds.
const startTime = 1_800_000_000_000

// entry is what testdata/replay reads.
type entry struct {
	Time     int64
	Seed     uint64
	Payloads [][]byte
	Restore  bool

	parts []string // each payload as text, for a report
}

// add appends the commands as one part.
func (e *entry) add(ops ...fsm.Op) {
	var text []string
	for _, o := range ops {
		text = append(text, fmt.Sprintf("db %d %.200q", o.DB, o.Args[:min(len(o.Args), 20)]))
	}
	e.Payloads = append(e.Payloads, fsm.AppendPayload(nil, ops...))
	e.parts = append(e.parts, strings.Join(text, "; "))
}

func op(args ...string) (o fsm.Op) {
	for _, arg := range args {
		o.Args = append(o.Args, []byte(arg))
	}
	return o
}

// previousCommands holds the commands that may be in the log of the previous release.
var previousCommands = func() (table command.Table[struct{}]) {
	for _, spec := range fsm.Commands() {
		if spec.Level < level.Newest {
			table.Add(spec, struct{}{})
		}
	}
	return table
}()

// storeReply is a script that runs its arguments as a command and stores the reply, with
// the memory that the script has been charged. So a read, too, comes to change the state.
const storeReply = `local reply = redis.pcall(unpack(ARGV))
redis.call('set', 'reply', cmsgpack.pack(reply, collectgarbage('count')))`

// randomLog returns random commands: alone, in scripts and in transactions, among a leader's own.
func randomLog(seed uint64, family string) []entry {
	random, generator := rand.New(rand.NewPCG(seed, 1)), fsmtest.New(seed, family, false)
	next := func() fsm.Op {
		for {
			c := generator.Next()
			o := op(c.Args...)
			o.DB, o.RESP3 = c.DB, random.IntN(2) == 0
			// A node logs only what it can resolve.
			if _, err := previousCommands.Resolve(o.Args); err == nil {
				return o
			}
		}
	}
	entries := make([]entry, *entriesFlag)
	entries[0].add(fsm.ConfigSetOp(fsmtest.Settings()))
	generator.Now = startTime
	for i := range entries {
		e := &entries[i]
		generator.Now += random.Int64N(100)
		e.Time, e.Seed, e.Restore = generator.Now, random.Uint64(), random.IntN(50) == 0
		for range 1 + random.IntN(20) {
			o := next()
			keys := o.Args[1:min(2, len(o.Args))]
			switch kind := random.IntN(100); {
			case kind < 15:
				o.Args = slices.Concat(op("EVAL", storeReply, "0").Args, o.Args)
				e.add(o)
			case kind < 20:
				second := next()
				o.InTx, second.InTx = true, true
				e.add(fsm.ExecOp([]string{"", "watch"}[random.IntN(2)], 2, 2, random.IntN(2) == 0), o, second)
			case kind < 23 && len(keys) > 0:
				e.add(fsm.WatchOp("watch", o.DB, keys), o)
			case kind < 26 && len(keys) > 0:
				e.add(fsm.ExpireOp(o.DB, keys), fsm.EvictOp(o.DB, 0, keys), o)
			case kind == 26:
				e.add(fsm.ConfigSetOp(map[string]string{
					"maxmemory":        []string{"0", "0", "0", "2000"}[random.IntN(4)],
					"maxmemory-policy": []string{"noeviction", "allkeys-lru"}[random.IntN(2)],
				}), o)
			default:
				e.add(o)
			}
		}
	}
	return entries
}

// edgeLog returns what random commands do not reach: the limits and the faults of the
// previous release, which a later one corrects only at its own level.
func edgeLog() []entry {
	var entries []entry
	add := func(ops ...fsm.Op) {
		e := entry{Time: startTime, Seed: 1}
		e.add(ops...)
		entries = append(entries, e)
	}
	for _, source := range []string{
		`for i = 1, 3000 do
			redis.call('zadd', 'zset', i, i) redis.call('sadd', 'set', i) redis.call('rpush', 'list', i)
			redis.call('hset', 'hash', i, i) redis.call('xadd', 'stream', i .. '-1', 'f', i)
		end
		redis.call('setrange', 'string', 1e6, 'x')`,

		// Each of these leaves a count of how far it got before a limit.
		`while true do redis.call('incr', 'instructions') for i = 1, 1000 do end end`,
		`while true do
			redis.call('incr', 'commands') redis.call('bitcount', 'string') redis.call('sort', 'list', 'limit', 0, 1)
			redis.call('zunionstore', 'union', 2, 'zset', 'set') redis.call('hgetall', 'hash')
			redis.call('xrange', 'stream', '-', '+') redis.call('copy', 'list', 'copy', 'replace')
		end`,
		`local s = ('ab'):rep(500)
		while true do
			redis.call('incr', 'library') s:find('b+c') s:gsub('a', 'x') s:find('c', 1, true)
			table.sort({3, 2, 1}) cjson.decode(cjson.encode({s})) redis.sha1hex(s) string.format('%5d', 1)
		end`,
		`local t = {} while true do t[#t + 1] = ('x'):rep(1e5) redis.call('incr', 'bytes') end`,
		`local function f() redis.call('incr', 'frames') return 1 + f() end f()`,

		// The first release compiles these wrongly, or not at all.
		`local n = 0 while true do if false then n = 100 end n = n + 1 if n > 2 then break end end
		redis.call('set', 'jump', n)`,
		`local f for i = 1, 3 do if i == 2 then local x = 42 f = function() return x end break end end
		local a, b, c, d, e, g = 1, 2, 3, 4, 5, 6 redis.call('set', 'closure', f())`,
		`local t = {goto = 3} redis.call('set', 'keyword', t.goto)`,
		"local a = 1 " + strings.Repeat("a = a + 1 ", 10_000) + "redis.call('set', 'long', a)",

		`for i = 1, 500 do
			local x = i / 7
			redis.call('append', 'floats', struct.pack('ddddd', x ^ 1.3, math.exp(x), math.log(x), math.sin(x), x % 3))
		end`,
	} {
		add(op("EVAL", source, "0"))
	}
	add(op("RENAME", "string", "renamed"), op("COPY", "zset", "zset2"), op("MOVE", "hash", "1"))

	// A batch is applied whole, however much work it takes.
	runaway := op("EVAL", "while true do redis.call('incr', 'batch') redis.call('bitcount', 'renamed') end", "0")
	add(runaway, runaway, runaway, op("INCR", "batch"))

	// One connection may fill much of the table of watches.
	watched := make([][]byte, 200_000)
	for i := range watched {
		watched[i] = fmt.Append(nil, "watched", i)
	}
	add(fsm.WatchOp("many", 0, watched))
	add(fsm.UnwatchOp("many"))

	add(fsm.ConfigSetOp(map[string]string{"maxmemory": "8mb"}))
	add(op("SCRIPT", "LOAD", strings.Repeat("a = function() end ", 2000)), op("SET", "after-script", "fits"))
	transaction := []fsm.Op{fsm.ExecOp("", 100, 100, true)}
	for i := range 100 {
		o := op("BITOP", "NOT", fmt.Sprint("not", i), "renamed")
		o.InTx = true
		transaction = append(transaction, o)
	}
	add(transaction...)
	return entries
}

// TestBuildsApplyALogAlike gives the same entries to both builds, at the previous
// release's level, as in a cluster that is half upgraded. Replies count as well as the
// state, since a script can store them.
func TestBuildsApplyALogAlike(t *testing.T) {
	source, err := filepath.Abs("testdata/replay/main.go")
	must(t, err)
	replay := build(t, "replay", source)
	for _, family := range fsmtest.Families() {
		t.Run(family, func(t *testing.T) { compareReplays(t, replay, randomLog(*seedFlag, family)) })
	}
	t.Run("edges", func(t *testing.T) { compareReplays(t, replay, edgeLog()) })
}

func compareReplays(t *testing.T, replay builds, entries []entry) {
	var input bytes.Buffer
	must(t, gob.NewEncoder(&input).Encode(entries))
	var subjects []string // what each line of output is about
	for i, e := range entries {
		for _, part := range e.parts {
			subjects = append(subjects, fmt.Sprintf("in entry %d, the reply to\n%s", i, part))
		}
		subjects = append(subjects, fmt.Sprintf("the state after entry %d:\n%s", i, strings.Join(e.parts, "\n")))
	}
	run := func(program string) []string {
		out, err := output("", input.Bytes(), program)
		must(t, err)
		lines := slices.Collect(strings.Lines(string(out)))
		if len(lines) != len(subjects) {
			t.Fatalf("%s printed %d lines, want %d", program, len(lines), len(subjects))
		}
		return lines
	}
	previous, current := run(replay.previous), run(replay.current)
	for i, subject := range subjects {
		if previous[i] != current[i] {
			t.Fatalf("with -seed %d, the builds differ on %s\nprevious: %.1000s\ncurrent:  %.1000s",
				*seedFlag, subject, previous[i], current[i])
		}
	}
}
