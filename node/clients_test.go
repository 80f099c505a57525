package node

import (
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/cluster"
)

func TestMembersWithOneHashGetDifferentNumbers(t *testing.T) {
	seen := map[int64]string{}
	for i := 0; ; i++ {
		id := strconv.Itoa(i * 7919)
		alone := nodeNumber(cluster.Status{ID: id})
		if twin, collides := seen[alone]; collides {
			both := []cluster.Member{{ID: id}, {ID: twin}}
			number := nodeNumber(cluster.Status{ID: id, Members: both})
			if number == nodeNumber(cluster.Status{ID: twin, Members: both}) {
				t.Errorf("%s and %s share a number", id, twin)
			}
			return
		}
		seen[alone] = id
	}
}
