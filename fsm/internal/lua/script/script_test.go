package script_test

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/resp"
)

// pair is an origin and a node that applies the same log and builds no replies.
type pair struct {
	t               testing.TB
	origin, replica *luatest.Machine
}

func newPair(t testing.TB) *pair { return &pair{t, luatest.NewMachine(t), luatest.NewMachine(t)} }

func (p *pair) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) setLevel(to uint32) { p.origin.Level, p.replica.Level = to, to }

func (p *pair) set(name, value string) {
	p.origin.Set(name, value)
	p.replica.Set(name, value)
}

func (p *pair) run(args ...string) string {
	p.t.Helper()
	p.replica.ApplyPart(fsm.Part{Payload: fsm.AppendPayload(nil, luatest.Op(args...))})
	return p.origin.Do(args...).String()
}

// restart takes a node through a snapshot.
func (p *pair) restart(m *luatest.Machine) { p.check(m.Restore(bytes.NewReader(p.snapshot(m)))) }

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
	want := fmt.Sprintf("(error) ERR %s script: %s, on @user_script:%d.", message, sha(source), line)
	p.expect(want, "EVAL", source, "0")
}

func (p *pair) snapshot(m *luatest.Machine) []byte {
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

func sha(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

func TestNothingSurvivesARun(t *testing.T) {
	p := newPair(t)
	const probe = `return {tostring({}), cjson.encode(1.23456), math.random(1e9), #KEYS,
		redis.call('get', 'none') == false, os.clock() * 1e9, collectgarbage('count') * 1024}`
	before := p.run("EVAL", probe, "0")
	p.expectFailure("user_script:2: done", 2, `tostring({}) cjson.encode_number_precision(2) math.randomseed(5)
		KEYS[1] = 'k' redis.setresp(3) redis.call('select', 3) error('done')`)
	p.expect(before, "EVAL", probe, "0")

	p.expect(`"lib"`, "FUNCTION", "LOAD",
		"#!lua name=lib\nlocal n = 0 redis.register_function('f', function() n = n + 1 return n end)")
	p.expect("(integer) 1", "FCALL", "f", "0")
	p.expect("(integer) 1", "FCALL", "f", "0")
}

func TestSandbox(t *testing.T) {
	p := newPair(t)
	for name := range strings.FieldsSeq("io debug dofile require getfenv setfenv print") {
		p.expectFailure("user_script:1: Script attempted to access nonexistent global variable '"+name+"'", 1,
			"return "+name)
	}
	p.expect("PONG", "EVAL", "return server.call('ping')", "0")
	p.expect(`["1800000000", "123000"]`, "EVAL", "return redis.call('time')", "0")
	p.expect(`"# Server\r\nredis_version:8.0.0\r\nredis_mode:standalone\r\n\r\n# Replication\r\nrole:master\r\n\r\n`+
		`# Cluster\r\ncluster_enabled:0\r\n"`, "EVAL", "return redis.call('info')", "0")
	p.expectFailure("Unknown Redis command called from script", 1, "return redis.call('mayfly.unwatch', 'w')")
	p.expectFailure("This Redis command is not allowed from script", 1, "return redis.call('eval', 'return 1', 0)")
	p.expect(`"\x00\xffpass"`, "EVAL", `local function f(...) return ... end return f('\0\255pass')`, "0")
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	p := newPair(t)
	p.run("SCRIPT", "LOAD", "return 'loaded'")
	p.run("EVAL", "return 'idle'", "0")
	for i := range 600 {
		p.run("EVAL", fmt.Sprint("return ", i), "0")
		if i%400 == 0 {
			p.run("EVAL", "return 'busy'", "0")
			p.restart(p.replica)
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
				read := luatest.Op("EVAL_RO", "return redis.call('get', 'k') .. ARGV[1]", "0", fmt.Sprint(i))
				_, _, err := p.origin.Read(&fsm.Query{Ops: []fsm.Op{read}, Client: luatest.Client{}, Out: &out})
				if want := fmt.Sprintf("$2\r\nv%d\r\n", i); err != nil || string(out.Buf) != want {
					t.Errorf("got %q, %v; want %q", out.Buf, err, want)
				}
			}
		})
	}
	readers.Wait()
	p.expectAlike()
}
