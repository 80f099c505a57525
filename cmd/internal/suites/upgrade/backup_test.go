//go:build integration

package upgrade

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A backup is the way back from an upgrade, and a new mayfly may be pointed at an old cluster.
func TestBackupsCrossReleases(t *testing.T) {
	mayfly, ctx := build(t, "mayfly", "./cmd/mayfly"), t.Context()
	old, err := harness.ForTest(t, mayfly.previous).StartNode("old")
	must(t, err)
	today, err := harness.ForTest(t, mayfly.current).StartNode("today")
	must(t, err)
	file := filepath.Join(t.TempDir(), "dump.rdb")
	run := func(program, want string, args ...string) {
		t.Helper()
		out, err := exec.Command(program, append(args, file)...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%s: %v\n%s\nwant %q", args, err, out, want)
		}
	}
	c := today.Client()
	must(t, errors.Join(c.Incr(ctx, "count").Err(), c.ConfigSet(ctx, "hz", "20").Err(),
		c.Do(ctx, "acl", "setuser", "app", "on", ">secret").Err()))

	run(mayfly.current, "1 key (1 string), 2 users, 1 setting", "backup", "--addr", today.Addr)
	run(mayfly.previous, "1 key (1 string)", "import", "--addr", old.Addr)
	must(t, old.Client().Set(ctx, "stale", "v", 0).Err())
	run(mayfly.current, "are not kept out", "import", "--replace", "--users", "--settings", "--addr", old.Addr)
	must(t, old.Client().Incr(ctx, "count").Err())
	run(mayfly.current, "leaves out the users", "backup", "--addr", old.Addr)
	run(mayfly.current, "1 key (1 string)", "import", "--replace", "--addr", today.Addr)
	if count, err := c.Get(ctx, "count").Int(); count != 2 {
		t.Errorf("the count is %d (%v)", count, err)
	}
}
