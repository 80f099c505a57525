package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// failsWith runs a process that must fail with a single line that matches cause.
func failsWith(t *testing.T, p *harness.Process, cause string) {
	t.Helper()
	earlier := p.Output()
	must(t, p.Start())
	exit, ok := errors.AsType[*exec.ExitError](p.Wait())
	out := strings.TrimPrefix(p.Output(), earlier)
	if !ok || exit.ExitCode() < 1 || !regexp.MustCompile(`^mayfly: .*(`+cause+`).*\n$`).MatchString(out) {
		t.Errorf("%s ended with %v and printed %q; want a failure and one line with %q", p.Name, exit, out, cause)
	}
}

func TestBadStartGivesOneLine(t *testing.T) {
	lab := newLab(t)
	running, err := lab.StartNode("running")
	must(t, err)
	for name, c := range map[string]struct {
		flags []string
		cause string
	}{
		"client-port": {[]string{"--listen", running.Addr}, running.Addr + ".*in use"},
		"http-port":   {[]string{"--http-listen", running.HTTPAddr}, running.HTTPAddr + ".*in use"},
		"peer-port":   {[]string{"--peer-listen", running.PeerAddr}, running.PeerAddr + ".*in use"},
		"same-folder": {[]string{"--dir", running.Dir}, "locked|in use"},
		"file":        {[]string{"--dir", binary}, "not a directory"},
		"flag":        {[]string{"--fsnyc", "never"}, "--fsnyc"},
		"choice":      {[]string{"--fsync", "sometimes"}, "fsync.*sometimes"},
		"setting":     {[]string{"--hz", "fast"}, "hz"},
		"address":     {[]string{"--listen", "nowhere"}, "nowhere"},
	} {
		n, err := lab.Node(name, c.flags...)
		must(t, err)
		failsWith(t, n.Process, c.cause)
	}
	must(t, running.Client().Set(t.Context(), "still", "serving", 0).Err())
}

func TestRuinedDataFolderGivesOneLineAndIsLeftAlone(t *testing.T) {
	n, err := newLab(t).StartNode("n1")
	must(t, err)
	must(t, n.Client().Set(t.Context(), "k", "v", 0).Err())
	must(t, n.Terminate())
	files, err := n.Files()
	must(t, err)

	var largest string
	for path, size := range files {
		if size > files[largest] {
			largest = path
		}
	}
	original, err := os.ReadFile(largest)
	must(t, err)
	must(t, os.WriteFile(largest, bytes.Repeat([]byte{'?'}, len(original)), 0o600))
	failsWith(t, n.Process, "damaged|corrupt|invalid|checksum")

	must(t, os.WriteFile(largest, original, 0o600))
	must(t, errors.Join(n.Start(), n.WaitReady()))
	must(t, is(n.Client().Get(t.Context(), "k"), "v"))
}

func TestSignalsStopANodeCleanly(t *testing.T) {
	n, err := newLab(t).StartNode("n1", "--log-format", "json")
	must(t, err)
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		must(t, is(n.Client().Incr(t.Context(), "runs"), int64(i+1)))
		must(t, errors.Join(n.Signal(signal), n.Wait()))
		must(t, errors.Join(n.Start(), n.WaitReady()))
	}
	must(t, n.Terminate())
	for line := range strings.SplitSeq(strings.TrimSpace(n.Output()), "\n") {
		var record struct{ Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Msg == "" || record.Level == "ERROR" {
			t.Errorf("unexpected log line %q", line)
		}
	}
}

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	n, err := newLab(t).Node("n1")
	must(t, err)
	n.Env = []string{"MAYFLY_REQUIREPASS=open sesame", "MAYFLY_HZ=25"}
	must(t, errors.Join(n.Start(), n.WaitReady()))
	if err := n.Client().Get(t.Context(), "k").Err(); err == nil || !strings.HasPrefix(err.Error(), "NOAUTH") {
		t.Errorf("GET without the password: %v", err)
	}
	n.Password = "open sesame"
	if got, err := n.Client().ConfigGet(t.Context(), "hz").Result(); got["hz"] != "25" {
		t.Errorf("CONFIG GET hz = %v, %v", got, err)
	}
}

func TestHealthFollowsTheQuorum(t *testing.T) {
	lab := newLab(t)
	c, err := lab.StartCluster(3)
	must(t, err)
	n := c.Nodes[0]
	health := lab.Mayfly("health", "health", "--http-listen", n.HTTPAddr)
	must(t, errors.Join(health.Start(), health.Wait()))

	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	// A leader's lease outlasts its voters for a moment.
	eventually(t, func() error {
		if _, err := n.Get("/readyz"); err == nil {
			return errors.New("still ready without a quorum")
		}
		return nil
	})
	failsWith(t, health, "not ready")
	_, err = n.Get("/healthz")
	must(t, err)

	must(t, c.Start())
	must(t, errors.Join(health.Start(), health.Wait()))
	n.Kill()
	failsWith(t, health, "refused")
}
