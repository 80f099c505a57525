package node_test

import (
	"testing"

	"github.com/mayfly/mayfly/node/internal/events/tracking"
)

// The bug is a tracker that panics when a read pushes its key out of the table.
func TestAPanicInAReadCostsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	for _, pipeline := range [][]string{{"GET k"}, {"INCR n", "GET k"}} {
		n := startAlone(t, map[string]string{"tracking-table-max-keys": "2"})
		bystander := dial(t, n.Addr())
		table := &n.Replica().Events().Tracking
		faulty := &tracking.Tracker{Invalidate: func([]string) { panic("a bug") }}
		table.Add(faulty, nil)
		table.Read(faulty, []byte("a"), 0)
		table.Read(faulty, []byte("b"), 0)
		c := dial(t, n.Addr())
		c.expect("CLIENT TRACKING ON", "OK")
		c.send(pipeline...)
		if len(pipeline) > 1 && c.read() != "(integer) 1" {
			t.Error("the write ahead of the read was not answered")
		}
		if got := c.read(); got != "(closed)" {
			t.Fatalf("%q got %s", pipeline, got)
		}
		table.Remove(faulty)
		eventually(t, "the session end", func() bool { return table.Len() == 0 })
		bystander.expect("INCR writes", "(integer) 1")
	}
}
