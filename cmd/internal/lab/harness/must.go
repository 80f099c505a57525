package harness

import (
	"os/exec"
	"strings"
	"testing"
)

// Must ends a test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// MustStartNode is StartNode for a test.
func (l *Lab) MustStartNode(t testing.TB, name string, flags ...string) *Node {
	t.Helper()
	n, err := l.StartNode(name, flags...)
	Must(t, err)
	return n
}

// MustStartRedis is StartRedisProgram for a test, which requires the program.
func (l *Lab) MustStartRedis(t testing.TB, program, name string, flags ...string) *Server {
	t.Helper()
	Require(t, program)
	s, err := l.StartRedisProgram(program, name, flags...)
	Must(t, err)
	return s
}

// MustExit runs a program, and requires its exit status, and each of the texts in its output.
func MustExit(t testing.TB, program string, args []string, status int, want ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	out, _ := cmd.CombinedOutput() // a program that did not start has the status -1
	right := cmd.ProcessState.ExitCode() == status
	for _, text := range want {
		right = right && strings.Contains(string(out), text)
	}
	if !right {
		t.Fatalf("%s: %v\n%s\nwant status %d and %q", cmd, cmd.ProcessState, out, status, want)
	}
}
