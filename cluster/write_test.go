package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

func TestWriteOnAnyNodeIsReadOnEveryOther(t *testing.T) {
	for _, size := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			nodes := startCluster(t, size, func(cfg *Config) { cfg.Secret = "swordfish"; cfg.NoSync = size == 5 })
			for i := 1; i <= 30; i++ {
				if got := nodes[i%size].write("k"); got != i {
					t.Fatalf("write %d was answered with %d", i, got)
				}
				for _, n := range nodes {
					if got := n.read().Counts["k"]; got != i {
						t.Fatalf("%s read %d after write %d", n.conf.Name, got, i)
					}
				}
			}
		})
	}
}

func TestWritesAreExactlyOnceThroughLossOfLeaders(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	for round := range 2 {
		leader, followers := roles(t, nodes)
		var stop atomic.Bool
		var done atomic.Int64
		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() {
				key := fmt.Sprint(round, "-", i)
				for want := 1; !stop.Load(); want++ {
					if got := followers[i%2].write(key); got != want {
						t.Errorf("write %d of %s was applied as number %d", want, key, got)
						return
					}
					done.Add(1)
				}
			})
		}
		progress := func() {
			goal := done.Load() + 200
			eventually(t, "writes go on", func() bool { return done.Load() > goal || t.Failed() })
		}
		progress()
		leader.crash()
		progress()
		stop.Store(true)
		writers.Wait()
		joining(followers...)(&leader.conf)
		leader.start().ready()
		requireSameState(t, nodes...)
	}
}

func TestResentEntryIsAppliedOnce(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1)[0]
	term := n.consensus.View().Own
	send := func(key string, boot, seq uint64) {
		t.Helper()
		e := format.Entry{
			Kind: format.Batch, Origin: n.origin.ID, Boot: boot, Seq: seq, Seen: 1, Parts: [][]byte{[]byte(key)},
		}
		if _, err := n.leader.Append(term, e.Origin, e.Encode()); err != nil {
			t.Fatal(err)
		}
	}
	send("first", 5, 1)
	send("first", 5, 1)
	send("after-a-gap", 5, 4)
	send("abandoned", 5, 2)
	send("old-boot", 4, 5)
	send("new-boot", 6, 1)
	got := n.read()
	if want := "map[after-a-gap:1 first:1 new-boot:1]"; fmt.Sprint(got.Counts) != want {
		t.Errorf("applied %v, want %v", got.Counts, want)
	}
	if want := []Origin{n.origin, {ID: n.origin.ID, Boot: 5}}; !slices.Equal(got.Forgotten, want) {
		t.Errorf("forgot %v, want %v", got.Forgotten, want)
	}
}

func TestWaitingWritesShareBoundedEntries(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1)[0]
	before, _ := n.sm.stats()
	n.sm.gate.Lock()
	var writers sync.WaitGroup
	writers.Go(func() { n.write("k") })
	queued := func(count int) func() bool {
		return func() bool {
			queued, inFlight := n.writer.Backlog()
			return inFlight && queued == count
		}
	}
	eventually(t, "the first write is in flight", queued(0))
	for range 100 {
		writers.Go(func() {
			if err := n.Propose(&Proposal{Payload: []byte("k"), Work: write.MaxEntryWork / 50}, soon()); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "the rest are queued", queued(100))
	n.sm.gate.Unlock()
	writers.Wait()
	if after, _ := n.sm.stats(); after-before != 3 || n.read().Counts["k"] != 101 {
		t.Errorf("101 writes took %d entries and counted %d, want 3 entries", after-before, n.read().Counts["k"])
	}
}

func TestOutcomesWithoutAQuorum(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	leader, followers := roles(t, nodes)
	for _, n := range followers {
		n.net.Close()
	}
	brief := func() time.Time { return time.Now().Add(200 * time.Millisecond) }
	first := leader.Propose(&Proposal{Payload: []byte("first")}, brief())
	if first == nil {
		t.Fatal("a write succeeded without a quorum")
	}
	eventually(t, "the lease lapses", func() bool {
		term := leader.consensus.View().Own
		return term == nil || !leader.reader.Leased(term)
	})
	if _, err := leader.Barrier(brief()); !errors.Is(err, ErrNoQuorum) {
		t.Errorf("a barrier without a quorum returned %v", err)
	}
	eventually(t, "the leader steps down", func() bool { return leader.consensus.View().Leader == "" })
	if err := leader.Propose(&Proposal{Payload: []byte("second")}, brief()); !errors.Is(err, ErrNotApplied) {
		t.Errorf("a write with no leader failed with %v", err)
	}
	followers[0].stop()
	joining(leader)(&followers[0].conf)
	followers[0].start().ready()
	leader.write("third")
	got := requireSameState(t, leader, followers[0]).Counts
	if got["first"] > 1 || got["first"] == 1 && errors.Is(first, ErrNotApplied) || got["second"] != 0 ||
		got["third"] != 1 {
		t.Errorf("applied %v after the first write failed with %q", got, first)
	}
}

func TestLargePayloadGoesInPiecesAcrossSnapshots(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, func(cfg *Config) { cfg.SnapshotBytes = 2 * write.MaxEntryBytes })
	leader, followers := roles(t, nodes)
	for _, size := range []int{write.MaxEntryBytes, write.MaxEntryBytes + 1, 5*write.MaxEntryBytes + 17} {
		key := fmt.Sprint(size)
		payload := (key + " " + strings.Repeat("0123456789abcdefg", size/17+1))[:size]
		before := leader.Status().CommitIndex
		if got := leader.write(payload); got != 1 {
			t.Fatalf("a payload of %d bytes was answered with %d", size, got)
		}
		entries, want := leader.Status().CommitIndex-before, (size+write.MaxEntryBytes-1)/write.MaxEntryBytes
		if entries < uint64(want) {
			t.Errorf("%d bytes took %d entries, want %d", size, entries, want)
		}
	}
	requireSameState(t, nodes...)
	followers[0].stop()
	joining(leader)(&followers[0].conf)
	followers[0].start().ready()
	followers[0].write("forwarded " + strings.Repeat("x", write.MaxEntryBytes))
	if got := requireSameState(t, nodes...).Counts["forwarded"]; got != 1 {
		t.Errorf("the forwarded payload was applied %d times", got)
	}
}

