package importer_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestBackupsHoldDocumentsAndFilters(t *testing.T) {
	lab := harness.ForTest(t, binary)
	first, second := lab.MustStartNode(t, "first").Server, lab.MustStartNode(t, "second").Server
	from, to, file := first.Client(), second.Client(), filepath.Join(lab.Dir(), "backup.rdb")
	check(t, from.JSONSet(ctx, "document", "$", "["+strings.Repeat(`{"n":1.0},`, 200_000)+"0]").Err())
	check(t, from.BFReserve(ctx, "filter", 0.01, 1_000_000).Err())
	check(t, from.BFMAdd(ctx, "filter", "a", "b", "c").Err())

	mayfly(t, 0, "2 keys (1 ReJSON-RL, 1 MBbloom--)", "backup", "--addr", first.Addr, file)
	mayfly(t, 0, "2 keys", "import", "--addr", second.Addr, file)
	for _, key := range []string{"document", "filter"} {
		got, err := to.Dump(ctx, key).Result()
		if err != nil || got != from.Dump(ctx, key).Val() {
			t.Errorf("the %s differs: %v", key, err)
		}
	}
}

// backUpWithoutModules returns the path of a backup that has only the key "plain", with no deadline.
func backUpWithoutModules(t *testing.T, lab *harness.Lab) string {
	n, file := lab.MustStartNode(t, "source"), filepath.Join(lab.Dir(), "plain.rdb")
	client := n.Client()
	check(t, client.JSONSet(ctx, "document", "$", "{}").Err())
	check(t, client.Expire(ctx, "document", time.Hour).Err())
	check(t, client.BFReserve(ctx, "filter", 0.01, 1_000_000).Err())
	check(t, client.Set(ctx, "plain", "kept", 0).Err())
	harness.MustExit(t, binary, []string{"backup", "--addr", n.Addr, "--skip-modules", file}, 0,
		`skipped key "document" in database 0`, `skipped key "filter" in database 0`,
		"1 key (1 string)", "2 JSON or Bloom keys skipped")
	return file
}

func requireOnlyPlain(t *testing.T, s *harness.Server) {
	t.Helper()
	c := s.Client()
	if got := fmt.Sprint(c.Keys(ctx, "*").Val(), c.Do(ctx, "ttl", "plain").Val()); got != "[plain] -1" {
		t.Errorf("the keys and the TTL are %s", got)
	}
}

func TestBackupCanSkipDocumentsAndFilters(t *testing.T) {
	lab := newLab(t)
	n := lab.MustStartNode(t, "target")
	mayfly(t, 0, "1 key", "import", "--addr", n.Addr, backUpWithoutModules(t, lab))
	requireOnlyPlain(t, n.Server)
}
