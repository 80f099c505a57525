package importer_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestUnreadableKeysAreNamedAndCanBeSkipped(t *testing.T) {
	const binaryJSON = "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04"
	var file bytes.Buffer
	file.WriteString("REDIS0012" + "\x00\x01a\x011")
	file.WriteString("\x07\x03doc" + binaryJSON + "\x05\x02{}\x00")
	file.WriteString("\x14\x03set\x04junk")
	// A sorted set of 16,000 members, whose last score is not a number: some pieces come before the fault.
	file.WriteString("\x05\x04zset\x7e\x80")
	for i := range 15_999 {
		fmt.Fprintf(&file, "\x05%05d\x00\x00\x00\x00\x00\x00\x00\x00", i)
	}
	file.WriteString("\x01x\xff\xff\xff\xff\xff\xff\xff\xff")
	file.WriteString("\x00\x01b\x012" + "\xff\x00\x00\x00\x00\x00\x00\x00\x00")

	lab := harness.ForTest(t, binary)
	path, node := filepath.Join(lab.Dir(), "dump.rdb"), lab.MustStartNode(t, "node").Server
	check(t, os.WriteFile(path, file.Bytes(), 0o600))
	client := node.Client()
	check(t, client.Set(ctx, "zset", "kept", 0).Err())

	mayfly(t, 1, `key "doc" in database 0`, "import", "--addr", node.Addr, path)
	mayfly(t, 1, "--skip-unreadable", "import", "--dry-run", path)
	const summary = "2 keys (2 string), 3 unreadable keys skipped"
	mayfly(t, 0, summary, "import", "--dry-run", "--skip-unreadable", path)
	mayfly(t, 0, summary, "import", "--addr", node.Addr, "--skip-unreadable", path)
	if got := fmt.Sprint(client.MGet(ctx, "a", "b", "zset").Val(), client.DBSize(ctx).Val()); got != "[1 2 kept] 3" {
		t.Errorf("the node holds %s", got)
	}
}
