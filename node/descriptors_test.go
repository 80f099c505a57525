package node

import (
	"testing"

	"github.com/mayfly/mayfly/node/internal/wire"
)

func TestPortsLeaveTheReserveAlone(t *testing.T) {
	if _, err := divideDescriptors(leastDescriptors-1, false); err == nil {
		t.Error("too few descriptors were accepted")
	}
	for _, limit := range []int{leastDescriptors, 256, 1024, 1 << 20} {
		most, err := divideDescriptors(limit, true)
		sockets := most.redis + most.sentinel + most.http + 2*wire.SpareSockets
		if err != nil || min(most.redis, most.sentinel, most.http) < 1 || sockets != limit-reservedDescriptors {
			t.Errorf("%d descriptors: %+v, %v", limit, most, err)
		}
	}
}
