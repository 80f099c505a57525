package consensus

import (
	"bytes"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

const term = 5

// sharedClock makes the readings of different nodes comparable.
var sharedClock = host.SystemClock()

// Raft switches pre-vote off, with only a warning, if the transport lacks it.
var _ raft.WithPreVote = (*transport)(nil)

// fakeRaft is a node of a cluster that "leader" leads in term. The test plays its main loop.
type fakeRaft struct {
	*transport
	raft.ConfigurationFuture
	name  string
	state raft.RaftState
	peer  atomic.Pointer[string]
	dials atomic.Int32
	// commitIndex may be replaced before the first request.
	commitIndex func() uint64
}

func (f *fakeRaft) CurrentTerm() uint64                               { return term }
func (f *fakeRaft) State() raft.RaftState                             { return f.state }
func (f *fakeRaft) CommitIndex() uint64                               { return f.commitIndex() }
func (f *fakeRaft) LeaderWithID() (raft.ServerAddress, raft.ServerID) { return "leader", "leader" }
func (f *fakeRaft) GetConfiguration() raft.ConfigurationFuture        { return f }

func (f *fakeRaft) Configuration() raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: "follower"}}}
}

func start(t *testing.T, id string, state raft.RaftState) *fakeRaft {
	log := slog.New(slog.DiscardHandler)
	fatal := func(err error) { t.Error(err) }
	folder, err := store.Open(store.Options{
		Dir: t.TempDir(), Logger: log, StallAfter: time.Minute, HangAfter: time.Minute, Fatal: fatal,
	})
	if err != nil {
		t.Fatal(err)
	}
	n, err := peer.Listen(host.SystemNetwork{}, "127.0.0.1:0", "", "", log)
	if err != nil {
		t.Fatal(err)
	}
	cfg := Config{Net: n, Folder: folder, Clock: sharedClock, Fatal: fatal, Level: func() uint32 { return 2 }}
	f := &fakeRaft{transport: newTransport(cfg), name: id, state: state}
	f.peer.Store(new(""))
	f.commitIndex = func() uint64 { return 0 }
	f.attach(f)
	n.Identify(id, peer.Hooks{
		Cluster: func() string { return "c" },
		Admit:   func(string) bool { return true },
		Resolve: func(string) string { f.dials.Add(1); return *f.peer.Load() },
	})
	n.Serve()
	t.Cleanup(func() { n.Close(); n.Wait(); _ = folder.Close() })
	return f
}

func pair(t *testing.T) (leader, follower *fakeRaft) {
	leader, follower = start(t, "leader", raft.Leader), start(t, "follower", raft.Follower)
	leader.peer.Store(new(follower.net.Addr()))
	return leader, follower
}

// replicate sends a request, lets the follower answer, and returns what its Raft saw.
func replicate(
	t *testing.T, leader, follower *fakeRaft, req *raft.AppendEntriesRequest, success bool,
) *raft.AppendEntriesRequest {
	t.Helper()
	var resp raft.AppendEntriesResponse
	sent := make(chan error)
	go func() { sent <- leader.AppendEntries("follower", "", req, &resp) }()
	rpc := <-follower.Consumer()
	rpc.Respond(&raft.AppendEntriesResponse{Term: term, Success: success}, nil)
	if err := <-sent; err != nil || resp.Success != success {
		t.Fatalf("AppendEntries returned %+v, %v", resp, err)
	}
	return rpc.Command.(*raft.AppendEntriesRequest)
}

func entries(after uint64, count, size int) *raft.AppendEntriesRequest {
	req := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: after, PrevLogTerm: term}
	for i := range count {
		req.Entries = append(req.Entries, &raft.Log{
			Index: after + 1 + uint64(i), Term: term, Data: bytes.Repeat([]byte{byte(i)}, size),
		})
	}
	return req
}

