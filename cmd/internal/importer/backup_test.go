package importer_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	return harness.ForTest(t, binary)
}

// readPrivate returns a file that only its owner may read.
func readPrivate(t *testing.T, path string) []byte {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil || info.Mode() != 0o600 {
		t.Fatalf("%s is %+v (%v), want the mode 0600", path, info, err)
	}
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func TestBackupUnderLoadReplacesUnderLoad(t *testing.T) {
	lab := newLab(t)
	c, err := lab.StartCluster(3)
	check(t, err)
	load, file := placeOrders(t, c.Nodes[0].Server), filepath.Join(lab.Dir(), "dump.rdb.gz")
	least := load.placed.Load()
	mayfly(t, 0, "1 expiry feed", "backup", "--addr", c.Nodes[1].Addr, file)
	most := load.placed.Load() + 1
	if !bytes.HasPrefix(readPrivate(t, file), []byte("\x1f\x8b")) {
		t.Error("the file is not compressed")
	}
	load.await(t, 20)
	load.stop()

	// All this has come since the backup, and must go.
	client, options := c.Nodes[2].Client(), c.Nodes[2].Options()
	options.DB = 3
	elsewhere := lab.Client(options)
	check(t, errors.Join(
		elsewhere.Do(ctx, "feed", "add", "changes", "events", "all").Err(), elsewhere.Set(ctx, "k", "v", 0).Err(),
		client.Do(ctx, "expire.feed", "add", "others").Err(), elsewhere.Incr(ctx, "visits").Err(),
		client.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('f', function() return 1 end)").Err()))
	restore := lab.Mayfly("restore", "import", "--replace", "--addr", c.Nodes[1].Addr, file)
	check(t, restore.Start())
	// A write is wiped, refused, or made after the end. So the counter starts again exactly once.
	visits, restarts := int64(1), 0
	for ended := false; !ended; {
		ended = !restore.Running()
		switch n, err := elsewhere.Incr(ctx, "visits").Result(); {
		case err != nil && !ended && strings.HasPrefix(err.Error(), "READONLY"):
		case n == 1:
			visits = 1
			restarts++
		case n == visits+1:
			visits++
		default:
			t.Fatalf("after %d visits: %d, %v", visits, n, err)
		}
	}
	check(t, restore.Wait())
	requireOrders(t, c.Nodes[2].Server, least, most)
	got := fmt.Sprint(restarts, elsewhere.Keys(ctx, "*").Val(), elsewhere.Do(ctx, "feed", "list").Val(),
		len(client.Do(ctx, "expire.feed", "list").Val().([]any)), client.Do(ctx, "function", "list").Val())
	if got != "1 [visits] [] 1 []" {
		t.Errorf("restarts, keys, change feeds, expiry feeds and libraries are %s", got)
	}
	check(t, c.WaitConverged())
}

func TestBackupThroughPipes(t *testing.T) {
	lab := newLab(t)
	source, copied := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "copy").Server
	load := placeOrders(t, source)
	shell := func(succeeds bool, want, line string) {
		t.Helper()
		cmd := exec.Command("sh", "-c", "umask 022; "+line, binary, source.Addr, copied.Addr)
		cmd.Dir = lab.Dir()
		if out, err := cmd.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(out), want) {
			t.Fatalf("%s: %v\n%s\nwant %q", line, err, out, want)
		}
	}
	least := load.placed.Load()
	shell(true, "imported", `$0 backup --addr $1 --gzip - | $0 import --addr $2 -`)
	requireOrders(t, copied, least, load.placed.Load()+1)

	shell(true, "is sound", `$0 backup --addr $1 --gzip - >out && $0 import --dry-run - <out && test ! -e ./-`)
	whole := readPrivate(t, filepath.Join(lab.Dir(), "out"))
	for _, lost := range []int{2, len(whole) / 2, len(whole) - 4} {
		check(t, os.WriteFile(filepath.Join(lab.Dir(), "cut"), whole[:len(whole)-lost], 0o600))
		shell(false, "cut short", `cat cut | $0 import --replace --addr $2 -`)
	}
	shell(false, "nothing was written", `true | $0 import --replace --addr $2 -`)
	requireOrders(t, copied, least, load.stop())
}

func TestBackupOfAStoppedNode(t *testing.T) {
	lab := newLab(t)
	source, restored := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "restored").Server
	load, c, file := placeOrders(t, source), source.Client(), filepath.Join(lab.Dir(), "dump.rdb")
	check(t, c.Save(ctx).Err())
	// The script stores a reply that depends on which commands a node has.
	const script = `redis.call('select', 3); redis.call('set', 'reply', redis.pcall('save').err); return 1`
	check(t, errors.Join(c.Eval(ctx, script, nil).Err(), c.Do(ctx, "acl", "setuser", "app", "on").Err()))
	mayfly(t, 1, "locked by another running node", "backup", "--from-dir", source.Dir, file)
	mayfly(t, 1, "no such file", "backup", "--from-dir", source.Dir+"-absent", file)
	load.await(t, 50)
	stored := func(s *harness.Server) any {
		return s.Client().EvalRO(ctx, `redis.call('select', 3); return redis.call('get', 'reply')`, nil).Val()
	}
	want, count := stored(source), load.stop()
	source.Kill()

	mayfly(t, 0, "1 expiry feed, 2 users", "backup", "--from-dir", source.Dir, file)
	readPrivate(t, file)
	mayfly(t, 0, "2 users", "import", "--users", "--addr", restored.Addr, file)
	requireOrders(t, restored, count, count)
	if got := stored(restored); got != want || want == nil {
		t.Errorf("the script stored %q, want %q", got, want)
	}

	// The folder is as it was. With its log damaged, it gives a backup only to one who asks for that.
	mayfly(t, 0, "the log ends at term", "backup", "--from-dir", source.Dir, file)
	segments, err := filepath.Glob(filepath.Join(source.Dir, "log", "*"))
	check(t, err)
	for _, path := range segments {
		content, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, bytes.Replace(content, []byte("redis.pcall"), []byte("redis.xcall"), 1), 0o600))
	}
	mayfly(t, 1, "--accept-damage", "backup", "--from-dir", source.Dir, file)
	mayfly(t, 0, "warning: the log cannot be read", "backup", "--from-dir", source.Dir, "--accept-damage", file)
}

