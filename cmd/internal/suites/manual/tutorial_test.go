//go:build integration

package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var (
	// tutorialBlock matches what a reader types. The first block, which installs, is marked sh and left out.
	tutorialBlock = regexp.MustCompile("(?s)```(bash|console)\n(.*?)```")
	// tutorialPort matches a port: its kind, and the node's number or the argument that holds it.
	tutorialPort = regexp.MustCompile(`\b7([012])0([123]\b|\$1)`)
	// varying matches IDs, times, the term, and the columns of "mayfly status" from VERSION on.
	varying = regexp.MustCompile(`\b[a-z2-7]{16}\b|\b\d{13}\b|term \d+|\S+ +\d+ +[+-]\d+ms +\w+`)
)

// shell is one bash, as the reader has one terminal. Its background jobs end with it.
type shell struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

func startShell(t *testing.T, binaries string) shell {
	bash := exec.Command(harness.Require(t, "bash"))
	bash.Dir = t.TempDir()
	// The long timeout allows for an overloaded machine.
	bash.Env = []string{"PATH=" + binaries + ":" + os.Getenv("PATH"), "MAYFLY_REQUEST_TIMEOUT=60000"}
	in, err := bash.StdinPipe()
	must(t, err)
	out, err := bash.StdoutPipe()
	must(t, err)
	must(t, bash.Start())
	t.Cleanup(func() {
		_ = in.Close()
		_ = bash.Wait() // its status is that of the last command, which has been judged
	})
	s := shell{t, in, bufio.NewReader(out)}
	s.run(`trap 'kill -9 $(jobs -p); wait' EXIT`)
	s.run(`redis-cli() { command redis-cli --no-raw "$@" 2>&1; }`) // as it prints on a terminal
	return s
}

// run returns what the command writes to standard output.
func (s shell) run(command string) string {
	_, err := io.WriteString(s.in, command+"\nprintf '\\0'\n")
	must(s.t, err)
	output, err := s.out.ReadString(0)
	must(s.t, err)
	return strings.TrimSuffix(output, "\x00")
}

// check runs a command, and compares all of its output that does not vary.
func (s shell) check(command, want string) error {
	steady := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "?")), " ")
	}
	if got := s.run(command); steady(got) != steady(want) {
		return fmt.Errorf("$ %s\n%s\nthe tutorial shows:\n%s", command, got, want)
	}
	return nil
}

// withPorts moves the page's nine ports to those from first on.
func withPorts(page string, first int) string {
	return tutorialPort.ReplaceAllStringFunc(page, func(port string) string {
		parts := tutorialPort.FindStringSubmatch(port)
		beforeNodeOne := first + 3*int(parts[1][0]-'0') - 1
		if parts[2] == "$1" {
			return fmt.Sprintf("$((%d+$1))", beforeNodeOne)
		}
		return strconv.Itoa(beforeNodeOne + int(parts[2][0]-'0'))
	})
}

func TestTutorial(t *testing.T) {
	harness.Require(t, "redis-cli")
	binaries := t.TempDir()
	_, err := harness.Build(binaries)
	must(t, err)
	first, err := harness.ForTest(t, "").Ports(9)
	must(t, err)
	s := startShell(t, binaries)

	blocks := tutorialBlock.FindAllStringSubmatch(withPorts(read(t, "docs/tutorial.md"), first), -1)
	if blocks == nil {
		t.Fatal("the tutorial has no commands")
	}
	for _, block := range blocks {
		if block[1] == "bash" {
			must(t, s.check(block[2], ""))
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			if strings.HasPrefix(command, "mayfly ") {
				// These are safe to repeat, as a reader would while a node starts.
				must(t, harness.Poll(func() error { return s.check(command+" 2>&1", want) }))
			} else {
				must(t, s.check(command, want))
			}
		}
	}
}
