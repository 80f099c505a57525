package expire_test

import (
	"testing"

	"go.uber.org/goleak"
)

// TestMain fails the tests if they leave a goroutine running, such as a worker of the finder.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}
