package format

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func FuzzSnapshot(f *testing.F) {
	var seed bytes.Buffer
	w, err := NewSnapshotWriter(&seed)
	_, written := w.Write([]byte("state"))
	if err := errors.Join(err, written, w.Close()); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Add(seed.Bytes()[:seed.Len()-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := NewSnapshotReader(bytes.NewReader(data))
		if err != nil {
			return
		}
		state, err := io.ReadAll(r)
		if len(state) > len(data) || (err == nil) != (CheckSnapshot(bytes.NewReader(data)) == nil) {
			t.Errorf("read %d bytes from %d, with %v", len(state), len(data), err)
		}
	})
}
