package simulator

import (
	"fmt"
	"regexp"
	"sync"

	"github.com/mayfly/mayfly/cluster/disk"
)

// Raft's own log lines, from which the elections are followed.
var (
	wonTerm   = regexp.MustCompile(`election won: term=(\d+)`)
	stoodTerm = regexp.MustCompile(`voting for self: term=(\d+) id=(\w+)`)
)

// elections checks two of Raft's rules, whose breach clients would see only after much more bad luck.
type elections struct {
	mu      sync.Mutex          // guards the fields below
	latest  *machine            // the last to win
	winners map[string]*machine // by term, in the present cluster
	// stood has each candidacy, written as a stored vote for it is: "candidate@term".
	stood map[string]bool
}

// follow reads a line of a node's log, and fails if a term has had two leaders.
func (e *elections) follow(m *machine, line string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if match := stoodTerm.FindStringSubmatch(line); match != nil {
		e.stood[match[2]+"@"+match[1]] = true
	}
	if match := wonTerm.FindStringSubmatch(line); match != nil {
		term := match[1]
		if rival := e.winners[term]; rival != nil && rival != m {
			return fmt.Errorf("both %s and %s won term %s", rival, m, term)
		}
		e.latest, e.winners[term] = m, m
	}
	return nil
}

func (e *elections) leader() *machine {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.latest
}

// checkStoredVote fails if a stopped node's disk holds a vote for a node that did not stand in that term. Raft would
// grant that vote without a look at the candidate's log.
func (e *elections) checkStoredVote(on disk.Disk) error {
	db, err := on.OpenDatabase(dataDir+"/vote.db", disk.ReadOnly)
	if err != nil {
		return nil // there is none yet, or the node will say what is wrong with it
	}
	defer func() { _ = db.Close() }() // it was only read
	vote, err := db.Get([]byte("LastVoteCand"))
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && !e.stood[string(vote)] {
		return fmt.Errorf("the stored vote is for %s, which was never a candidate in that term", vote)
	}
	return nil
}
