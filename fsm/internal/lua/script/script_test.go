package script_test

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// pair is an origin and a node that applies the same log and builds no replies.
type pair struct {
	t               testing.TB
	origin, replica *fsm.Machine
}

func newPair(t testing.TB) *pair { return &pair{t, fsm.New(fsm.Options{}), fsm.New(fsm.Options{})} }

func (*pair) Started()                  {}
func (*pair) Finished(int, fsm.Outcome) {}
func (*pair) KeyRead(int, []byte)       {}
func (*pair) Block(int, fsm.Wait)       {}

func (p *pair) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func op(args ...string) (o fsm.Op) {
	for _, arg := range args {
		o.Args = append(o.Args, []byte(arg))
	}
	return o
}

func (p *pair) apply(m *fsm.Machine, part fsm.Part) {
	p.check(m.Apply(&fsm.Entry{Level: level.Newest, Time: 1_800_000_000_123, Seed: 1, Parts: []fsm.Part{part}}))
}

// runAlone leaves the replica out.
func (p *pair) runAlone(args ...string) string {
	p.t.Helper()
	var out resp.Writer
	p.apply(p.origin, fsm.Part{Payload: fsm.AppendPayload(nil, op(args...)), Client: p, Out: &out})
	in := bufio.NewReader(bytes.NewReader(out.Buf))
	reply, err := fsmtest.ReadReply(in)
	if _, more := in.Peek(1); err != nil || more == nil {
		p.t.Fatalf("%.200q did not get exactly one reply: %.200q", args, out.Buf)
	}
	return reply.String()
}

func (p *pair) run(args ...string) string {
	p.apply(p.replica, fsm.Part{Payload: fsm.AppendPayload(nil, op(args...))})
	return p.runAlone(args...)
}

// expect checks the whole reply.
func (p *pair) expect(want string, args ...string) {
	p.t.Helper()
	if got := p.run(args...); got != want {
		p.t.Fatalf("%.200q: got %.400s, want %s", args, got, want)
	}
}

// expectFailure checks that a script ends with an error that was raised on the line.
func (p *pair) expectFailure(message string, line int, source string) {
	p.t.Helper()
	want := fmt.Sprintf("(error) ERR %s script: %x, on @user_script:%d.", message, sha1.Sum([]byte(source)), line)
	p.expect(want, "EVAL", source, "0")
}

func (p *pair) snapshot(m *fsm.Machine) []byte {
	frozen := m.Freeze()
	defer frozen.Release()
	var b bytes.Buffer
	p.check(frozen.Save(&b))
	return b.Bytes()
}

func (p *pair) expectAlike() {
	p.t.Helper()
	if !bytes.Equal(p.snapshot(p.origin), p.snapshot(p.replica)) {
		p.t.Fatal("the origin and the replica differ")
	}
}

const (
	steps    = "Script exceeded the limit of 20000000 steps"
	memory   = "exceeded the limit of 128 MiB"
	either   = "exceeded the limit of"
	overflow = "ERR stack overflow"
)

