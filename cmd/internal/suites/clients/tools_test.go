//go:build integration

package clients

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// toolArgs returns the documented command line of a tool, with more arguments.
func (s *site) toolArgs(tool string, more ...string) []string {
	return append(strings.Fields(s.example(tool))[1:], more...)
}

var complaint = regexp.MustCompile(`(?i)warning|error\b|\bERR\b|fail`)

// runTool returns a tool's output, which must have no complaint and all of want.
func runTool(ctx context.Context, tool string, args []string, input string, want ...string) (string, error) {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stdin = strings.NewReader(input)
	raw, err := cmd.CombinedOutput()
	out := string(raw)
	if err != nil || complaint.MatchString(out) ||
		slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(out, w) }) {
		return "", fmt.Errorf("%s %q: %v, want %q in:\n%s", tool, args, err, want, out)
	}
	return out, nil
}

// acrossElection has tools run again and again, before, during and after the
// leader's death. Two more runs include one that began after it.
func (s *site) acrossElection(tools ...work) {
	s.Helper()
	advance := func(runs int) {
		s.Helper()
		for _, w := range tools {
			s.await(w, "", len(w.lines(""))+runs)
			s.wantNoFailure(w)
		}
	}
	advance(1)
	s.killLeader()
	advance(2)
}

func TestRedisCLI(t *testing.T) {
	cli := harness.Require(t, "redis-cli")
	s := newSite(t)
	client := s.witness.Client()
	var users []string
	fill := client.Pipeline()
	for i := range 300 {
		users = append(users, fmt.Sprintf("user:%03d", i))
		fill.Set(t.Context(), users[i], i, 0)
	}
	fill.Set(t.Context(), "large", strings.Repeat("x", 5000), 0)
	fill.RPush(t.Context(), "queue", "a", "b", "c")
	fill.Set(t.Context(), "piped", 0, 0)
	_, err := fill.Exec(t.Context())
	must(t, err)

	mode := func(flags, input string, check func(out string, n int) error, want ...string) work {
		args := s.toolArgs("redis-cli", strings.Fields(flags)...)
		return s.repeat(func(ctx context.Context, n int) error {
			out, err := runTool(ctx, cli, args, input, want...)
			if err != nil || check == nil {
				return err
			}
			return check(out, n)
		})
	}
	stat := work(s.start("stat", cli, s.toolArgs("redis-cli", "--stat", "-i", "0.1")...))
	s.await(stat, "303 ", 1)
	s.acrossElection(
		mode("--scan --pattern user:*", "", func(out string, _ int) error {
			if keys := slices.Compact(slices.Sorted(strings.FieldsSeq(out))); !slices.Equal(keys, users) {
				return fmt.Errorf("--scan found %v", keys)
			}
			return nil
		}),
		mode("--bigkeys", "", nil, "Sampled 303 keys", `found "large" has 5000 bytes`, `found "queue" has 3 items`),
		mode("--memkeys", "", nil, "Sampled 303 keys", `string found "large" has 5`),
		mode("--pipe", strings.Repeat("INCR piped\r\n", 1000), func(_ string, n int) error {
			return s.wantCount("piped", 1000*(n+1))
		}, "errors: 0, replies: 1000"),
	)
	must(t, client.Set(t.Context(), "late", 1, 0).Err())
	s.await(stat, "304 ", 1)
	if complaint.MatchString(stat()) {
		t.Errorf("--stat printed:\n%s", stat())
	}
}

func (s *site) wantCount(key string, want int) error {
	got, err := s.witness.Client().Get(s.Context(), key).Int()
	if err == nil && got != want {
		return fmt.Errorf("%s is %d, want %d", key, got, want)
	}
	return err
}

func TestRedisBenchmark(t *testing.T) {
	const requests = 200
	benchmark := harness.Require(t, "redis-benchmark")
	s := newSite(t)
	args := s.toolArgs("redis-benchmark", "-n", strconv.Itoa(requests))
	var headings []string
	for name := range strings.FieldsSeq(`PING_INLINE PING_MBULK SET GET INCR LPUSH RPUSH LPOP RPOP SADD HSET SPOP
		ZADD ZPOPMIN LRANGE_100 LRANGE_300 LRANGE_500 LRANGE_600 MSET XADD`) {
		headings = append(headings, "====== "+name+" ")
	}
	s.acrossElection(s.repeat(func(ctx context.Context, n int) error {
		if _, err := runTool(ctx, benchmark, args, "", headings...); err != nil {
			return err
		}
		return s.wantCount("counter:__rand_int__", requests*(n+1))
	}))
}
