//go:build integration

package e2e

import (
	"os"
	"strings"
	"testing"
)

// REDIS_CONF names the redis.conf of Debian's package. Flags move the node to
// the test's own ports and folder.
func TestDebiansRedisConfStartsANode(t *testing.T) {
	path := os.Getenv("REDIS_CONF")
	if path == "" && os.Getenv("CI") == "true" {
		t.Fatal("REDIS_CONF is not set")
	} else if path == "" {
		t.Skip("REDIS_CONF is not set")
	}
	n, err := newLab(t).StartNode("n1", "--config", path, "--logfile", "")
	must(t, err)
	settings, err := n.Client().ConfigGet(t.Context(), "*").Result()
	must(t, err)
	if settings["appendfsync"] != "always" ||
		!strings.HasPrefix(settings["client-output-buffer-limit"], "normal 0 0 0") {
		t.Errorf("settings: %v", settings)
	}
	if log := n.Output(); strings.Count(log, "level=WARN") != 1 || strings.Count(log, " appendonly ") != 1 {
		t.Errorf("want one warning that lists appendonly once:\n%s", log)
	}
}
