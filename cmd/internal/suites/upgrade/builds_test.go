//go:build integration

package upgrade

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	// The test cache must see the sources of the binaries that these tests build.
	_ "github.com/mayfly/mayfly/cmd/internal/cli"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// root is the repository, seen from this package.
const root = "../../../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a program in a folder and returns what it printed.
func output(dir string, stdin []byte, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

// previousSource returns a folder, outside the repository, that holds the source of
// the commit named in .ci/previous-release.
func previousSource(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, ".ci", "previous-release"))
	must(t, err)
	commit := strings.TrimSpace(string(text))
	cache := os.Getenv("CI_CACHE")
	if cache == "" {
		cache, err = os.UserCacheDir()
		must(t, err)
		cache = filepath.Join(cache, "mayfly-ci")
	}
	dir := filepath.Join(cache, "release-"+commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	archive, err := output(root, nil, "git", "archive", "--format=zip", commit)
	if err != nil {
		harness.Unavailable(t, fmt.Errorf("the previous release is not in this clone's history: %w", err))
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	must(t, os.MkdirAll(cache, 0o755))
	// Renamed into place, so that an interrupted run leaves no half of a tree there.
	partial, err := os.MkdirTemp(cache, "partial-")
	must(t, err)
	defer func() { _ = os.RemoveAll(partial) }()
	must(t, os.CopyFS(partial, files))
	if err := os.Rename(partial, dir); !os.IsExist(err) {
		must(t, err)
	}
	return dir
}

// builds are two binaries of one program.
type builds struct{ previous, current string }

// build compiles a program, named by its package or its file, in the module of the
// previous release and in today's.
func build(t *testing.T, name, program string) builds {
	t.Helper()
	source := previousSource(t)
	b := builds{previous: filepath.Join(source, "bin", name), current: filepath.Join(t.TempDir(), name)}
	_, err := output(source, nil, "go", "build", "-buildvcs=false", "-o", b.previous, program)
	must(t, err)
	_, err = output(root, nil, "go", "build", "-buildvcs=false", "-o", b.current, program)
	must(t, err)
	return b
}
