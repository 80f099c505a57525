package importer_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestBackupsHoldDocumentsAndFilters(t *testing.T) {
	lab := harness.ForTest(t, binary)
	first, second := startNode(t, lab, "first"), startNode(t, lab, "second")
	from, to, file := first.Client(), second.Client(), filepath.Join(lab.Dir(), "backup.rdb")
	check(t, from.JSONSet(ctx, "document", "$", "["+strings.Repeat(`{"n":1.0},`, 200_000)+"0]").Err())
	check(t, from.BFReserve(ctx, "filter", 0.01, 1_000_000).Err())
	check(t, from.BFMAdd(ctx, "filter", "a", "b", "c").Err())

	mayfly(t, true, "2 keys (1 ReJSON-RL, 1 MBbloom--)", "backup", "--addr", first.Addr, file)
	mayfly(t, true, "2 keys", "import", "--addr", second.Addr, file)
	for _, key := range []string{"document", "filter"} {
		got, err := to.Dump(ctx, key).Result()
		if err != nil || got != from.Dump(ctx, key).Val() {
			t.Errorf("the %s differs: %v", key, err)
		}
	}
}
