// Package harness runs real Mayfly and Redis processes on loopback, for the
// process tests and the benchmark.
package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	mainPackage   = "github.com/mayfly/mayfly/cmd/mayfly"
	reportedLines = 40
)

// Build compiles the mayfly binary into dir and returns its path. The working
// directory must be inside the repository. Flags go to "go build".
func Build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "mayfly")
	args := append([]string{"build", "-o", path}, flags...)
	if out, err := exec.Command("go", append(args, mainPackage)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build mayfly: %w\n%s", err, out)
	}
	return path, nil
}

// BuildAndRun is the TestMain of a package whose tests run mayfly. It builds the
// binary into a temporary folder, sets path to it and runs the tests.
func BuildAndRun(m *testing.M, path *string) {
	dir, err := os.MkdirTemp("", "mayfly-build-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	*path, err = Build(dir)
	if err != nil {
		panic(err)
	}
	m.Run()
}

// A Lab owns everything that one experiment starts: processes, ports, clients
// and a temporary folder for data and logs. Close takes all of it away, so a
// caller that fails halfway has one thing to clean up. Labs share nothing and
// may run side by side, in one program or in several.
type Lab struct {
	binary string
	dir    string

	mu        sync.Mutex
	processes []*Process
	closers   []io.Closer
}

// New returns an empty lab whose nodes run the given mayfly binary.
func New(binary string) (*Lab, error) {
	dir, err := os.MkdirTemp("", "mayfly-lab-")
	if err != nil {
		return nil, err
	}
	return &Lab{binary: binary, dir: dir}, nil
}

// ForTest returns a lab that closes when the test ends, after printing the
// processes' logs if the test failed.
func ForTest(t testing.TB, binary string) *Lab {
	t.Helper()
	lab, err := New(binary)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + lab.Logs())
		}
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
	})
	return lab
}

// Require returns the path of an external tool. Without it the test is
// skipped, or fails when CI=true, so that CI cannot pass by testing nothing.
func Require(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		Unavailable(t, err)
	}
	return path
}

// Unavailable ends a test that lacks something outside the repository: it
// fails when CI=true and is skipped otherwise.
func Unavailable(t testing.TB, cause error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(cause)
	}
	t.Skip(cause)
}

// Dir returns the lab's temporary folder.
func (l *Lab) Dir() string { return l.dir }

// Logs returns the end of every process's output, for a failure report.
func (l *Lab) Logs() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all strings.Builder
	for _, p := range l.processes {
		lines := strings.SplitAfter(p.Output(), "\n")
		fmt.Fprintf(&all, "--- %s\n%s", p.Name, strings.Join(lines[max(0, len(lines)-reportedLines):], ""))
	}
	return all.String()
}

// Close kills the lab's processes, frees its ports and deletes its folder.
func (l *Lab) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.processes {
		p.Kill()
	}
	for _, c := range l.closers {
		// The caller may have closed a client already.
		_ = c.Close()
	}
	l.processes, l.closers = nil, nil
	return os.RemoveAll(l.dir)
}

func (l *Lab) own(c io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, c)
}
