package reclaim

import (
	"testing"

	"go.uber.org/goleak"
)

// TestMain fails the tests if they leave a goroutine running.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}