func TestScheduledBackups(t *testing.T) {
	lab := newLab(t)
	dir := filepath.Join(lab.Dir(), "backups")
	check(t, os.WriteFile(dir, nil, 0o600)) // so that no folder can be made
	n, err := lab.StartNode("n1", "--backup-dir", dir, "--backup-every", "1s", "--backup-keep", "2", "--backup-gzip")
	check(t, err)
	load := placeOrders(t, n.Server)
	awaitMetric(t, n, "backup_failures_total", over(0))
	awaitMetric(t, n, "backup_size_bytes", is(0))
	check(t, os.Remove(dir))

	// Of these three, the last has begun after the load was counted.
	least := load.placed.Load()
	check(t, harness.Poll(func() error {
		if saved := strings.Count(n.Output(), "backup saved"); saved < 3 {
			return fmt.Errorf("%d backups", saved)
		}
		return nil
	}))
	most := load.stop()
	check(t, n.Terminate())
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil || len(files) != 2 {
		t.Fatalf("the folder has %q (%v)", files, err)
	}
	restored := lab.MustStartNode(t, "restored").Server
	mayfly(t, 0, "1 user", "import", "--users", "--addr", restored.Addr, files[1])
	requireOrders(t, restored, least, most)

	// After a restart the node knows its last backup, and does not take another before it is due.
	n.Args = append(n.Args, "--backup-every", "1h")
	check(t, errors.Join(n.Start(), n.WaitReady()))
	awaitMetric(t, n, "backup_size_bytes", is(float64(len(readPrivate(t, files[1])))))
	awaitMetric(t, n, "backup_age_seconds", func(age float64) bool { return age > 0 && age < 600 })
	awaitMetric(t, n, "backup_interval_seconds", is(3600))
	if again, _ := filepath.Glob(filepath.Join(dir, "*")); fmt.Sprint(again) != fmt.Sprint(files) {
		t.Errorf("the folder has %q, and had %q", again, files)
	}
	mayfly(t, 2, "at least 1s", "serve", "--backup-every", "60")
}

func TestADumpInANewFolderGetsAPointerToImport(t *testing.T) {
	n, err := newLab(t).Node("n1")
	check(t, err)
	dump := filepath.Join(n.Dir, "dump.rdb")
	check(t, errors.Join(os.Mkdir(n.Dir, 0o700), os.WriteFile(dump, []byte("REDIS0009"), 0o600), n.Start()))
	check(t, errors.Join(n.WaitOutput("use 'mayfly import'"), n.WaitOutput(dump)))
}

func TestDiskUseAndFeedLagAreMeasured(t *testing.T) {
	n, err := newLab(t).StartNode("n1")
	check(t, err)
	for _, name := range []string{"disk_used_bytes", "disk_free_bytes", "disk_size_bytes"} {
		awaitMetric(t, n, name, over(0))
	}
	c := n.Client()
	check(t, errors.Join(c.Do(ctx, "feed", "add", "changes", "events", "set").Err(),
		c.XGroupCreate(ctx, "changes", "g", "0").Err(), c.MSet(ctx, "a", 1, "b", 2, "c", 3).Err()))
	awaitMetric(t, n, "feed_lag_records", is(3))
	awaitMetric(t, n, "feed_lag_seconds", over(0))
}
