//go:build integration

package charttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// relayVariable makes the test binary pass its arguments to the test at that address, in place of running tests.
const relayVariable = "CHARTTEST_RELAY"

// printed is a command's output.
type printed struct{ Stdout, Stderr []byte }

// relay is helm and kubectl, as a shell sees them.
func relay(addr string, args []string) (status int) {
	conn, err := net.Dial("unix", addr)
	if err == nil {
		err = json.NewEncoder(conn).Encode(args)
	}
	var result printed
	if err == nil {
		err = json.NewDecoder(conn).Decode(&result)
	}
	if err == nil {
		_, err = os.Stdout.Write(result.Stdout)
	}
	_, _ = os.Stderr.Write(result.Stderr)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// A shell runs commands with bash, in a folder of its own. Exported variables carry over. Calls of helm and kubectl
// come back to the test's goroutine, where one that fails ends the test.
type shell struct {
	t     *testing.T
	dir   string
	calls chan net.Conn
	tool  func(args []string) printed
}

func newShell(t *testing.T, dir string, tool func([]string) printed) *shell {
	s := &shell{t: t, dir: dir, calls: make(chan net.Conn), tool: tool}
	self, err := os.Executable()
	must(t, err)
	socket := filepath.Join(dir, "relay")
	start := fmt.Sprintf("helm() { %[1]s helm \"$@\"; }\nkubectl() { %[1]s kubectl \"$@\"; }\n",
		fmt.Sprintf("%s=%q %q", relayVariable, socket, self))
	must(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "tools"), []byte(start), 0o600),
		os.WriteFile(filepath.Join(dir, "exported"), nil, 0o600)))
	listener, err := net.Listen("unix", socket)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			select {
			case s.calls <- conn:
			case <-t.Context().Done():
				_ = conn.Close()
			}
		}
	}()
	return s
}

func (s *shell) run(command string) (text string) {
	script := ". ./tools; . ./exported\n" + command + "\nwait; export -p >exported"
	bash := exec.CommandContext(s.t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	bash.Dir = s.dir
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = output(bash)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			must(s.t, err)
			return text
		case conn := <-s.calls:
			s.answer(conn)
		}
	}
}

func (s *shell) answer(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var args []string
	must(s.t, json.NewDecoder(conn).Decode(&args))
	must(s.t, json.NewEncoder(conn).Encode(s.tool(args)))
}
