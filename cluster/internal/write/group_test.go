package write

import (
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// discard is a state machine that takes any entry.
type discard struct{}

func (discard) Apply(consensus.Committed) error       { return nil }
func (discard) MemberIDs() []string                   { return nil }
func (discard) Count(int64)                           {}
func (discard) Snapshot() (consensus.Snapshot, error) { return nil, consensus.ErrStopped }
func (discard) Restore(io.Reader) error               { return nil }

// leadAlone returns the leader of a cluster of one.
func leadAlone(t *testing.T) (*Leader, *consensus.Term) {
	log := slog.New(slog.DiscardHandler)
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	fatal := func(err error) { t.Error(err) }
	folder, err := store.Open(store.Options{
		Dir: t.TempDir(), Logger: log, StallAfter: time.Minute, HangAfter: time.Minute, Fatal: fatal,
	})
	must(err)
	port, err := peer.Listen(host.SystemNetwork{}, "127.0.0.1:0", "", "", log)
	must(err)
	node := consensus.New(t.Context(), consensus.Config{
		Net: port, Folder: folder, Clock: host.SystemClock(), Log: log, Fatal: fatal,
		Busy: func() bool { return false },
	})
	t.Cleanup(func() {
		port.Close()
		must(node.Shutdown())
		must(folder.Close())
	})
	must(node.Start(discard{}, discard{}))
	must(node.Bootstrap([]consensus.Member{{ID: node.ID()}}))
	go node.Run(func(*consensus.View) {})
	return NewLeader(Config{Net: port, Now: func() int64 { return 1 }}), node.AwaitLeader().Own
}

func TestGroupIsSubmittedWithItsLastMemberOrAtItsTime(t *testing.T) {
	l, term := leadAlone(t)
	expect := func(limit time.Duration, origins ...string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.linger = linger{lastCommit: time.Now(), until: time.Now().Add(limit)}
		for _, id := range origins {
			l.origins[id] = &proposer{streak: promptStreak}
			l.linger.expect(l.origins[id])
		}
	}
	send := func(origin string) uint64 {
		index, err := l.Append(term, origin, (&format.Entry{Kind: format.Leader}).Encode())
		if err != nil {
			t.Error(err)
		}
		return index
	}
	forming := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.forming != nil
	}
	expect(time.Hour, "a", "b")
	first := make(chan uint64, 1)
	go func() { first <- send("a") }()
	for !forming() {
		if len(first) > 0 {
			t.Fatal("the first entry did not wait for the second")
		}
		time.Sleep(time.Millisecond)
	}
	second := send("b")
	expect(time.Millisecond, "a", "b")
	if a, third := <-first, send("a"); second != a+1 || third != a+2 {
		t.Errorf("the entries are at %d, %d and %d", a, second, third)
	}
}
