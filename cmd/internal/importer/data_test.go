package importer_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var (
	binary string
	ctx    = context.Background()
	check  = harness.Must
)

func TestMain(m *testing.M) { harness.BuildAndRun(m, &binary) }

// mayfly runs the binary, and requires its exit status and the text in its output.
func mayfly(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	harness.MustExit(t, binary, args, status, want)
}

// contents reads every key of databases 0 and 3, with its deadlines.
func contents(t *testing.T, lab *harness.Lab, s *harness.Server) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, db := range []int{0, 3} {
		options := s.Options()
		options.DB = db
		c := lab.Client(options)
		keys, err := c.Keys(ctx, "*").Result()
		check(t, err)
		for _, key := range keys {
			all[fmt.Sprint(db, " ", key)] = fmt.Sprint(c.Do(ctx, "pexpiretime", key).Val(), " ", valueOf(t, c, key))
		}
	}
	return all
}

func valueOf(t *testing.T, c *redis.Client, key string) string {
	t.Helper()
	text := func(value any, err error) string {
		t.Helper()
		check(t, err)
		return fmt.Sprintln(value)
	}
	switch c.Type(ctx, key).Val() {
	case "list":
		return text(c.LRange(ctx, key, 0, -1).Result())
	case "set":
		return text(c.SMembersMap(ctx, key).Result())
	case "zset":
		return text(c.ZRangeWithScores(ctx, key, 0, -1).Result())
	case "hash":
		fields, err := c.HGetAll(ctx, key).Result()
		if strings.HasPrefix(key, "timed") {
			return text(fields, err) + text(c.HPExpireTime(ctx, key, slices.Sorted(maps.Keys(fields))...).Result())
		}
		return text(fields, err)
	case "stream":
		s, err := c.XInfoStreamFull(ctx, key, 1<<20).Result()
		check(t, err)
		all := fmt.Sprintln(s.Entries, s.LastGeneratedID, s.MaxDeletedEntryID, s.EntriesAdded)
		for _, g := range s.Groups {
			all += fmt.Sprintln(g.Name, g.LastDeliveredID, g.EntriesRead, g.Pending, len(g.Consumers))
		}
		return all
	}
	return text(c.Get(ctx, key).Result())
}

func requireEqual(t *testing.T, what string, want, got map[string]string) {
	t.Helper()
	for key, value := range want {
		if got[key] != value {
			t.Fatalf("%s: %q is\n%.400q\nwant\n%.400q", what, key, got[key], value)
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s: %d keys, want %d", what, len(got), len(want))
	}
}

func TestBackupIsRestoredWhole(t *testing.T) {
	lab := harness.ForTest(t, binary)
	first, second := lab.MustStartNode(t, "first").Server, lab.MustStartNode(t, "second").Server
	const fixture = "../../../fsm/rdb/testdata/redis-8.0.rdb"
	whole, err := os.ReadFile(fixture)
	check(t, err)
	file := filepath.Join(lab.Dir(), "backup.rdb")
	check(t, os.WriteFile(file, whole[:len(whole)-3], 0o600))
	mayfly(t, 1, "cut short", "import", "--addr", first.Addr, file)
	mayfly(t, 0, "version 12: 12 keys", "import", "--dry-run", fixture)
	mayfly(t, 0, "version 9: 0 keys", "backup", "--addr", first.Addr, file)

	mayfly(t, 0, "1 function library", "import", "--addr", first.Addr, fixture)
	c := first.Client()
	check(t, c.Do(ctx, "expire.feed", "add", "gone", "match", "s*", "values", "maxlen", 7).Err())
	check(t, c.Do(ctx, "feed", "add", "changes", "match", "s*", "events", "restore,set", "maxlen", 9).Err())
	check(t, c.Do(ctx, "expire.custom", "words", 1000, "channel", "bell").Err())
	mayfly(t, 1, "cannot hold the field TTLs", "backup", "--addr", first.Addr, "--rdb-version", "11", file)
	mayfly(t, 0, "version 12: 14 keys", "backup", "--addr", first.Addr, file)
	mayfly(t, 0, "1 expiry feed, 1 change feed", "import", "--addr", second.Addr, file)
	requireEqual(t, "restored", contents(t, lab, first), contents(t, lab, second))
	for _, question := range [][]any{{"expire.feed", "list"}, {"feed", "list"}, {"fcall", "f", 0}} {
		want, err := c.Do(ctx, question...).Result()
		if got := second.Client().Do(ctx, question...).Val(); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%v gives %v, want %v (%v)", question, got, want, err)
		}
	}
	mayfly(t, 0, "14 keys", "backup", "--addr", second.Addr, file)
	if again, err := os.ReadFile(file); err != nil || !strings.Contains(string(again), "bell") {
		t.Errorf("the request of EXPIRE.CUSTOM is lost (%v)", err)
	}
}
