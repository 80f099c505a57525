package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// Most damage to a Bolt file makes a read fail. Two kinds instead make the file look as it did some writes ago, and
// Bolt has no call that tells. So its pages are read here, as its file format 2 lays them out.
//
//   - The first two pages are meta pages. Commits are numbered, and each ends by overwriting the older of the two.
//     Bolt opens the newest whose checksum is right. That suits a commit that a power cut tore, but it also undoes an
//     acknowledged one whose page was damaged later.
//   - The other pages have no checksum. On the way to the last key, a count or a key that has become smaller hides
//     what follows it.
const (
	// A page has a header, an array of elements, and then their keys and values.
	flagsAt, countAt, pageHeaderBytes = 8, 10, 16
	elementBytes                      = 16
	branchFlag, leafFlag              = 1, 2
	bucketFlag, bucketHeaderBytes     = 1, 16

	// The fields of a meta page, after its header.
	pageSizeAt, rootAt, commitAt, checksumAt = 8, 16, 48, 56

	minPageSize, maxPageSize = 1 << 10, 1 << 24
	// These are far beyond the depth of any tree and the length of any key that raft-boltdb makes.
	maxDepth, maxKeyBytes = 32, 256
)

var native = binary.NativeEndian

// LastWriteInDoubt implements Disk.
func (OS) LastWriteInDoubt(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	f := &boltFile{file: file}
	doubt := f.inDoubt()
	return doubt, errors.Join(f.err, file.Close())
}

type boltFile struct {
	file io.ReaderAt
	err  error
}

// read returns zeros for what is past the end of the file, or cannot be read.
func (f *boltFile) read(offset int64, size int) []byte {
	data := make([]byte, size)
	_, err := f.file.ReadAt(data, max(offset, 0))
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return data
}

func (f *boltFile) meta(offset int64) metaPage {
	return metaPage(f.read(offset+pageHeaderBytes, len(metaPage{})))
}

func (f *boltFile) inDoubt() bool {
	used, other := f.meta(0), metaPage{}
	if used.valid() {
		other = f.meta(used.pageSize())
	}
	// Only a valid page can say where the second one starts.
	for offset := int64(minPageSize); !used.valid() && offset <= maxPageSize; offset *= 2 {
		used, other = f.meta(offset), f.meta(0)
	}
	switch {
	case !used.valid():
		return false // OpenDatabase fails, and hides nothing
	case !other.valid() && other.mayFollow(used):
		return true
	case other.valid() && other.commit() > used.commit():
		used = other
	}
	return f.endIsHidden(used)
}

type metaPage [checksumAt + 8]byte

func (m metaPage) commit() uint64  { return native.Uint64(m[commitAt:]) }
func (m metaPage) pageSize() int64 { return int64(native.Uint32(m[pageSizeAt:])) }

func (m metaPage) valid() bool {
	hash := fnv.New64a()
	hash.Write(m[:checksumAt])
	return hash.Sum64() == native.Uint64(m[checksumAt:])
}

// validAs reports whether the page would be valid with another commit's number.
func (m metaPage) validAs(commit uint64) bool {
	native.PutUint64(m[commitAt:], commit)
	return m.valid()
}

// mayFollow reports whether a damaged page may have been the whole record of the commit after a valid page's.
func (m metaPage) mayFollow(valid metaPage) bool {
	before, after := valid.commit()-1, valid.commit()+1
	switch {
	case m.validAs(after):
		return true
	case m.validAs(before):
		return false
	}
	// The damage is not just in the number. If that is still the older one, then either the older page is damaged,
	// or a write over it was torn and so never acknowledged.
	return m.commit() != before
}

// An element leads to a key. Behind the key is a leaf's value, and a branch has a child page instead.
type element struct {
	keyAt  int64
	key    []byte
	child  int64
	bucket bool
}

func (f *boltFile) element(page int64, i int64, leaf bool) element {
	at := page + pageHeaderBytes + i*elementBytes
	fields := f.read(at, elementBytes)
	e := element{child: int64(native.Uint64(fields[8:]))}
	if leaf {
		e = element{bucket: native.Uint32(fields)&bucketFlag != 0}
		fields = fields[4:]
	}
	e.keyAt = at + int64(native.Uint32(fields))
	e.key = f.read(e.keyAt, int(min(native.Uint32(fields[4:]), maxKeyBytes)))
	return e
}

// endIsHidden follows the last element of each page into the last bucket, which is the log's, and to its last key.
// It leaves a page that makes no sense at all to OpenDatabase and its readers.
func (f *boltFile) endIsHidden(meta metaPage) bool {
	page := int64(native.Uint64(meta[rootAt:])) * meta.pageSize()
	var least []byte // no key in the page is below its parent's
	for range maxDepth {
		header := f.read(page, pageHeaderBytes)
		flags, count := native.Uint16(header[flagsAt:]), int64(native.Uint16(header[countAt:]))
		leaf := flags == leafFlag
		if !leaf && flags != branchFlag {
			return false
		}
		// The keys start where the elements end, which gives the count a second time. An empty page has zeros there.
		if f.element(page, 0, leaf).keyAt != page+pageHeaderBytes+count*elementBytes {
			return true
		}
		if count == 0 {
			return false
		}
		last := f.element(page, count-1, leaf)
		outOfOrder := count > 1 && bytes.Compare(last.key, f.element(page, count-2, leaf).key) <= 0
		switch {
		case outOfOrder || bytes.Compare(last.key, least) < 0:
			return true
		case !leaf:
			page, least = last.child*meta.pageSize(), last.key
		case last.bucket:
			page, least = f.bucketRoot(last.keyAt+int64(len(last.key)), meta), nil
		default:
			return false
		}
	}
	return false
}

// bucketRoot returns the offset of a bucket's top page. A small bucket has that inline, behind its header.
func (f *boltFile) bucketRoot(header int64, meta metaPage) int64 {
	root := int64(native.Uint64(f.read(header, 8)))
	if root == 0 {
		return header + bucketHeaderBytes
	}
	return root * meta.pageSize()
}
