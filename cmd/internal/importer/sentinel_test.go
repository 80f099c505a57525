//go:build integration

package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func startSentinel(t *testing.T, lab *harness.Lab, master *harness.Server) string {
	port, err := lab.Ports(1)
	check(t, err)
	file := filepath.Join(lab.Dir(), "sentinel.conf")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\nport %d\ndir %q\nrequirepass watchword\n"+
		"sentinel monitor main 127.0.0.1 %s 1\nsentinel down-after-milliseconds main 1500\n"+
		"sentinel failover-timeout main 3000\n", port, lab.Dir(), master.Port()), 0o600))
	check(t, lab.Command("sentinel", "redis-server", file, "--sentinel").Start())
	addr := harness.Loopback(port)
	c := lab.Client(&redis.Options{Addr: addr, Password: "watchword"})
	check(t, harness.Poll(func() error {
		if replicas, err := c.Do(ctx, "sentinel", "replicas", "main").Slice(); !strings.Contains(fmt.Sprint(replicas),
			"master-link-status:ok") {
			return fmt.Errorf("Sentinel knows the replicas %v (%v)", replicas, err)
		}
		return nil
	}))
	return addr
}

// The master is frozen, so nothing but Sentinel tells the import that its link leads nowhere.
func TestLiveImportFollowsSentinel(t *testing.T) {
	harness.Require(t, "redis-server")
	lab := harness.ForTest(t, binary)
	flags := []string{"--maxmemory-policy", "volatile-lru", "--user", "app", "on", ">secret", "~*", "+get"}
	master, err := lab.StartRedis("master", flags...)
	check(t, err)
	seed(t, master, true)
	replica, err := lab.StartRedis("replica", append(flags, "--replicaof", "127.0.0.1", master.Port())...)
	check(t, err)
	check(t, replica.WaitInfo("master_link_status", "up"))
	sentinel, node := startSentinel(t, lab, master), lab.MustStartNode(t, "node").Server
	down, err := lab.Ports(1)
	check(t, err)
	from := []string{"import", "--addr", node.Addr, "--from-sentinel-password", "watchword", "--from"}
	mayfly(t, 1, `no Sentinel names the master "other"`, append(from, "redis+sentinel://"+sentinel+"/other")...)
	mover := lab.Mayfly("import",
		append(from, "redis+sentinel://"+harness.Loopback(down)+","+sentinel+"/main", "--verify")...)
	check(t, mover.Start())

	total, cluster := 0, node.Client()
	count := func(on *harness.Server) {
		t.Helper()
		c := on.Client()
		for range 200 {
			check(t, c.Incr(ctx, "count").Err())
			check(t, c.Set(ctx, fmt.Sprint("session", total), total, time.Hour).Err())
			check(t, c.PFAdd(ctx, "visitors", total).Err())
			total++
		}
		check(t, c.PFCount(ctx, "visitors").Err())
		for _, reader := range []*redis.Client{cluster, replica.Client()} {
			check(t, harness.Poll(func() error {
				if n, err := reader.Get(ctx, "count").Int(); n != total {
					return fmt.Errorf("the count is %d, not %d (%v)", n, total, err)
				}
				return nil
			}))
		}
	}
	count(master)
	check(t, master.Freeze())
	check(t, replica.WaitInfo("role", "master"))
	count(replica)
	check(t, mover.Signal(syscall.SIGINT))
	check(t, mover.Wait())

	// Only Redis caches a HyperLogLog's count in its bytes.
	want, got := replica.Client().PFCount(ctx, "visitors").Val(), cluster.PFCount(ctx, "visitors").Val()
	if got != want {
		t.Errorf("the cluster counts %d visitors, want %d", got, want)
	}
	check(t, replica.Client().Del(ctx, "visitors").Err())
	check(t, cluster.Del(ctx, "visitors").Err())
	requireEqual(t, "after the cut-over", contents(t, lab, replica), contents(t, lab, node))
	for _, want := range []string{
		"Sentinel has moved the source from " + master.Addr + " to " + replica.Addr, "resuming at offset",
		`left behind: user "app"`, `left behind: setting maxmemory-policy "volatile-lru", which is "noeviction"`,
		"cut over from main", "\nverified ",
	} {
		if !strings.Contains(mover.Output(), want) {
			t.Errorf("the import has not printed %q", want)
		}
	}
	if out := mover.Output(); strings.Contains(out, `user "default"`) {
		t.Errorf("the default user, who is the same, is named in:\n%s", out)
	}
}
