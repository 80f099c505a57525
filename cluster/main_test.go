package cluster

import (
	"testing"

	"go.uber.org/goleak"
)

// lastProbe is the gossip library's. It cannot be stopped while it waits for an answer, and ends by itself.
var lastProbe = goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, lastProbe) }
