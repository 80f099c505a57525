package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written returns a closed database whose key "n" was set to 1, 2 and so on, and its bytes before the last of those.
func written(t *testing.T, writes uint64) (path string, before, after []byte) {
	path = filepath.Join(t.TempDir(), "test.db")
	db, err := OS{}.OpenDatabase(path, Unsynced)
	must(t, err)
	for n := range writes {
		before, err = os.ReadFile(path)
		must(t, err)
		must(t, db.SetUint64([]byte("n"), n+1))
	}
	must(t, db.Close())
	after, err = os.ReadFile(path)
	must(t, err)
	return path, before, after
}

// examine returns what Bolt finds in a file with these bytes, and whether that is in doubt.
func examine(t *testing.T, path string, data []byte) (n uint64, doubt bool) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(data[:2*os.Getpagesize()])
	must(t, err)
	must(t, file.Close())
	doubt, err = OS{}.LastWriteInDoubt(path)
	must(t, err)
	db, err := OS{}.OpenDatabase(path, ReadOnly)
	must(t, err)
	n, err = db.GetUint64([]byte("n"))
	must(t, err)
	must(t, db.Close())
	return n, doubt
}

func TestFlippedBitIsInDoubtExactlyWhenBoltGoesBack(t *testing.T) {
	// Four in a row put the newer page in either place, with numbers one bit and several bits apart.
	for writes := uint64(2); writes < 6; writes++ {
		path, _, data := written(t, writes)
		undone := 0
		for page := range 2 {
			for bit := range 8 * len(metaPage{}) {
				at := page*os.Getpagesize() + pageHeaderBytes + bit/8
				data[at] ^= 1 << (bit % 8)
				n, doubt := examine(t, path, data)
				data[at] ^= 1 << (bit % 8)
				if doubt != (n != writes) {
					t.Fatalf("page %d, bit %d: Bolt has write %d of %d, and the doubt is %v",
						page, bit, n, writes, doubt)
				}
				if doubt {
					undone++
				}
			}
		}
		if undone != 8*len(metaPage{}) {
			t.Errorf("%d flips undid a write, want those of one page", undone)
		}
	}
}

func TestWriteTornBeforeItsNumberIsNotInDoubt(t *testing.T) {
	path, before, after := written(t, 4)
	page := 0
	if bytes.Equal(before[:os.Getpagesize()], after[:os.Getpagesize()]) {
		page = os.Getpagesize()
	}
	tear := page + pageHeaderBytes + commitAt
	copy(after[tear:page+os.Getpagesize()], before[tear:])
	if n, doubt := examine(t, path, after); n != 3 || doubt {
		t.Errorf("Bolt has write %d, and the doubt is %v", n, doubt)
	}
	clear(after[page : page+os.Getpagesize()])
	if _, doubt := examine(t, path, after); !doubt {
		t.Error("a page of zeros, which may have held anything, is not in doubt")
	}
}

// The log grows from nothing to an inline bucket, a leaf and a branch, and is cut back to nothing.
func TestLogOfAnyShapeIsInDoubtOnlyWithAFlippedCount(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := OS{}.OpenDatabase(path, Unsynced)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	check := func() {
		data, err := os.ReadFile(path)
		must(t, err)
		inDoubt := func() bool { return (&boltFile{file: bytes.NewReader(data)}).inDoubt() }
		if inDoubt() {
			t.Fatal("an undamaged file is in doubt")
		}
		// The pages on the way to the last key are those whose headers are read.
		headers := &headerSpy{Reader: bytes.NewReader(data)}
		(&boltFile{file: headers}).inDoubt()
		if len(headers.offsets) < 2 {
			t.Fatalf("only the pages at %v were read", headers.offsets)
		}
		for _, page := range headers.offsets {
			for bit := range 8 {
				data[page+countAt] ^= 1 << bit
				if !inDoubt() {
					t.Fatalf("bit %d in the count of the page at %d was missed", bit, page)
				}
				data[page+countAt] ^= 1 << bit
			}
		}
	}
	check()
	for index := range uint64(60) {
		must(t, db.StoreLog(&raft.Log{Index: index + 1, Data: make([]byte, index*index)}))
		check()
	}
	for index := range uint64(30) {
		must(t, db.DeleteRange(index+1, index+1))
		must(t, db.DeleteRange(60-index, 60-index))
		check()
	}
}

// headerSpy notes where a page's header is read: the read before that of its first element.
type headerSpy struct {
	*bytes.Reader
	previous int64
	offsets  []int64
}

func (s *headerSpy) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == elementBytes && s.previous != 0 && offset == s.previous+pageHeaderBytes {
		s.offsets = append(s.offsets, s.previous)
	}
	s.previous = 0
	if len(p) == pageHeaderBytes {
		s.previous = offset
	}
	return s.Reader.ReadAt(p, offset)
}
