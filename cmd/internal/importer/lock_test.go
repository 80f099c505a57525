package importer_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// requireLocked checks that an import keeps writes and backups out, and shows wherever an operator looks.
func requireLocked(t *testing.T, n *harness.Node, name, phase string) {
	t.Helper()
	if err := n.Client().Set(ctx, "stray", 1, 0).Err(); err == nil || !strings.HasPrefix(err.Error(), "READONLY") {
		t.Errorf("a write gave %v", err)
	}
	dir := t.TempDir()
	mayfly(t, 1, "is in progress", "backup", "--addr", n.Addr, filepath.Join(dir, "dump.rdb"))
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); len(left) > 0 {
		t.Errorf("the refused backup left %q", left)
	}
	check(t, errors.Join(n.WaitInfo("import_in_progress", "1"), n.WaitInfo("import_name", name),
		n.WaitInfo("import_phase", phase)))
	awaitMetric(t, n, "import_in_progress", is(1))
	check(t, harness.Poll(func() error {
		overview, err := n.Get("/api/v1/overview")
		if !strings.Contains(overview, fmt.Sprintf(`"import":{"name":%q,"phase":%q`, name, phase)) {
			return fmt.Errorf("the overview is %s (%v)", overview, err)
		}
		return nil
	}))
	mayfly(t, 0, "Import in progress: "+name+". It is "+phase, "status", "--addr", n.Addr)
}

func TestAnAbandonedImportIsShownAndCanBeAborted(t *testing.T) {
	lab := newLab(t)
	n, err := lab.StartNode("node")
	check(t, err)
	c, file := n.Client(), filepath.Join(lab.Dir(), "dump.rdb")
	mayfly(t, 0, "saved", "backup", "--addr", n.Addr, file)
	mayfly(t, 1, "no import is in progress", "import", "--addr", n.Addr, "--abort")
	// This is what a live import has sent by the time that it follows.
	const name, deadline, putOff = "from old:6379", int64(4102444800000), 1 << 45
	check(t, errors.Join(c.Do(ctx, "import", "begin", name, "run").Err(),
		c.Do(ctx, "import", "lock", name, "run").Err(),
		c.Do(ctx, "import", "apply", name, "run", 1, "following-1 id 7 0",
			0, 5, "set", "k", "v", "pxat", deadline+putOff).Err()))

	n.Kill()
	mayfly(t, 1, "is in progress", "backup", "--from-dir", n.Dir, file)
	check(t, errors.Join(n.Start(), n.WaitReady()))
	requireLocked(t, n, name, "following")
	mayfly(t, 1, "--abort", "import", "--addr", n.Addr, "--replace", file)

	mayfly(t, 0, "ended the import", "import", "--addr", n.Addr, "--abort")
	c = n.Client()
	if got, err := c.Do(ctx, "pexpiretime", "k").Int64(); got != deadline {
		t.Errorf("the deadline is %d (%v), want %d", got, err, deadline)
	}
	check(t, errors.Join(c.Set(ctx, "own", 1, 0).Err(), n.WaitInfo("import_in_progress", "0")))
	mayfly(t, 0, "2 keys", "backup", "--addr", n.Addr, file)
}

func TestAReplaceThatCannotBeginLeavesTheClusterAsItWas(t *testing.T) {
	lab := newLab(t)
	n, err := lab.StartNode("node", "--rename-command", "flushall=", "--databases", "2")
	check(t, err)
	c, file := n.Client(), filepath.Join(lab.Dir(), "dump.rdb")
	mayfly(t, 0, "saved", "backup", "--addr", n.Addr, file)
	check(t, c.Incr(ctx, "count").Err())
	mayfly(t, 1, "rename-command", "import", "--addr", n.Addr, "--replace", file)
	if count, err := c.Incr(ctx, "count").Result(); count != 2 {
		t.Errorf("the count is %d (%v)", count, err)
	}
}

func TestFullMemoryDoesNotLockAClusterForGood(t *testing.T) {
	lab := newLab(t)
	n := lab.MustStartNode(t, "node").Server
	c, small, large := n.Client(), filepath.Join(lab.Dir(), "small.rdb"), filepath.Join(lab.Dir(), "large.rdb")
	check(t, c.Set(ctx, "small", "v", 0).Err())
	mayfly(t, 0, "saved", "backup", "--addr", n.Addr, small)
	check(t, c.Set(ctx, "large", strings.Repeat("x", 3<<20), 0).Err())
	mayfly(t, 0, "saved", "backup", "--addr", n.Addr, large)
	check(t, c.ConfigSet(ctx, "maxmemory", "1mb").Err())

	for _, wayOut := range [][]string{{"--abort"}, {"--replace", small}} {
		mayfly(t, 1, "'maxmemory'.; the file is partly loaded", "import", "--addr", n.Addr, "--replace", large)
		check(t, n.WaitInfo("import_in_progress", "1"))
		mayfly(t, 0, "import", append([]string{"import", "--addr", n.Addr}, wayOut...)...)
		check(t, n.WaitInfo("import_in_progress", "0"))
	}
	if keys := c.Keys(ctx, "*").Val(); fmt.Sprint(keys) != "[small]" {
		t.Errorf("the keys are %q", keys)
	}
}
