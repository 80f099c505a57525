package e2e

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestScriptsRunOnAnyNodeAndAfterARestart(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	sha, err := c.follower.Client().ScriptLoad(ctx, "return redis.call('incr', KEYS[1])").Result()
	must(t, err)
	must(t, is(c.follower.Client().FunctionLoad(ctx, `#!lua name=counters
		redis.register_function{function_name = 'peek', flags = {'no-writes'},
			callback = function(keys) return redis.call('get', keys[1]) end}`), "counters"))
	keys := []string{"n"}
	must(t, is[any](c.other.Client().EvalSha(ctx, sha, keys), int64(1)))
	must(t, is[any](c.leader.Client().FCallRO(ctx, "peek", keys), "1"))

	c.Kill()
	must(t, c.Start())
	must(t, c.WaitConverged())
	must(t, is[any](c.leader.Client().EvalSha(ctx, sha, keys), int64(2)))
	must(t, is[any](c.other.Client().FCall(ctx, "peek", keys), "2"))
}

func TestRunawayScriptsLeaveTheLeaderItsSeat(t *testing.T) {
	c, ctx := startTrio(t, "--request-timeout", "60000"), t.Context()
	term := infoInt(t, c.leader, "raft_term")
	options := c.follower.Options()
	options.ReadTimeout = -1
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	const (
		stopped     = "; it was stopped, and the writes that it had made have taken effect"
		outOfWork   = "ERR the script needs more work than script-work-limit allows (1500000000)" + stopped
		outOfMemory = "ERR the script needs more memory than script-memory-limit allows (536870912)" + stopped
	)
	for source, want := range map[string]string{
		"while true do pcall(redis.call, 'incr', 'n') end":  outOfWork,
		"local function f() return 1 + f() end f()":         "ERR user_script:1: stack overflow",
		"local s = 'x' while true do s = s .. s end":        outOfMemory,
		"pcall(string.rep, 'x', 1e12)":                      outOfMemory,
		"string.find(('a'):rep(99), ('a*'):rep(20) .. 'b')": outOfWork,
	} {
		want += fmt.Sprintf(" script: %s, on @user_script:1.", redis.NewScript(source).Hash())
		if err := client.Eval(ctx, source, nil).Err(); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
	must(t, is(client.Exists(ctx, "n"), 1))
	must(t, c.WaitConverged())
	if now := infoInt(t, c.leader, "raft_term"); now != term {
		t.Errorf("term %d became %d", term, now)
	}
}

func TestAScriptStoresTheSameOnEveryNode(t *testing.T) {
	c, ctx := startTrio(t), t.Context()
	subscriber := c.other.Client().Subscribe(ctx, "news")
	_, err := subscriber.Receive(ctx)
	must(t, err)
	must(t, c.follower.Client().Eval(ctx, `return redis.call('mset', 'receivers',
		redis.call('publish', 'news', 'hello'),
		'chance', math.random(), 'time', redis.call('time')[2], 'name', tostring({}))`, nil).Err())
	message, err := subscriber.ReceiveMessage(ctx)
	must(t, err)
	if message.Payload != "hello" {
		t.Errorf("the subscriber got %q", message.Payload)
	}
	must(t, c.WaitConverged())
	must(t, is(c.other.Client().Get(ctx, "receivers"), "0"))
}

func TestAScriptsCommandsAreCheckedAgainstItsUser(t *testing.T) {
	n, err := newLab(t).StartNode("n1")
	must(t, err)
	client, ctx := n.Client(), t.Context()
	must(t, client.Do(ctx, "ACL", "SETUSER", "default", "-set").Err())
	const asks = `return tostring(redis.acl_check_cmd('set', 'k', 'v')) .. tostring(redis.acl_check_cmd('get', 'k'))`
	must(t, is[any](client.Eval(ctx, asks, nil), "falsetrue"))
	must(t, is[any](client.Eval(ctx, "return redis.pcall('set', 'k', 'v').err", nil),
		"ERR ACL failure in script: User default has no permissions to run the 'set' command"))
}