func TestRunawaysEndDespitePcall(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"loop":        {"while true do end", steps},
		"tail calls":  {"local function f() return f() end f()", steps},
		"recursion":   {"local function f() return 1 + f() end f()", overflow},
		"pcalls":      {"local function f() pcall(f) end f()", overflow},
		"metamethods": {"return setmetatable({}, {__index = function(t, k) return t[k] end}).x", overflow},
		"arguments":   {"local function f(...) return f(1, ...) end f()", steps},
		"errors":      {"while true do pcall(error, 'x') end", steps},
		"doubling":    {"local s = 'x' while true do s = s .. s end", memory},
		"rep":         {"return ('x'):rep(1e12)", memory},
		"list":        {"local t = {} for i = 1, 1e9 do t[i] = i end", either},
		"sparse":      {"local t = {} for i = 1, 1e9 do t[i * 1000] = i end", either},
		"shifting":    {"local t = {} while true do table.insert(t, 1, 0) end", steps},
		"pattern":     {"return ('a'):rep(100):find(('a*'):rep(20) .. 'b')", steps},
		"comparison":  {"local a, b = ('x'):rep(1e6), ('x'):rep(1e6) while a == b and a <= b do end", steps},
		"long keys":   {"local t, k = {}, ('x'):rep(1e6) while true do t[k] = 1 end", steps},
		"json":        {"local t = {} for i = 1, 60 do t = {t, t} end return cjson.encode(t)", steps},
		"commands":    {"while true do redis.call('incr', 'n') end", steps},
		"sweeps":      {"redis.call('setrange', 's', 1e6, 'x') while true do redis.call('bitcount', 's') end", steps},
	} {
		t.Run(name, func(t *testing.T) {
			got := newPair(t).runAlone("EVAL", "pcall(function() "+c.source+" end) return 'caught'", "0")
			if !strings.Contains(got, c.want) {
				t.Fatalf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOversizedSourcesAndReplies(t *testing.T) {
	p := newPair(t)
	const notCompiled = "(error) ERR Error compiling script (new function): user_script:1: "
	p.expect("(error) ERR the script is longer than 512 KiB", "EVAL", strings.Repeat(" ", 600_000), "0")
	p.expect(notCompiled+"chunk has too many syntax levels",
		"EVAL", "return "+strings.Repeat("{", 5000)+strings.Repeat("}", 5000), "0")
	var constants strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&constants, "type(%d)", i)
	}
	p.expect(notCompiled+"chunk is too complex", "EVAL", constants.String(), "0")
	p.expect("(error) ERR reached lua stack limit", "EVAL", "local t = {} t[1] = t return t", "0")
	p.expect("(error) ERR "+steps, "EVAL", "local t = {} for i = 1, 60 do t = {t, t} end return t", "0")
	p.expectFailure("unknown error", 1, "error({})")
}

func TestALimitIsReachedAtTheSamePointEverywhere(t *testing.T) {
	p := newPair(t)
	const source = "while true do redis.call('incr', 'n') for i = 1, 1000 do tostring(i) end end"
	p.expectFailure(steps, 1, source)
	first := p.run("GETDEL", "n")
	p.check(p.replica.Restore(bytes.NewReader(p.snapshot(p.replica))))
	p.expectFailure(steps, 1, source)
	p.expectAlike()
	if second := p.run("GET", "n"); first != second || first == "(nil)" {
		t.Fatalf("the loop ran %s times when compiled and %s when cached", first, second)
	}
}

func TestNothingSurvivesARun(t *testing.T) {
	p := newPair(t)
	const probe = "return {tostring({}), cjson.encode(1.23456), math.random(1e9), #KEYS, redis.call('get', 'none') == false}"
	before := p.run("EVAL", probe, "0")
	p.expectFailure("user_script:2: done", 2, `tostring({}) cjson.encode_number_precision(2) math.randomseed(5) KEYS[1] = 'k'
		redis.setresp(3) redis.call('select', 3) error('done')`)
	p.expect(before, "EVAL", probe, "0")

	p.expect(`"lib"`, "FUNCTION", "LOAD", "#!lua name=lib\nlocal n = 0 redis.register_function('f', function() n = n + 1 return n end)")
	p.expect("(integer) 1", "FCALL", "f", "0")
	p.expect("(integer) 1", "FCALL", "f", "0")
}

func TestSandbox(t *testing.T) {
	p := newPair(t)
	for name := range strings.FieldsSeq("os io debug load loadstring dofile require getfenv setfenv print coroutine") {
		p.expectFailure("user_script:1: Script attempted to access nonexistent global variable '"+name+"'", 1,
			"return "+name)
	}
	p.expect(`["1800000000", "123000"]`, "EVAL", "return redis.call('time')", "0")
	p.expect(`"# Server\r\nredis_version:8.0.0\r\nredis_mode:standalone\r\n\r\n# Replication\r\nrole:master\r\n\r\n`+
		`# Cluster\r\ncluster_enabled:0\r\n"`, "EVAL", "return redis.call('info')", "0")
	p.expectFailure("Unknown Redis command called from script", 1, "return redis.call('mayfly.unwatch', 'w')")
	p.expectFailure("This Redis command is not allowed from script", 1, "return redis.call('eval', 'return 1', 0)")
	p.expect(`"\x00\xffpass"`, "EVAL", `local function f(...) return ... end return f('\0\255pass')`, "0")
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	p := newPair(t)
	sha := func(source string) string { return strings.Trim(newPair(t).run("SCRIPT", "LOAD", source), `"`) }
	p.run("SCRIPT", "LOAD", "return 'loaded'")
	p.run("EVAL", "return 'idle'", "0")
	for i := range 600 {
		p.run("EVAL", fmt.Sprint("return ", i), "0")
		if i%400 == 0 {
			p.run("EVAL", "return 'busy'", "0")
			p.check(p.replica.Restore(bytes.NewReader(p.snapshot(p.replica))))
		}
	}
	p.expect("[1, 0, 1]", "SCRIPT", "EXISTS", sha("return 'loaded'"), sha("return 'idle'"), sha("return 'busy'"))
	p.expectAlike()
}

func TestReadOnlyScriptsRunTogetherAndStoreNothing(t *testing.T) {
	p := newPair(t)
	p.run("SET", "k", "v")
	var readers sync.WaitGroup
	for i := range 8 {
		readers.Go(func() {
			for range 50 {
				var out resp.Writer
				read := op("EVAL_RO", "return redis.call('get', 'k') .. ARGV[1]", "0", fmt.Sprint(i))
				_, _, err := p.origin.Read(&fsm.Query{Ops: []fsm.Op{read}, Client: p, Out: &out})
				if want := fmt.Sprintf("$2\r\nv%d\r\n", i); err != nil || string(out.Buf) != want {
					t.Errorf("got %q, %v; want %q", out.Buf, err, want)
				}
			}
		})
	}
	readers.Wait()
	p.expectAlike()
}

// fuzz checks that no input makes Go panic, which a script would report as a failure.
func fuzz(f *testing.F, seeds []string, command func(input string) []string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if got := newPair(t).runAlone(command(input)...); strings.Contains(got, "failed on this script") {
			t.Fatal(got)
		}
	})
}

