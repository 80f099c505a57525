package compatibility

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/fsmtest"
)

var (
	newFixture = flag.String("new-fixture", "", "add a fixture to testdata under this name")
	writer     = flag.String("writer", "", "absolute path of the mayfly binary that writes the new fixture")
)

// makeFixture has a release write a data folder and a backup, and records its own answers about both.
func makeFixture(t *testing.T, fixture string) {
	if *writer == "" {
		t.Fatal("-new-fixture needs -writer")
	}
	if err := os.Mkdir(fixture, 0o755); err != nil {
		t.Fatalf("a fixture is never rewritten: %v", err)
	}
	lab := harness.ForTest(t, *writer)
	n, err := lab.StartNode("writer", "--request-timeout", "60000")
	must(t, err)
	s := connect(t, n.Addr)
	ask(t, s, settings)
	commands := fill(t, s, parts[0])
	do(t, s, "SAVE")
	commands = slices.Concat(commands, fill(t, s, parts[1]), fillByLevel(t, s), []string{"DBSIZE", "EXPIRE.FEED LIST"})

	// The log's own time must pass the short deadlines, whatever the reader's clock says.
	awaitSeconds(t, s, 3)
	for command := range strings.Lines(edits) {
		ask(t, s, command)
	}
	record(t, s, filepath.Join(fixture, checksFile), append(commands, "CONFIG GET expire-strategy maxmemory-samples"))
	backup := filepath.Join(fixture, backupFile)
	runWriter(t, "backup", "--addr", n.Addr, backup)
	must(t, n.Terminate())

	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(t, archive.AddFS(os.DirFS(n.Dir)))
	must(t, archive.Close())
	must(t, os.WriteFile(filepath.Join(fixture, dataFile), data.Bytes(), 0o644))

	restored, err := lab.StartNode("restored")
	must(t, err)
	runWriter(t, "import", "--addr", restored.Addr, backup)
	// A backup holds no users and no scripts.
	commands = slices.DeleteFunc(commands, func(command string) bool {
		return slices.Contains([]string{"ACL", "AUTH", "EVALSHA"}, strings.Fields(command)[0])
	})
	record(t, connect(t, restored.Addr), filepath.Join(fixture, backupChecksFile), commands)
}

func runWriter(t *testing.T, args ...string) {
	if out, err := exec.Command(*writer, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

// awaitSeconds waits until the server's clock has moved on.
func awaitSeconds(t *testing.T, s *fsmtest.Session, seconds int) {
	now := func() int {
		n, err := strconv.Atoi(do(t, s, "TIME").Items[0].Text)
		must(t, err)
		return n
	}
	until := now() + seconds
	must(t, harness.Poll(func() error {
		if now() < until {
			return errors.New("the server's clock stands still")
		}
		return nil
	}))
}

// record saves the commands with the server's replies.
func record(t *testing.T, s *fsmtest.Session, path string, commands []string) {
	var checks []check
	for _, command := range commands {
		checks = append(checks, check{command, ask(t, s, command)})
	}
	text, err := json.MarshalIndent(checks, "", "\t")
	must(t, err)
	must(t, os.WriteFile(path, append(text, '\n'), 0o644))
}
