package cluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/sim"
)

func TestFailureEndsTheWaitForASnapshot(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		disk, hung := sim.NewDisk(1), make(chan struct{})
		defer close(hung)
		n := startCluster(t, 1, network.attach, func(cfg *Config) { cfg.Disk = disk })[0]
		n.write("k")
		disk.SetFault(func(_ sim.DiskOp, path string) error {
			if strings.Contains(path, "snapshots") {
				<-hung
			}
			return nil
		})
		// The second waits behind the first.
		ended := make(chan error, 2)
		for range cap(ended) {
			go func() { ended <- n.SnapshotNow() }()
			time.Sleep(time.Second)
		}
		n.fail(errors.New("the disk has failed"))
		time.Sleep(time.Second)
		if len(ended) != cap(ended) {
			t.Errorf("%d of %d calls have returned", len(ended), cap(ended))
		}
	})
}

func TestFailureEndsTheWaitForAChangeOfMembers(t *testing.T) {
	simulate(t, func(t *testing.T, network *fakeNetwork) {
		disk, hung := sim.NewDisk(1), make(chan struct{})
		defer close(hung)
		n := startCluster(t, 1, network.attach, func(cfg *Config) { cfg.Disk = disk })[0]
		n.write("k")
		disk.SetFault(func(sim.DiskOp, string) error {
			<-hung
			return nil
		})
		// The first holds up Raft's main loop, which then takes none of the others.
		term := n.consensus.View().Own
		changes := []func(consensus.Member) error{
			term.PutMember, term.PutMember, term.Promote, term.Demote, term.Remove,
		}
		ended := make(chan error, len(changes))
		for _, change := range changes {
			go func() { ended <- change(consensus.Member{ID: "other"}) }()
			time.Sleep(100 * time.Millisecond)
		}
		n.fail(errors.New("the disk has failed"))
		time.Sleep(time.Second)
		if len(ended) != cap(ended) {
			t.Errorf("%d of %d calls have returned", len(ended), cap(ended))
		}
	})
}
