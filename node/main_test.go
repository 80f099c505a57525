package node_test

import (
	"testing"

	"go.uber.org/goleak"
)

// lastProbe is the gossip library's. It cannot be stopped while it waits for an answer, and ends by itself.
var lastProbe = goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode")

// TestMain fails the tests if a node that has been closed leaves a goroutine running.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, lastProbe)
}
