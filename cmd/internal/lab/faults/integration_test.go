//go:build integration

package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestRealNodes(t *testing.T) {
	binary, err := harness.BuildWithFaults(t.TempDir())
	must(t, err)
	run := func(args ...string) (status int, output string) {
		var out strings.Builder
		return Main(append(args, "--mayfly", binary), &out, &out), out.String()
	}

	t.Run("keep their promises", func(t *testing.T) {
		status, output := run("--seeds", "8")
		t.Log(output)
		if status != 0 || strings.Count(output, " ok: ") != 8 {
			t.Fail()
		}
	})

	for name, proof := range map[string]struct{ args, finding, evidence string }{
		"are caught reading locally": {"--reads local --faults partition", "violation: not linearizable",
			"porcupine.html"},
		"are caught without deduplication": {"--no-dedup --faults reset", "violation: doubled", "history.jsonl"},
	} {
		t.Run(name, func(t *testing.T) {
			keep := t.TempDir()
			status, output := run(append(strings.Fields(proof.args), "--seeds", "3", "--keep", keep)...)
			if status != 1 || !strings.Contains(output, proof.finding) || !strings.Contains(output, "seed 1 FAILED") {
				t.Fatalf("status %d, want a failure with %q:\n%s", status, proof.finding, output)
			}
			for _, file := range []string{proof.evidence, "n1.log", "faults.log"} {
				kept, err := filepath.Glob(filepath.Join(keep, "mayfly-seed-*", file))
				if err != nil || len(kept) == 0 {
					t.Fatalf("%s was not kept: %v", file, err)
				}
				if content, err := os.ReadFile(kept[0]); len(content) == 0 {
					t.Errorf("%s is empty: %v", file, err)
				}
			}
		})
	}
}
