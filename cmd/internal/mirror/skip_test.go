package mirror_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// mirrorWithoutModules takes a source that has the document "doc".
func mirrorWithoutModules(t *testing.T, lab *harness.Lab, source, target *harness.Server) {
	do(t, source, "bf.reserve large 0.01 1000000\nset replaced plain\njson.set freed $ 1")
	p := startMirror(t, lab, "--skip-modules --replace --addr "+source.Addr+" --to redis://"+target.Addr)
	do(t, source, "del replaced\nbf.add replaced x\nset freed plain\njson.set doc $.n 2\nbf.add large x")
	arrive(t, source, target)
	cutOver(t, p)

	keys := target.Client().Keys(ctx, "*").Val()
	if !slices.Equal(slices.Sorted(slices.Values(keys)), []string{"freed", "mark"}) {
		t.Errorf("the target has %q", keys)
	}
	for _, key := range []string{"doc", "large", "replaced", "freed"} {
		if n := strings.Count(p.Output(), fmt.Sprintf("skipped key %q in database 0", key)); n != 1 {
			t.Errorf("%s is named %d times in:\n%s", key, n, p.Output())
		}
	}
}

func TestMirrorCanSkipDocumentsAndFilters(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source"), lab.MustStartNode(t, "target")
	do(t, source.Server, "json.set doc $ {}")
	mirrorWithoutModules(t, lab, source.Server, target.Server)
}
