package store

import (
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/mayfly/mayfly/cluster/disk"
)

func FuzzIdentity(f *testing.F) {
	dir := directory{disk.OS{}, f.TempDir()}
	path := dir.join(identityName)
	plan := &Plan{Cluster: "c", Founders: []Founder{{ID: "a"}}}
	written := writeIdentity(dir, Identity{ID: "a", Boot: 2, Pledge: plan})
	seed, err := os.ReadFile(path)
	if err := errors.Join(written, err); err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(`{"version":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		id, err := readIdentity(dir)
		if err != nil {
			return
		}
		written := writeIdentity(dir, id)
		if again, err := readIdentity(dir); written != nil || err != nil || !reflect.DeepEqual(again, id) {
			t.Errorf("%+v came back as %+v (%v, %v)", id, again, written, err)
		}
	})
}
