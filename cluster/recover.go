package cluster

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// ErrDiverged refuses the recovery of a node whose state an audit found to differ from the majority's.
var ErrDiverged = store.ErrDiverged

// Recovery makes a stopped node the only voter of a new cluster. Every entry that it holds is taken as committed, and
// whatever it lacks is lost. No other member of the old cluster can join with its data.
type Recovery struct {
	// Dir is the node's data folder. Disk is as in Config.
	Dir  string
	Disk disk.Disk
	// Skip lists, by index, entries that cannot be applied. Their commands are left out, and never run.
	Skip []uint64
	// AcceptDiverged goes ahead in spite of ErrDiverged. The node's state then becomes the cluster's.
	AcceptDiverged bool
}

// Salvage is what a stopped node holds of its cluster's log.
type Salvage struct {
	// Dir is where the node's old files are.
	Dir string
	// Term and Index are those of the last entry. Of several survivors, the one
	// with the highest term, and then the highest index, has lost the least.
	Term, Index uint64
	// Written is about when the last entry was.
	Written time.Time
	// Members names the members as of that entry.
	Members []string
	// Damage is what cut the log short, if anything did.
	Damage error
	// Diverged says that an audit found the node's state to differ, and that it had not reloaded since.
	Diverged bool
	// Interrupted is the entry in which the node's last run ended while it replayed its log, or zero.
	Interrupted uint64
	// Skipped has the entries of Recovery.Skip, in the log's order.
	Skipped []Skipped
}

// Skipped is an entry whose commands a recovery leaves out.
type Skipped struct {
	Index    uint64
	Payloads [][]byte
	// Unreadable says why the payloads are not known, if they are not.
	Unreadable error
}

// Examine returns what Run would keep, and changes nothing.
func (r Recovery) Examine() (Salvage, error) { return describe(store.Examine(store.Recovery(r))) }

// Run recovers the node. If it is interrupted it can be run again.
func (r Recovery) Run() (Salvage, error) {
	// The node fills in the rest of its record once it leads.
	address := func(id string) raft.ServerAddress { return consensus.Member{ID: id}.Address() }
	return describe(store.Recover(store.Recovery(r), address))
}

// Examine is Recovery.Examine with no options.
func Examine(dir string) (Salvage, error) { return Recovery{Dir: dir}.Examine() }

// Recover is Recovery.Run with no options.
func Recover(dir string) (Salvage, error) { return Recovery{Dir: dir}.Run() }

func describe(found store.Salvage, err error) (Salvage, error) {
	s := Salvage{
		Dir: found.Dir, Term: found.Term, Index: found.Index, Written: found.Written,
		Damage: found.Damage, Diverged: found.Diverged, Interrupted: found.Interrupted,
	}
	for _, m := range consensus.MembersOf(found.Members) {
		s.Members = append(s.Members, m.Name)
	}
	for _, skipped := range found.Skipped {
		s.Skipped = append(s.Skipped, Skipped(skipped))
	}
	return s, err
}