func withInput(source string) func(string) []string {
	return func(input string) []string { return []string{"EVAL", source, "0", input} }
}

func FuzzSource(f *testing.F) {
	fuzz(f, []string{"#!lua flags=no-writes\nreturn 1", "local a, b = {1, x = 2, ...}, -2^3 for k, v in pairs(a) do a[k], b = v .. 'x', #a % 2 end return a, b"},
		func(input string) []string { return []string{"EVAL", input, "0"} })
}

func FuzzLibrary(f *testing.F) {
	fuzz(f, []string{"#!lua name=a\nredis.register_function{function_name = 'f', callback = type, flags = {'no-writes'}}"},
		func(input string) []string { return []string{"FUNCTION", "LOAD", input} })
}

func FuzzJSON(f *testing.F) {
	fuzz(f, []string{`{"a":[1,-2e3,0x1,null,"\ud83d\ude00\n"]}`}, withInput("return cjson.encode(cjson.decode(ARGV[1]))"))
}

func FuzzMessagePack(f *testing.F) {
	fuzz(f, []string{"\x82\xa1a\x92\xd1\xff\x00\xc0\x01\xca\x00\x00\x00\x00"}, withInput("return cmsgpack.pack(cmsgpack.unpack(ARGV[1]))"))
}

func FuzzFormats(f *testing.F) {
	fuzz(f, []string{"^(%a+)[^%d-]-%b()%f[%w]%1$", "%-5.2f %q %c", "!4>i3Bc0sxd"}, withInput(`local f, s = ARGV[1], 'ab (c) 12\0\3 ab'
		return {{pcall(string.gsub, s, f, f)}, {pcall(string.format, f, 1, 2, 3)}, {pcall(struct.unpack, f, s)}, {pcall(struct.pack, f, 1, 2, 3)}}`))
}

func BenchmarkRateLimiter(b *testing.B) {
	p := newPair(b)
	sha := strings.Trim(p.run("SCRIPT", "LOAD", `local count = redis.call('INCR', KEYS[1])
		if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
		if count > tonumber(ARGV[2]) then return {0, redis.call('PTTL', KEYS[1])} end
		return {1, 0}`), `"`)
	payload := fsm.AppendPayload(nil, op("EVALSHA", sha, "1", "user:1", "60000", "100"))
	for b.Loop() {
		p.apply(p.replica, fsm.Part{Payload: payload})
	}
}
