package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/mayfly/mayfly/cluster/disk"
	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// The keys of vote.db. All but the copy are Raft's own names.
const (
	termKey      = "CurrentTerm"
	termCopyKey  = "CurrentTermCopy"
	voteTermKey  = "LastVoteTerm"
	candidateKey = "LastVoteCand"
)

// Votes holds Raft's term and vote. It is a file of its own so that it is synced even when the log is not.
//
// Raft stores a vote in two calls, its term and then its candidate, and a crash between them would give the new term
// to the old candidate. So the first call is held back, and the second stores both in one value: "candidate@term".
//
// Every change is then written a second time, under another key, before Raft hears of it. A damaged file that goes
// back by one write (see disk.Disk.LastWriteInDoubt) has therefore forgotten nothing, and nor has one with a flipped
// bit in either value. The vote's second write is its term alone. The previous release takes the whole value for a
// candidate's name, so with that term it sees a vote that is spent.
//
// A term must not be too high either. Raft's leader steps down for a follower's higher term without taking it, so a
// read replica, which never stands, would depose every leader. The term's copy is therefore written first and with a
// check, and is believed whenever it passes that.
type Votes struct {
	folder *Folder
	db     disk.Database

	mu   wait.RWMutex // guards the fields below, and is held across a write
	term uint64
	vote vote
	// heldBack is the term of the vote whose candidate Raft is about to name.
	heldBack uint64
}

type vote struct {
	term      uint64
	candidate []byte
}

// openVotes takes doubled from Identity.VotesDoubled.
func openVotes(f *Folder, doubled bool) (*Votes, error) {
	v := &Votes{folder: f}
	var agree bool
	db, err := f.dir.openChecked(voteName, disk.Synced, func(db disk.Database) (err error) {
		agree, err = v.load(db, doubled)
		return err
	})
	if err != nil {
		return nil, err
	}
	v.db = db
	if !agree {
		err = errors.Join(v.writeTerm(v.term), v.writeVote(v.vote))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return v, nil
}

// load takes the later of each two copies, unless it is known to be damaged, and reports whether they all agree.
func (v *Votes) load(db disk.Database, doubled bool) (agree bool, err error) {
	get := func(key string) []byte {
		value, failure := db.Get([]byte(key))
		if failure != nil && failure.Error() != "not found" {
			err = failure
		}
		return value
	}
	number := func(key string) uint64 {
		value := get(key)
		if len(value) != 8 {
			return 0
		}
		return binary.BigEndian.Uint64(value)
	}
	term, voteTerm := number(termKey), number(voteTermKey)
	termCopy, intact := parseTermCopy(get(termCopyKey))
	v.term = max(term, termCopy)
	if intact && doubled {
		v.term = termCopy
	}
	whole := parseVote(get(candidateKey))
	// A node never votes in a term that it has not reached, so a copy that says so is damaged.
	switch {
	case whole.term == 0 && voteTerm == 0:
	case whole.term == 0:
		v.vote = vote{min(voteTerm, v.term), whole.candidate}
	case whole.term <= v.term && (whole.term >= voteTerm || voteTerm > v.term):
		v.vote = whole
	default:
		v.vote = vote{min(voteTerm, v.term), nil}
	}
	if v.vote.term != 0 && len(v.vote.candidate) == 0 {
		v.vote.candidate = []byte("unknown") // Raft would take none to mean that the vote is still free
	}
	return term == termCopy && whole.term == voteTerm, err
}

// checkedTerm is the value of the term's copy: the term, and then its complement.
func checkedTerm(term uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, term), ^term)
}

// parseTermCopy returns zero for a copy that is missing or damaged.
func parseTermCopy(value []byte) (term uint64, intact bool) {
	if len(value) < 8 || !bytes.Equal(value, checkedTerm(binary.BigEndian.Uint64(value))) {
		return 0, false
	}
	return binary.BigEndian.Uint64(value), true
}

// parseVote returns no term for a bare candidate, which is what the previous release writes.
func parseVote(value []byte) vote {
	candidate, digits, _ := bytes.Cut(value, []byte("@"))
	term, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return vote{candidate: value}
	}
	return vote{term, candidate}
}

// writeTwice needs v.mu.
func (v *Votes) writeTwice(key string, value []byte, secondKey string, term uint64) error {
	return v.folder.write(voteName, func() error {
		if err := v.db.Set([]byte(key), value); err != nil {
			return err
		}
		return v.db.SetUint64([]byte(secondKey), term)
	})
}

func (v *Votes) writeTerm(term uint64) error {
	v.term = term
	return v.writeTwice(termCopyKey, checkedTerm(term), termKey, term)
}

func (v *Votes) writeVote(cast vote) error {
	if cast.term == 0 {
		return nil
	}
	v.vote = cast
	return v.writeTwice(candidateKey, fmt.Appendf(nil, "%s@%d", cast.candidate, cast.term), voteTermKey, cast.term)
}

// raiseTerm writes nothing for a term that has been reached, which Raft often stores again.
func (v *Votes) raiseTerm(term uint64) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if term <= v.term {
		return nil
	}
	return v.writeTerm(term)
}

func unknownKey(key []byte) error { return fmt.Errorf("%s has no place for the key %q", voteName, key) }

// Get implements raft.StableStore.
func (v *Votes) Get(key []byte) ([]byte, error) {
	if string(key) != candidateKey {
		return nil, unknownKey(key)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.vote.candidate, nil
}

// GetUint64 implements raft.StableStore.
func (v *Votes) GetUint64(key []byte) (uint64, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch string(key) {
	case termKey:
		return v.term, nil
	case voteTermKey:
		return v.vote.term, nil
	}
	return 0, unknownKey(key)
}

// Set implements raft.StableStore.
func (v *Votes) Set(key, value []byte) error {
	if string(key) != candidateKey {
		return unknownKey(key)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.writeVote(vote{v.heldBack, bytes.Clone(value)}); err != nil {
		v.folder.halt(err)
	}
	return nil
}

// SetUint64 implements raft.StableStore.
func (v *Votes) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case termKey:
		if err := v.raiseTerm(value); err != nil {
			v.folder.halt(err)
		}
	case voteTermKey:
		v.mu.Lock()
		defer v.mu.Unlock()
		v.heldBack = value
		if faults.Bug("torn-vote") && v.vote.term > 0 {
			return v.writeVote(vote{value, v.vote.candidate})
		}
	default:
		return unknownKey(key)
	}
	return nil
}
