package mirror_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var (
	binary string
	ctx    = context.Background()
	check  = harness.Must
)

func TestMain(m *testing.M) { harness.BuildAndRun(m, &binary) }

// mayfly runs the binary with the words of a line as its arguments.
func mayfly(t *testing.T, status int, line string, want ...string) {
	t.Helper()
	harness.MustExit(t, binary, strings.Fields(line), status, want...)
}

// do runs commands, one a line, on one connection.
func do(t *testing.T, s *harness.Server, lines string) {
	t.Helper()
	client := s.Client()
	defer func() { _ = client.Close() }()
	p := client.Pipeline()
	for line := range strings.Lines(lines) {
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		p.Do(ctx, args...)
	}
	_, err := p.Exec(ctx)
	check(t, err)
}

// awaitOutput waits until the process has printed the text so many times.
func awaitOutput(t *testing.T, p *harness.Process, text string, times int) {
	t.Helper()
	check(t, harness.Poll(func() error {
		if n := strings.Count(p.Output(), text); n < times {
			return fmt.Errorf("%q has been printed %d times, not %d", text, n, times)
		}
		return nil
	}))
}

const copied = "to cut over"

// startMirror waits for the first copy.
func startMirror(t *testing.T, lab *harness.Lab, args string) *harness.Process {
	t.Helper()
	p := lab.Mayfly("mirror", append([]string{"mirror"}, strings.Fields(args)...)...)
	check(t, p.Start())
	awaitOutput(t, p, copied, 1)
	return p
}

// arrive waits until a new write has reached the target, and with it every earlier one that was small.
func arrive(t *testing.T, source, target *harness.Server) {
	t.Helper()
	mark, from, to := strconv.FormatInt(time.Now().UnixNano(), 10), source.Client(), target.Client()
	check(t, harness.Poll(func() error { return from.Set(ctx, "mark", mark, 0).Err() }))
	check(t, harness.Poll(func() error {
		if got, err := to.Get(ctx, "mark").Result(); got != mark {
			return fmt.Errorf("the target's mark is %q, not %q (%v)", got, mark, err)
		}
		return nil
	}))
}

// cutOver requires that the mirror has been right without the verifier's help.
func cutOver(t *testing.T, p *harness.Process) {
	t.Helper()
	check(t, p.Signal(syscall.SIGINT))
	check(t, p.Wait())
	if out := p.Output(); !strings.Contains(out, ": verified ") || strings.Contains(out, "copying again") {
		t.Fatalf("the mirror printed:\n%s", out)
	}
}

// seed writes values of every type, small and in pieces, in two databases, and a function.
func seed(t *testing.T, s *harness.Server) {
	t.Helper()
	c := s.Client()
	check(t, c.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('f', function() return 1 end)").Err())
	check(t, c.Eval(ctx, `
		for name, count in pairs({small = 3, large = 3000}) do
			for i = 1, count do
				local text = string.rep('\0x', 50) .. i
				redis.call('rpush', name .. '-list', text)
				redis.call('sadd', name .. '-set', text)
				redis.call('zadd', name .. '-zset', i / 7, text)
				redis.call('hset', name .. '-hash', i, text)
				redis.call('hpexpire', name .. '-hash', 3600000 + i, 'fields', 1, 1 + i % 2)
				redis.call('xadd', name .. '-stream', i, 'f', text)
				redis.call('append', name .. '-string', text)
				redis.call('set', 'key' .. i, i, 'px', 3600000 + i)
			end
			redis.call('xgroup', 'create', name .. '-stream', 'g', 0)
			redis.call('xreadgroup', 'group', 'g', 'c', 'count', 2, 'streams', name .. '-stream', '>')
			redis.call('xdel', name .. '-stream', 1)
			redis.call('expire', name .. '-set', 7200)
		end
		redis.call('set', '', '')
		return redis.call('pfadd', 'visitors', 'a', 'b')`, nil).Err())
	do(t, s, "select 15\nset far away\nsetrange sparse 5000000 x")
}

// load writes through one node until it is stopped. Each transaction adds one to a counter, a
// list and a stream, which are soon so large that they travel as edits. One that is repeated or
// lost shows in the totals.
func load(t *testing.T, s *harness.Server) (stop func() (acknowledged int64)) {
	c, stopping, stopped := s.Client(), make(chan struct{}), make(chan int64, 1)
	ended, cancel := context.WithCancel(ctx)
	t.Cleanup(cancel)
	go func() {
		for n := int64(0); ended.Err() == nil; {
			_, err := c.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "count")
				p.RPush(ctx, "log", fmt.Sprintf("%0200d", n))
				p.XAdd(ctx, &redis.XAddArgs{Stream: "events", Values: []any{"n", fmt.Sprintf("%0200d", n)}})
				p.Set(ctx, fmt.Sprint("session", n%50), n, time.Hour)
				p.Set(ctx, fmt.Sprint("brief", n), n, 20*time.Millisecond)
				return nil
			})
			if err == nil {
				n++
			} else if !redis.IsClusterDownError(err) && ended.Err() == nil {
				t.Errorf("the load: %v", err)
			}
			select {
			case <-stopping:
				stopped <- n
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return func() int64 {
		close(stopping)
		return <-stopped
	}
}

// totals reads the load's three counts at one moment.
func totals(c *redis.Client) ([]int64, error) {
	const script = "return {tonumber(redis.call('get', 'count') or 0), redis.call('llen', 'log'), " +
		"redis.call('xlen', 'events')}"
	return c.Eval(ctx, script, nil).Int64Slice()
}
