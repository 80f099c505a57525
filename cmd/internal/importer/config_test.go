package importer_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/acl"
)

func describeConfig(t *testing.T, s *harness.Server) string {
	t.Helper()
	c := s.Client()
	users, err := c.ACLList(ctx).Result()
	check(t, err)
	return fmt.Sprint(users, c.ConfigGet(ctx, "maxmemory*").Val())
}

func TestUsersAndSettingsAreRestoredOnRequest(t *testing.T) {
	lab := newLab(t)
	source, restored := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "restored").Server
	c, file := source.Client(), filepath.Join(lab.Dir(), "dump.rdb")
	check(t, errors.Join(
		c.Do(ctx, "acl", "setuser", "app", "on", ">app-secret", "~app:*", "+@read", "(%W~log:* +rpush)").Err(),
		c.Do(ctx, "acl", "setuser", "007", "on", ">saver-secret", "+sync", "+ping").Err(),
		c.Do(ctx, "config", "set", "maxmemory", "64mb", "maxmemory-policy", "volatile-ttl",
			"requirepass", "root-secret").Err()))
	source.Password = "root-secret"
	load := placeOrders(t, source)
	least := load.placed.Load()
	mayfly(t, 0, "3 users, 2 settings", "backup", "--addr", source.Addr, "--password", source.Password, file)
	most, hash := load.stop(), []byte(acl.Hash("app-secret"))
	if content := readPrivate(t, file); bytes.Contains(content, []byte("secret")) || !bytes.Contains(content, hash) {
		t.Error("the file has a password, or lacks its hash")
	}

	check(t, errors.Join(restored.Client().Do(ctx, "acl", "setuser", "app", "on", ">newer", "+@all").Err(),
		restored.Client().Do(ctx, "acl", "setuser", "intern", "on", "nopass").Err()))
	before := describeConfig(t, restored)
	mayfly(t, 0, "3 users: --users restores them", "import", "--addr", restored.Addr, file)
	if got := describeConfig(t, restored); got != before {
		t.Errorf("unasked, it changed %s to %s", before, got)
	}
	mayfly(t, 0, "3 users, 2 settings",
		"import", "--addr", restored.Addr, "--replace", "--users", "--settings", file)
	restored.Password = source.Password
	if got, want := describeConfig(t, restored), describeConfig(t, source); got != want {
		t.Errorf("it restored\n%s\nwant\n%s", got, want)
	}
	requireOrders(t, restored, least, most)

	// One who may not list the users gets the data without them, as does one who asks for that.
	for want, flags := range map[string][]string{
		"warning: the backup leaves out the users": {"--user", "007", "--password", "saver-secret"},
		"1 expiry feed, 2 settings":                {"--no-users", "--password", source.Password},
	} {
		mayfly(t, 0, want, append([]string{"backup", "--addr", source.Addr, file}, flags...)...)
		if bytes.Contains(readPrivate(t, file), hash) {
			t.Errorf("with %s the file has a hash", flags)
		}
	}
	mayfly(t, 1, "holds no users; nothing was written",
		"import", "--addr", restored.Addr, "--password", restored.Password, "--users", file)
}

func TestAPasswordFromAFlagStaysWithItsCluster(t *testing.T) {
	lab := newLab(t)
	var servers []*harness.Server
	for _, name := range []string{"source", "restored"} {
		n, err := lab.StartNode(name, "--requirepass", name)
		check(t, err)
		n.Password = name
		servers = append(servers, n.Server)
	}
	file, before := filepath.Join(lab.Dir(), "dump.rdb"), describeConfig(t, servers[1])
	mayfly(t, 0, "1 user", "backup", "--addr", servers[0].Addr, "--password", "source", file)
	mayfly(t, 0, "1 user", "import", "--addr", servers[1].Addr, "--password", "restored", "--users", file)
	if got := describeConfig(t, servers[1]); got != before {
		t.Errorf("it changed %s to %s", before, got)
	}
}
