//go:build integration

package bench

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// The figures of so small a run mean nothing; it shows that each is measured.
func TestEverySuiteFillsItsTable(t *testing.T) {
	harness.Require(t, "redis-server")
	harness.Require(t, "redis-benchmark")
	binary, err := harness.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, s := range suites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var stdout, stderr strings.Builder
			status := Main([]string{"--rounds", "1", "--scale", "0.01", "--mayfly", binary, name}, &stdout, &stderr)
			if status != 0 {
				t.Fatalf("status %d:\n%s", status, &stderr)
			}
			for _, r := range s.rows {
				if !strings.Contains(stdout.String(), "| "+r.work+" |") {
					t.Errorf("no row for %q in:\n%s", r.work, &stdout)
				}
			}
		})
	}
}
