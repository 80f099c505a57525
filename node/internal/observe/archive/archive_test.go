package archive

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type item struct{ N int }

func reopen(t *testing.T, dir string, want ...item) *Series[item] {
	t.Helper()
	s := New[item](dir, "s", 3)
	must(t, s.Load())
	if !slices.Equal(s.All(), want) {
		t.Fatalf("loaded %v, want %v", s.All(), want)
	}
	return s
}

func TestLatestItemsOutlastARestartInBoundedFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "history")
	var want []item
	for n := range 20 {
		s := reopen(t, dir, want...)
		s.Add(item{n})
		must(t, s.Flush())
		want = append(want, item{n})[max(len(want)-2, 0):]
	}
	files, err := filepath.Glob(dir + "/*")
	must(t, err)
	lines := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		lines += strings.Count(string(text), "N")
	}
	if lines > 6 {
		t.Errorf("%v hold %d items", files, lines)
	}
}

func TestDamageCostsOnlyItsOwnLines(t *testing.T) {
	dir := t.TempDir()
	text := `{"N":1}` + "\n" + strings.Repeat("\x00", 100_000) + "\n" + `{"N":`
	must(t, os.WriteFile(dir+"/s.jsonl", []byte(text), 0o600))
	s := New[item](dir, "s", 10)
	must(t, s.Load())
	s.Add(item{2})
	must(t, s.Flush())
	reopen(t, dir, item{1}, item{2})
}

func TestItemsStayInMemoryIfTheyCannotBeWritten(t *testing.T) {
	s := New[item](filepath.Join(t.TempDir(), "gone", "history"), "s", 3)
	s.Add(item{1})
	if err := s.Flush(); err == nil || len(s.All()) != 1 {
		t.Errorf("got %v, and kept %v", err, s.All())
	}
}
