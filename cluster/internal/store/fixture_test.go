package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"testing"
)

var writeFixture = flag.Bool("write-fixture", false, "write "+storedFolder+", which must not exist")

// storedFolder stands for users' data, so it is never rewritten. Its log has a compacted head, a segment that a
// truncation cut short, and a tail that a kill left open.
const storedFolder = "testdata/format2.zip"

func TestStoredFolderOfFormatTwoOpens(t *testing.T) {
	if *writeFixture {
		writeStoredFolder(t)
	}
	archive, err := zip.OpenReader(storedFolder)
	must(t, err)
	opts := simulated(nil)
	opts.Disk, opts.Dir = nil, t.TempDir()
	must(t, errors.Join(os.CopyFS(opts.Dir, archive), archive.Close()))
	f, err := Open(opts)
	must(t, err)
	got := factsOf(t, f)
	first, _ := f.Log.bounds()
	if want := (facts{"c", 3, "b in 3", "state at 2", "3/2 4/2 5/2 6/3 7/3 "}); got != want || first != 3 {
		t.Errorf("the folder holds %+v, from entry %d", got, first)
	}
	must(t, f.Close())
}

func writeStoredFolder(t *testing.T) {
	opts := simulated(nil)
	opts.Disk, opts.Dir = nil, t.TempDir()
	f, err := Open(opts)
	must(t, err)
	must(t, errors.Join(joinCluster(f), raising(3)(f), castVote(f, 3, "b"), migrate(f),
		appending(1, 3, 2, minSegmentBytes/2)(f), appending(4, 6, 2, 10)(f), compacting(2)(f),
		f.Log.DeleteRange(6, 6), appending(6, 7, 3, 10)(f), f.release()))
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(t, errors.Join(archive.AddFS(os.DirFS(opts.Dir)), archive.Close()))
	file, err := os.OpenFile(storedFolder, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	_, err = data.WriteTo(file)
	must(t, errors.Join(err, file.Close()))
}