func TestSnapshotKeepsHalfASentPayload(t *testing.T) {
	t.Parallel()
	leader := startCluster(t, 1)[0]
	piece := func(seq, offset uint64, text string) {
		t.Helper()
		e := format.Entry{
			Kind: format.Piece, Origin: leader.origin.ID, Boot: 9, Seq: seq, Seen: 1,
			Offset: offset, Total: 6, Parts: [][]byte{[]byte(text)},
		}
		roles(t, []*testNode{leader})
		if _, err := leader.leader.Append(leader.consensus.View().Own, e.Origin, e.Encode()); err != nil {
			t.Fatal(err)
		}
	}
	piece(1, 0, "old")
	piece(2, 0, "may")
	if err := leader.SnapshotNow(); err != nil {
		t.Fatal(err)
	}
	leader.stop()
	leader.start()
	piece(3, 3, "fly")
	if got := fmt.Sprint(leader.sm.ledger().Counts); got != "map[mayfly:1]" {
		t.Errorf("applied %s", got)
	}
}

func TestLeaderCommandsBelongToOneTerm(t *testing.T) {
	t.Parallel()
	terms := make(chan *Term, 16)
	nodes := startCluster(t, 3, func(cfg *Config) {
		cfg.Opening = func() []byte { return []byte("opening") }
		cfg.Lead = func(ctx context.Context, term *Term) {
			terms <- term
			<-ctx.Done()
		}
	})
	leader, followers := roles(t, nodes)
	term := <-terms
	for term.term != leader.consensus.View().Own {
		term = <-terms
	}
	now := leader.Now()
	if err := term.Propose([]byte("duty")); err != nil {
		t.Fatal(err)
	}
	if got := leader.sm.ledger(); got.Counts["opening"] == 0 || got.Counts["duty"] != 1 || got.Time < now {
		t.Errorf("applied %+v, at or after %d", got, now)
	}
	// An entry sealed in one term and appended in another is passed over.
	earlier := *term.term
	earlier.Number--
	if err := leader.leader.Propose(&earlier, []byte("stale")); !errors.Is(err, ErrNotApplied) {
		t.Errorf("a command of an earlier term returned %v", err)
	}
	if err := leader.Transfer(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	<-term.term.Ctx.Done()
	if err := term.Propose([]byte("stale")); !errors.Is(err, ErrNotApplied) {
		t.Errorf("a command after the term returned %v", err)
	}
	if got := followers[0].read().Counts; got["stale"] != 0 || got["opening"] < 2 {
		t.Errorf("applied %v", got)
	}
}

func TestTellAndAsk(t *testing.T) {
	t.Parallel()
	var heard sync.Map
	nodes := startCluster(t, 3, func(cfg *Config) {
		name := cfg.Name
		cfg.Serve = func(msg []byte) []byte {
			heard.Store(name+" "+string(msg), true)
			return append([]byte(name+" "), msg...)
		}
	})
	for _, n := range nodes {
		reply, err := nodes[0].Ask(t.Context(), n.origin.ID, []byte("hi"))
		if err != nil || string(reply) != n.conf.Name+" hi" {
			t.Errorf("%s answered %q, %v", n.conf.Name, reply, err)
		}
		n.Tell([]byte("from " + n.conf.Name))
		eventually(t, "the leader is told", func() bool {
			_, ok := heard.Load(n.Status().LeaderName + " from " + n.conf.Name)
			return ok
		})
	}
	if _, err := nodes[0].Ask(t.Context(), "nobody", nil); err == nil {
		t.Error("an unknown member answered")
	}
}
