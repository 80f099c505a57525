//go:build integration

package deploy

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// One target stands for the four, each of which compiles the whole program.
func TestReleaseArchiveRuns(t *testing.T) {
	out := t.TempDir()
	archive := run(t, []string{"TARGETS=" + runtime.GOOS + "/" + runtime.GOARCH}, "./release.sh", "9.8.7", out)
	run(t, nil, "tar", "-C", out, "-xzf", archive)
	version := run(t, nil, filepath.Join(strings.TrimSuffix(archive, ".tar.gz"), "mayfly"), "version")
	if !strings.Contains(version, "9.8.7") {
		t.Errorf("the binary says %q", version)
	}
}
