package backups

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func emptyFile(w io.Writer) error { return rdb.NewWriter(w, rdb.OldestVersion).Close() }

func requireFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the folder has %q (%v), want %q", got, err, want)
	}
}

func TestOnlyItsOwnOldFilesAreDeleted(t *testing.T) {
	dir := t.TempDir()
	foreign := []string{
		"dump.rdb", "mayfly-lost-a-20200101T000000Z.rdb", "mayfly-c-a-b-20200101T000000Z.rdb",
		"mayfly-c-a-20200101T000000Z.rdb.keep",
	}
	for _, name := range append(foreign, ".mayfly-c-a-unfinished") {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	files := newSeries(dir, "c", "a")
	// The clock is set back before the last.
	for i, hours := range []time.Duration{0, 1, 2, -5} {
		added, err := files.add(t.Context(), noon.Add(hours*time.Hour), i%2 == 1, emptyFile)
		if err := errors.Join(err, files.prune(2, added)); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(added.path); err != nil || info.Mode() != 0o600 || info.Size() != added.bytes {
			t.Fatalf("%+v is %+v (%v)", added, info, err)
		}
	}
	requireFiles(t, dir, append(foreign, "mayfly-c-a-20300102T140000Z.rdb", "mayfly-c-a-20300102T070000Z.rdb.gz")...)
}

func TestAFileThatIsNotWholeGetsNoName(t *testing.T) {
	dir := t.TempDir()
	for _, save := range []func(io.Writer) error{
		func(io.Writer) error { return errors.New("the disk is full") },
		func(w io.Writer) error {
			_, err := io.WriteString(w, "REDIS0009")
			return err
		},
	} {
		if _, err := newSeries(dir, "c", "../a").add(t.Context(), noon, false, save); err == nil {
			t.Error("it passed for a good backup")
		}
		requireFiles(t, dir)
	}
}
