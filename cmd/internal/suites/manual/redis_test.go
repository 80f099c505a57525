//go:build integration

package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// TestCommandsAgainstRedis checks which commands the page marks as not in Redis 8.0,
// and that it names each one that only Redis has.
func TestCommandsAgainstRedis(t *testing.T) {
	harness.Require(t, "redis-server")
	redis, err := harness.ForTest(t, "").StartRedis("redis")
	must(t, err)
	names := func(addr string) (all []string) {
		for _, name := range connect(t, addr)("COMMAND", "LIST").Items {
			all = append(all, name.Text)
		}
		return all
	}
	ours, theirs := names(startNode(t).Addr()), names(redis.Addr)
	for _, name := range ours {
		marked := slices.Contains(own, name)
		// Redis 8.0 comes with these as modules, which Debian does not build.
		bundled := strings.HasPrefix(name, "json.") || strings.HasPrefix(name, "bf.")
		if !bundled && !strings.Contains(name, "|") && marked == slices.Contains(theirs, name) {
			t.Errorf("%s is in bold: %v; Redis has it: %v", name, marked, marked)
		}
	}

	absent, _, _ := strings.Cut(read(t, commandsPage), generatedStart)
	for _, name := range theirs {
		refusedWhole := strings.HasPrefix(name, "cluster|")
		if !refusedWhole && !slices.Contains(ours, name) && !strings.Contains(absent, code(spelled(name))) {
			t.Errorf("the page does not say that Mayfly lacks %s", spelled(name))
		}
	}
}
