// Package e2e tests the mayfly binary as users meet it: real processes, real
// sockets, real signals and a real client.
package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	// The test cache must see the sources of the binary that TestMain builds.
	_ "github.com/mayfly/mayfly/cmd/internal/cli"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var binary string

func TestMain(m *testing.M) { harness.BuildAndRun(m, &binary) }

// newLab marks the test as parallel and gives it a lab of its own.
func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	return harness.ForTest(t, binary)
}

// trio is a running cluster of three, with the roles it began with.
type trio struct {
	*harness.Cluster
	leader, follower, other *harness.Node
}

func startTrio(t *testing.T, flags ...string) trio {
	t.Helper()
	c, err := newLab(t).StartCluster(3, flags...)
	must(t, err)
	leader, err := c.Leader()
	must(t, err)
	followers := c.Others(leader)
	return trio{c, leader, followers[0], followers[1]}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, harness.Poll(check))
}

type result[T any] interface {
	Result() (T, error)
	String() string
}

// is returns an error unless a command succeeded with the wanted reply.
func is[T comparable](cmd result[T], want T) error {
	if got, err := cmd.Result(); err != nil || got != want {
		return fmt.Errorf("%.200s; want %.200s", cmd.String(), fmt.Sprint(want))
	}
	return nil
}

// isNil returns an error unless a command's reply was nil.
func isNil(cmd redis.Cmder) error {
	if !errors.Is(cmd.Err(), redis.Nil) {
		return fmt.Errorf("%s; want nil", cmd)
	}
	return nil
}

// isUnseen returns an error unless a local read found no key, or was refused
// because the node has not caught up.
func isUnseen(cmd redis.Cmder) error {
	if redis.HasErrorPrefix(cmd.Err(), "LOADING") {
		return nil
	}
	return isNil(cmd)
}

func infoInt(t *testing.T, n *harness.Node, field string) int64 {
	t.Helper()
	value, err := n.InfoInt(field)
	must(t, err)
	return value
}

// localReader returns a connection that reads the node's own copy.
func localReader(t *testing.T, n *harness.Node) *redis.Conn {
	t.Helper()
	conn := n.Client().Conn()
	must(t, conn.ReadOnly(t.Context()).Err())
	return conn
}
