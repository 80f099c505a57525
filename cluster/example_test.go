package cluster_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
)

// counter is a state machine that adds up the lengths of its payloads.
type counter struct{ total atomic.Int64 }

func (c *counter) Apply(e *cluster.Entry) error {
	for _, part := range e.Parts {
		c.total.Add(int64(len(part.Payload)))
	}
	return nil
}

func (c *counter) Forget(cluster.Origin)      {}
func (c *counter) Snapshot() cluster.Snapshot { return frozenTotal(c.total.Load()) }

func (c *counter) Restore(r io.Reader) error {
	var total int64
	err := binary.Read(r, binary.BigEndian, &total)
	c.total.Store(total)
	return err
}

type frozenTotal int64

func (t frozenTotal) Save(w io.Writer) error { return binary.Write(w, binary.BigEndian, int64(t)) }
func (frozenTotal) Release()                 {}

// A node with nobody to join is a cluster of one. For three, give each node Join and BootstrapExpect.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "cluster-example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	state := new(counter)
	node, err := cluster.Start(cluster.Config{
		Name: "only", Dir: dir, PeerListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	}, state)
	check(err)
	defer func() { check(node.Close()) }()

	deadline := time.Now().Add(time.Minute)
	check(node.Propose(&cluster.Proposal{Payload: []byte("mayfly")}, deadline))

	// After a barrier, the local state holds every write that any node has acknowledged.
	_, err = node.Barrier(deadline)
	check(err)
	fmt.Println(state.total.Load(), node.Status().State)
	// Output: 6 leader
}
