package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

func TestCopyWithoutModules(t *testing.T) {
	value := func(valueType keyspace.Type, text string) *Value {
		return &Value{Type: valueType, Len: len(text), Elements: slices.Values([]Element{{Data: []byte(text)}})}
	}
	write := func(withDocuments bool) []byte {
		var file bytes.Buffer
		w := NewWriter(&file, OldestVersion)
		document := func(key Key) error {
			if !withDocuments {
				return nil
			}
			return w.Key(&key, value(keyspace.JSON, `{"n":1}`))
		}
		if err := errors.Join(
			w.Feed(0, [][]byte{[]byte("feed")}),
			document(Key{Name: []byte("timed"), Deadline: 5, Channel: []byte("of the document")}),
			w.Key(&Key{Name: []byte("a")}, value(keyspace.String, string(make([]byte, 3*writeBufferBytes)))),
			document(Key{Name: []byte("far"), DB: 3}),
			w.Key(&Key{Name: []byte("b"), DB: 3, Deadline: 7, Channel: []byte("kept")}, value(keyspace.String, "2")),
			document(Key{Name: []byte("last"), DB: 3, Deadline: 9}),
			w.Close(),
		); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	file := write(true)
	for _, bufferBytes := range []int{16, 1 << 20} {
		var got bytes.Buffer
		var skipped []string
		err := CopyWithoutModules(&got, bufio.NewReaderSize(bytes.NewReader(file), bufferBytes), func(key *Key) {
			skipped = append(skipped, string(key.Name))
		})
		if err != nil || !bytes.Equal(got.Bytes(), write(false)) {
			t.Errorf("the copy is not the file that has no documents: %v", err)
		}
		if !slices.Equal(skipped, []string{"timed", "far", "last"}) {
			t.Errorf("skipped %q", skipped)
		}
	}

	// The copy gets a checksum of its own, which must not cover up damage.
	damaged := bytes.Replace(file, []byte("kept"), []byte("kelp"), 1)
	for _, bad := range [][]byte{damaged, file[:len(file)-9], file[:len(file)/2]} {
		if CopyWithoutModules(io.Discard, bufio.NewReader(bytes.NewReader(bad)), func(*Key) {}) == nil {
			t.Errorf("a bad file of %d bytes is copied", len(bad))
		}
	}
}
