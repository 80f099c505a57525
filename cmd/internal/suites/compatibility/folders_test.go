package compatibility

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// The files of a fixture.
const (
	dataFile   = "data.zip"
	checksFile = "checks.json"
)

// check is a command, and the reply of the build that wrote the fixture.
type check struct {
	Command, Reply string
}

// ask runs a command whose arguments hold no spaces. It sorts what has no order.
func ask(t *testing.T, s *fsmtest.Session, command string) string {
	t.Helper()
	reply := do(t, s, strings.Fields(command)...)
	if reply.Kind == '%' || reply.Kind == '~' {
		reply = reply.Sorted(1)
	}
	return reply.String()
}

// TestStoredFolders opens a copy of each data folder in testdata, under another
// name and on other ports than it was written with. Each holds a snapshot and log
// entries after it.
//
// A fixture stands for users' data, so it is never rewritten. When a stored format
// changes, extend the commands in fixture_test.go and add one:
//
//	go test ./cmd/internal/suites/compatibility -run TestStoredFolders -new-fixture NAME
func TestStoredFolders(t *testing.T) {
	if *newFixture != "" {
		makeFixture(t, filepath.Join("testdata", *newFixture))
	}
	fixtures, err := os.ReadDir("testdata")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(fixture.Name(), func(t *testing.T) { checkFixture(t, filepath.Join("testdata", fixture.Name())) })
	}
}

func checkFixture(t *testing.T, fixture string) {
	text, err := os.ReadFile(filepath.Join(fixture, checksFile))
	must(t, err)
	var checks []check
	if err := json.Unmarshal(text, &checks); err != nil || len(checks) == 0 {
		t.Fatalf("no checks: %v", err)
	}
	archive, err := zip.OpenReader(filepath.Join(fixture, dataFile))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))
	must(t, archive.Close())

	s, _ := start(t, "reader", dir)
	for _, c := range checks {
		if got := ask(t, s, c.Command); got != c.Reply {
			t.Errorf("%s: got %s, want %s", c.Command, got, c.Reply)
		}
	}

	// Only an expiry shows a key's channel, and that a feed still works.
	for _, part := range parts {
		key, feed := part+":dead", part+":feed"
		do(t, s, "DEL", key)
		if got, want := s.Events(), fsmtest.Event(part+":channel", key); !slices.Equal(got, []string{want}) {
			t.Errorf("the expiry of %s published %v, want %v", key, got, want)
		}
		if got := ask(t, s, "XRANGE "+feed+" - +"); !strings.Contains(got, key) || !strings.Contains(got, "last-words") {
			t.Errorf("%s lacks %s and its value: %s", feed, key, got)
		}
	}
}
