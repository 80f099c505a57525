package node_test

import (
	"testing"

	"go.uber.org/goleak"
)

// TestMain fails the tests if a node that has been closed leaves a goroutine running.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}
