package keys

import (
	"slices"
	"testing"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
)

func TestShortCursorsVisitEachElementOnce(t *testing.T) {
	// Each element is its own long cursor. Several share a short one.
	elements := []uint64{1, 2, 1 << shortShift, 1<<shortShift + 1, 1<<shortShift + 2, 1 << 50, 1<<53 - 2, 1<<53 - 1}
	scan := func(cursor uint64, count int, fn func(uint64)) uint64 {
		from, _ := slices.BinarySearch(elements, cursor)
		for i, e := range elements[from:] {
			if i == count {
				return e
			}
			fn(e)
		}
		return 0
	}
	for _, firstLevel := range []uint32{level.One, level.Two} {
		for count := 1; count <= len(elements); count++ {
			c := &engine.Call{Step: &engine.Step{State: &engine.State{Level: firstLevel}}}
			var visited []uint64
			visit := func(e uint64) { visited = append(visited, e) }
			for cursor := uint64(0); len(visited) == 0 || cursor != 0; c.Level = level.Two {
				cursor = ScanStep(c, cursor, count, scan, visit, func(uint64) {})
				if cursor >= 1e14 && c.Level == level.Two || len(visited) > len(elements) {
					t.Fatalf("with a count of %d, the cursor is %d after %v", count, cursor, visited)
				}
			}
			if !slices.Equal(visited, elements) {
				t.Errorf("from level %d with a count of %d: visited %v", firstLevel, count, visited)
			}
		}
	}
}