func TestNoticeIsInjectedOnceAndOnlyForAnEntryFromThatLeader(t *testing.T) {
	leader, follower := pair(t)
	expectNothing := func(why string) {
		t.Helper()
		if len(follower.inbox) > 0 {
			t.Fatalf("%s, yet Raft got %+v", why, (<-follower.inbox).Command)
		}
	}
	follower.notice("leader", term, 12)
	expectNothing("the entry is not held")
	replicate(t, leader, follower, entries(10, 3, 1), false)
	expectNothing("the entry was rejected")
	replicate(t, leader, follower, entries(10, 3, 1), true)
	got := (<-follower.inbox).Command.(*raft.AppendEntriesRequest)
	if got.Term != term || string(got.ID) != "leader" || got.PrevLogEntry != 12 || got.PrevLogTerm != term ||
		got.LeaderCommitIndex != 12 {
		t.Errorf("the notice became %+v", got)
	}
	follower.notice("leader", term, 12)
	expectNothing("the notice is a repeat")
	follower.notice("leader", term-1, 13)
	expectNothing("the notice is from an earlier term")
	follower.notice("other", term, 13)
	expectNothing("the node follows another leader")
}

func TestBusyFollowerAnswersOnlyHeartbeatsThatChangeNothing(t *testing.T) {
	leader, follower := pair(t)
	for range 3 * cap(follower.inbox) {
		var resp raft.AppendEntriesResponse
		err := leader.AppendEntries("follower", "", &raft.AppendEntriesRequest{Term: term}, &resp)
		if err != nil || !resp.Success {
			t.Fatalf("a heartbeat returned %+v, %v", resp, err)
		}
	}
	if len(follower.inbox) != 1 {
		t.Fatalf("%d heartbeats wait for Raft, want 1", len(follower.inbox))
	}
	<-follower.inbox
	if got := replicate(t, leader, follower, &raft.AppendEntriesRequest{Term: term + 1}, false); got.Term != term+1 {
		t.Errorf("Raft saw %+v", got)
	}
}

func TestAppendIsBoundedInBytesAndCommitsNoFurtherThanItReaches(t *testing.T) {
	leader, follower := pair(t)
	req := entries(10, 5, maxAppendBytes/2)
	req.LeaderCommitIndex = 15
	got := replicate(t, leader, follower, req, true)
	if len(req.Entries) != 2 || len(got.Entries) != 2 || got.LeaderCommitIndex != 12 {
		t.Fatalf("%d entries counted as sent, %d arrived, commit %d",
			len(req.Entries), len(got.Entries), got.LeaderCommitIndex)
	}
	if last := got.Entries[1]; last.Index != 12 || !bytes.Equal(last.Data, req.Entries[1].Data) {
		t.Errorf("entry 12 arrived as entry %d, or changed", last.Index)
	}
}

func TestEntriesThatTheSnapshotCoversAreNotLookedUp(t *testing.T) {
	leader, follower := pair(t)
	sink, err := follower.folder.Snapshots.Create(1, 12, term, raft.Configuration{}, 1, follower.transport)
	if err != nil || sink.Close() != nil {
		t.Fatal("cannot make a snapshot:", err)
	}
	got := replicate(t, leader, follower, entries(10, 3, 1), true)
	if got.PrevLogEntry != 0 || len(got.Entries) != 1 || got.Entries[0].Index != 13 {
		t.Errorf("Raft saw %+v", got)
	}
	if got := replicate(t, leader, follower, entries(13, 1, 1), true); got.PrevLogEntry != 13 {
		t.Errorf("an entry past the snapshot lost its check: %+v", got)
	}
}

func TestAppendOutlastsAnAbsentFollower(t *testing.T) {
	leader, follower := pair(t)
	addr := leader.peer.Swap(new(""))
	go func() {
		for leader.dials.Load() < 3 {
			time.Sleep(resendPause / 4)
		}
		leader.peer.Store(addr)
	}()
	replicate(t, leader, follower, entries(1, 1, 1), true)
	stale := entries(1, 1, 1)
	stale.Term--
	follower.net.Close()
	if leader.AppendEntries("follower", "", stale, new(raft.AppendEntriesResponse)) == nil {
		t.Error("a request of an ended term succeeded")
	}
}
