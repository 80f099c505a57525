//go:build integration

package e2e

import (
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestProtocolErrorsAreThoseOfRedis(t *testing.T) {
	harness.Require(t, "redis-server")
	reference, err := newLab(t).StartRedis("redis")
	must(t, err)
	for name, c := range malformed {
		t.Run(name, func(t *testing.T) { refuses(t, reference, c.input, c.reply) })
	}
}
