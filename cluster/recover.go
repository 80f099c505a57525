package cluster

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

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
}

// Examine returns what Recover would keep of a data folder.
func Examine(dir string) (Salvage, error) { return describe(store.Examine(store.Recovery{Dir: dir})) }

// Recover makes the stopped node with this data folder the only voter of a new
// cluster. Every entry that it holds is taken as committed, and whatever it
// lacks is lost. No other member of the old cluster can join with its data.
func Recover(dir string) (Salvage, error) {
	// The node fills in the rest of its record once it leads.
	address := func(id string) raft.ServerAddress { return consensus.Member{ID: id}.Address() }
	return describe(store.Recover(store.Recovery{Dir: dir}, address))
}

func describe(found store.Salvage, err error) (Salvage, error) {
	s := Salvage{Dir: found.Dir, Term: found.Term, Index: found.Index, Written: found.Written, Damage: found.Damage}
	for _, m := range consensus.MembersOf(found.Members) {
		s.Members = append(s.Members, m.Name)
	}
	return s, err
}
