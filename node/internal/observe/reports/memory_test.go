package reports

import (
	"encoding/json"
	"testing"

	"github.com/mayfly/mayfly/node/internal/observe/sizes"
)

func node(t *testing.T, bytes int64, footprints string) (n nodeSizes) {
	usage := sizes.Usage{Keys: 1, Bytes: bytes}
	n.Report = &sizes.Report{Total: usage, Families: []sizes.Family{{Prefix: "a:*", Usage: usage}},
		Largest: []sizes.Key{{Name: []byte("a:1"), Bytes: bytes}}}
	if err := json.Unmarshal([]byte(footprints), &n.Footprints); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestReplicasCountOnceAndGroupsAddUp(t *testing.T) {
	const (
		old = `[{"at_ms":0,"families":[{"prefix":"a:*","bytes":10}]},
			{"at_ms":90000,"families":[{"prefix":"a:*","bytes":60}]}]`
		young = `[{"at_ms":90000,"families":[{"prefix":"a:*","bytes":60}]}]`
		empty = `[{"at_ms":0,"families":[]}]`
	)
	m := addUpGroups([][]nodeSizes{
		{{}, node(t, 101, young), node(t, 100, old)}, {node(t, 7, empty), node(t, 7, empty)},
	}, 0)
	p := m.Prefixes[0]
	if !m.Surveyed || m.Total.Bytes != 107 || len(m.Prefixes) != 1 || p.Keys != 2 || len(m.Largest) != 2 {
		t.Errorf("got %+v", m)
	}
	if *p.Growth != 97 || len(p.Trend) != 2 || *p.Trend[0] != 10 || *p.Trend[1] != 60 {
		t.Errorf("got a growth of %d and the trend %v", *p.Growth, p.Trend)
	}
	if addUpGroups([][]nodeSizes{{node(t, 1, old)}, {{}}}, 0).Surveyed {
		t.Error("a group that has no figures goes unnoticed")
	}
}
