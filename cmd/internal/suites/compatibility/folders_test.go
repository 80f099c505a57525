package compatibility

import (
	"archive/zip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/cmd/internal/importer"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/node"
)

// The files of a fixture.
const (
	dataFile         = "data.zip"
	checksFile       = "checks.json"
	backupFile       = "backup.rdb"
	backupChecksFile = "backup-checks.json"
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
// A fixture stands for users' data, so it is never rewritten. For each release,
// extend the commands in fixture_test.go and add one:
//
//	go test ./cmd/internal/suites/compatibility -run TestStoredFolders -new-fixture NAME -writer /path/to/mayfly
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

// checkReplies checks that the server answers as the file says.
func checkReplies(t *testing.T, s *fsmtest.Session, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	var checks []check
	if err := json.Unmarshal(text, &checks); err != nil || len(checks) == 0 {
		t.Fatalf("no checks: %v", err)
	}
	for _, c := range checks {
		if got := ask(t, s, c.Command); got != c.Reply {
			t.Errorf("%s: got %s, want %s", c.Command, got, c.Reply)
		}
	}
}

func unpack(t *testing.T, fixture string) string {
	archive, err := zip.OpenReader(filepath.Join(fixture, dataFile))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))
	must(t, archive.Close())
	return dir
}

func checkFixture(t *testing.T, fixture string) {
	dir := unpack(t, fixture)

	// The first start replays the old log and raises the level. The second reads today's snapshot.
	addr, stop := start(t, "reader", dir)
	s := connect(t, addr)
	checkReplies(t, s, filepath.Join(fixture, checksFile))
	do(t, s, "SAVE")
	stop()
	addr, _ = start(t, "reader", dir)
	s = connect(t, addr)
	checkReplies(t, s, filepath.Join(fixture, checksFile))

	// Only an expiry shows a key's channel, and that a feed still works.
	for _, part := range parts {
		key, feed := part+":dead", part+":feed"
		do(t, s, "DEL", key)
		if got, want := s.Events(), fsmtest.Event(part+":channel", key); !slices.Equal(got, []string{want}) {
			t.Errorf("the expiry of %s published %v, want %v", key, got, want)
		}
		got := ask(t, s, "XRANGE "+feed+" - +")
		if !strings.Contains(got, key) || !strings.Contains(got, "last-words") {
			t.Errorf("%s lacks %s and its value: %s", feed, key, got)
		}
	}
}

// TestStoredFoldersCanBeBackedUp reads each folder with no node, and restores the file that it gives.
func TestStoredFoldersCanBeBackedUp(t *testing.T) {
	backups, err := filepath.Glob(filepath.Join("testdata", "*", backupFile))
	if err != nil || len(backups) == 0 {
		t.Fatalf("no backups: %v", err)
	}
	for _, backup := range backups {
		fixture := filepath.Dir(backup)
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			machine, _, err := node.ReadStopped(t.Context(), cluster.Recovery{Dir: unpack(t, fixture)})
			must(t, err)
			addr, _ := start(t, "reader", t.TempDir())
			o := importer.Options{Nodes: []*redis.Options{{Addr: addr}}, Progress: io.Discard}
			out := importer.Output{Path: filepath.Join(t.TempDir(), backupFile)}
			_, err = importer.BackupOf(t.Context(), machine, out, o)
			must(t, err)
			summary, err := importer.File(t.Context(), []string{out.Path}, o)
			must(t, err)
			// That release's own backup left out these timers, which had yet to fire.
			if summary.Due != int64(len(parts)) {
				t.Errorf("it restored %v", summary)
			}
			want, err := importer.Check(t.Context(), []string{backup}, o)
			if err != nil || summary.Keys != want.Keys || summary.Functions != want.Functions {
				t.Errorf("it restored %v, want %v (%v)", summary, want, err)
			}
		})
	}
}

// TestStoredBackups restores each backup in testdata to an empty node.
func TestStoredBackups(t *testing.T) {
	backups, err := filepath.Glob(filepath.Join("testdata", "*", backupFile))
	if err != nil || len(backups) == 0 {
		t.Fatalf("no backups: %v", err)
	}
	for _, backup := range backups {
		fixture := filepath.Dir(backup)
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			addr, _ := start(t, "reader", t.TempDir())
			cluster := importer.Options{Nodes: []*redis.Options{{Addr: addr}}, Progress: io.Discard}
			_, err := importer.File(t.Context(), []string{backup}, cluster)
			must(t, err)
			checkReplies(t, connect(t, addr), filepath.Join(fixture, backupChecksFile))
		})
	}
}
