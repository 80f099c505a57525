package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cluster/disk"
)

// flipInMetaPage damages the newer or the older meta page of a closed Bolt file.
func (f *fixture) flipInMetaPage(name string, newer bool) {
	f.t.Helper()
	data, err := os.ReadFile(f.dir.join(name))
	f.must(err)
	const rootAt, commitAt = 32, 64
	page, other := data, data[os.Getpagesize():]
	if (binary.NativeEndian.Uint64(page[commitAt:]) > binary.NativeEndian.Uint64(other[commitAt:])) != newer {
		page = other
	}
	page[rootAt] ^= 1
	f.must(os.WriteFile(f.dir.join(name), data, 0o600))
}

// voter returns a closed folder whose last writes were entries 4 and 5, and a vote for b in term 3.
func voter(t *testing.T) *fixture {
	f := newFixture(t)
	f.join()
	f.must(errors.Join(f.Votes.raiseTerm(2), castVote(f.Folder, 2, "a")))
	f.add(1, 3, 2)
	f.add(4, 5, 2)
	f.must(errors.Join(f.Votes.raiseTerm(3), castVote(f.Folder, 3, "b"), f.Close()))
	return f
}

var voterFacts = facts{cluster: "c", term: 3, vote: "b in 3", log: "1/2 2/2 3/2 4/2 5/2 "}

// voteAsPreviousRelease leaves the folder as that release does after it has voted.
func (f *fixture) voteAsPreviousRelease(term uint64, candidate string) {
	f.t.Helper()
	db, err := f.dir.openDatabase(voteName, disk.Unsynced)
	f.must(err)
	id := f.Identity()
	id.VotesDoubled, id.UnsyncedOn = false, ""
	f.must(errors.Join(
		db.SetUint64([]byte(termKey), term), db.SetUint64([]byte(voteTermKey), term),
		db.Set([]byte(candidateKey), []byte(candidate)), db.Close(), writeIdentity(f.dir, id)))
}

func TestDamagedMetaPageCostsTheMemberOnlyIfItMayHaveForgotten(t *testing.T) {
	for name, tc := range map[string]struct {
		file                   string
		newer, previous, leave bool
	}{
		"log, newer":                     {file: boltLogName, newer: true, leave: true},
		"log, older":                     {file: boltLogName},
		"vote, newer":                    {file: voteName, newer: true},
		"vote, older":                    {file: voteName},
		"previous release's vote, newer": {file: voteName, newer: true, previous: true, leave: true},
		"previous release's vote, older": {file: voteName, previous: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := voter(t)
			before := f.Identity().ID
			if tc.previous {
				f.voteAsPreviousRelease(3, "b")
			}
			f.flipInMetaPage(tc.file, tc.newer)
			want := voterFacts
			if tc.leave {
				want = facts{vote: " in 0"}
				alone := f.opts
				alone.Alone = true
				_, err := Open(alone)
				if err == nil || !strings.Contains(err.Error(), tc.file+" is damaged: its last write may be lost") {
					t.Errorf("with nowhere to reload from, it opened with %v", err)
				}
			}
			f.reopen()
			if got := factsOf(t, f.Folder); got != want || (f.Identity().ID != before) != tc.leave {
				t.Errorf("%+v holds %+v, want %+v", f.Identity(), got, want)
			}
		})
	}
}

func TestFlippedBitInAValueNeverFreesAVoteOrLowersTheTerm(t *testing.T) {
	three := string(binary.BigEndian.AppendUint64(nil, 3))
	for _, record := range []string{termKey + three, termCopyKey + three, voteTermKey + three, candidateKey + "b@3"} {
		for bit := range 3 {
			f := voter(t)
			data, err := os.ReadFile(f.dir.join(voteName))
			f.must(err)
			flipped := []byte(record)
			flipped[len(flipped)-1] ^= 1 << bit
			if !bytes.Contains(data, []byte(record)) {
				t.Fatalf("the file lacks %q", record)
			}
			f.must(os.WriteFile(f.dir.join(voteName), bytes.ReplaceAll(data, []byte(record), flipped), 0o600))
			f.reopen()
			if got := factsOf(t, f.Folder); got.term < 3 || got.vote != "b in 3" && got.vote != "unknown in 3" {
				t.Errorf("with %q the folder holds %+v", flipped, got)
			}
		}
	}
}

// A read replica whose term is far too high would depose every leader, and never serve.
func TestFlippedBitInAValueNeverRaisesTheTerm(t *testing.T) {
	three := string(binary.BigEndian.AppendUint64(nil, 3))
	for _, key := range []string{termKey, termCopyKey} {
		for _, place := range []int{0, 4, 7} {
			f := voter(t)
			data, err := os.ReadFile(f.dir.join(voteName))
			f.must(err)
			flipped := []byte(key + three)
			flipped[len(key)+place] ^= 1 << 6
			f.must(os.WriteFile(f.dir.join(voteName), bytes.ReplaceAll(data, []byte(key+three), flipped), 0o600))
			f.reopen()
			if got := factsOf(t, f.Folder); got != voterFacts {
				t.Errorf("with %q the folder holds %+v", flipped, got)
			}
		}
	}
}

func TestVotesPassBetweenReleases(t *testing.T) {
	f := voter(t)
	f.must(f.dir.readDatabase(voteName, func(db disk.Database) error {
		term, noTerm := db.GetUint64([]byte(termKey))
		voteTerm, noVote := db.GetUint64([]byte(voteTermKey))
		candidate, noCandidate := db.Get([]byte(candidateKey))
		if term != 3 || voteTerm != 3 || string(candidate) == "a" {
			t.Errorf("the previous release would see term %d, and a vote for %q in %d", term, candidate, voteTerm)
		}
		return errors.Join(noTerm, noVote, noCandidate)
	}))
	f.voteAsPreviousRelease(7, "c")
	f.reopen()
	if got := factsOf(t, f.Folder); got.term != 7 || got.vote != "c in 7" {
		t.Errorf("the folder holds %+v", got)
	}
}

func TestFlippedBitInTheLastKeyDoesNotShortenTheLog(t *testing.T) {
	f := voter(t)
	data, err := os.ReadFile(f.dir.join(boltLogName))
	f.must(err)
	// A record is a MessagePack map of six fields.
	record := func(index uint64) []byte { return append(binary.BigEndian.AppendUint64(nil, index*keysApart), 0x86) }
	f.must(os.WriteFile(f.dir.join(boltLogName), bytes.ReplaceAll(data, record(5), record(1)), 0o600))
	f.opts.Alone = true
	if _, err := Open(f.opts); err == nil || !strings.Contains(err.Error(), "log.db is damaged") {
		t.Errorf("it opened with %v", err)
	}
}
