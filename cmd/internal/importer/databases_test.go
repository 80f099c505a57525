package importer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestAFileNeedsItsDatabases(t *testing.T) {
	const file = "REDIS0012" + "\x00\x01a\x011" + "\xfe\x1f" + "\x00\x01b\x012" + "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	lab := harness.ForTest(t, binary)
	path := filepath.Join(lab.Dir(), "dump.rdb")
	check(t, os.WriteFile(path, []byte(file), 0o600))

	usual := lab.MustStartNode(t, "usual").Server
	mayfly(t, 1, "--databases 32; nothing was written", "import", "--addr", usual.Addr, path)

	wide, err := lab.StartNode("wide", "--databases", "32")
	check(t, err)
	mayfly(t, 0, "2 keys", "import", "--addr", wide.Addr, path)
	const read = "redis.call('select', 31) return redis.call('get', 'b')"
	if got, err := wide.Client().Eval(ctx, read, nil).Text(); got != "2" {
		t.Errorf("database 31 holds %q, %v", got, err)
	}
}
