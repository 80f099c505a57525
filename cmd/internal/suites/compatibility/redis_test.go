//go:build integration

package compatibility

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// TestListAgainstRedis checks which commands the page marks as Mayfly's own, and
// that it names each one that only Redis has.
func TestListAgainstRedis(t *testing.T) {
	harness.Require(t, "redis-server")
	redis, err := harness.ForTest(t, "").StartRedis("redis")
	must(t, err)
	names := func(s *fsmtest.Session) (all []string) {
		for _, name := range do(t, s, "COMMAND", "LIST").Items {
			all = append(all, name.Text)
		}
		return all
	}
	addr, _ := start(t, "lister", t.TempDir())
	s := connect(t, addr)
	ours, theirs := names(s), names(connect(t, redis.Addr))
	for _, name := range ours {
		marked := slices.Contains(own, name)
		if !strings.Contains(name, "|") && marked == slices.Contains(theirs, name) {
			t.Errorf("%s is marked as Mayfly's own: %v; Redis has it: %v", name, marked, marked)
		}
	}

	text, err := os.ReadFile(page)
	must(t, err)
	_, rest, _ := strings.Cut(string(text), listEnd)
	absent, _, _ := strings.Cut(rest, "\n## ")
	for _, name := range theirs {
		// CLUSTER is refused whole.
		shown := "`" + strings.ToUpper(strings.ReplaceAll(name, "|", " ")) + "`"
		if !strings.HasPrefix(name, "cluster|") &&
			!slices.Contains(ours, name) && !strings.Contains(absent, shown) {
			t.Errorf("the page does not say that Mayfly lacks %s", shown)
		}
	}
}
