package consensus

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/store"
)

// install sends a snapshot, and returns what reached the follower's Raft, if anything.
func install(
	t *testing.T, leader, follower *fakeRaft, req raft.InstallSnapshotRequest, data io.Reader,
) (delivered string) {
	t.Helper()
	var resp raft.InstallSnapshotResponse
	sent := make(chan error)
	go func() { sent <- leader.InstallSnapshot("follower", "", &req, &resp, data) }()
	for {
		select {
		case rpc := <-follower.Consumer():
			content, err := io.ReadAll(rpc.Reader)
			delivered = string(content)
			rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: true}, err)
		case err := <-sent:
			if err != nil || !resp.Success {
				t.Fatalf("InstallSnapshot returned %+v, %v", resp, err)
			}
			return delivered
		}
	}
}

func TestSnapshotThatTheNodeHasPassedIsNotInstalled(t *testing.T) {
	for name, c := range map[string]struct {
		index, term uint64
		want        string
	}{
		"in its snapshot":     {8, term, ""},
		"in its log":          {12, term, ""},
		"past its log":        {14, term, "state"},
		"from another branch": {12, term - 1, "state"},
	} {
		leader, follower := pair(t)
		sink, err := follower.folder.Snapshots.Create(1, 10, term, raft.Configuration{}, 1, follower.transport)
		if err != nil || sink.Close() != nil || follower.folder.Log.StoreLogs(entries(10, 3, 1).Entries) != nil {
			t.Fatal("cannot prepare the follower:", err)
		}
		req := raft.InstallSnapshotRequest{Term: term, LastLogIndex: c.index, LastLogTerm: c.term, Size: 5}
		if got := install(t, leader, follower, req, strings.NewReader("state")); got != c.want {
			t.Errorf("%s: Raft got %q, want %q", name, got, c.want)
		}
	}
}

func TestStalledSnapshotLeavesRaftFreeToVote(t *testing.T) {
	leader, follower := pair(t)
	// More than the sockets hold, so the follower is reading once this is written.
	head := make([]byte, 16<<20)
	stream, source := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		req := &raft.InstallSnapshotRequest{Term: term, LastLogIndex: 9, LastLogTerm: term, Size: int64(len(head)) + 1}
		sent <- leader.InstallSnapshot("follower", "", req, new(raft.InstallSnapshotResponse), stream)
	}()
	stalled := make(chan struct{})
	go func() {
		defer close(stalled)
		_, _ = source.Write(head) // it fails only once the test has
	}()
	select {
	case <-stalled:
	case <-follower.Consumer():
		t.Error("Raft was handed a snapshot that had not arrived")
	}
	source.CloseWithError(io.ErrUnexpectedEOF)
	if !t.Failed() && (<-sent == nil || len(follower.inbox) > 0) {
		t.Error("a snapshot that was cut short was accepted")
	}
}

func TestLeaderThatDiffersSendsNoSnapshot(t *testing.T) {
	leader, _ := pair(t)
	leader.folder.Update(func(id *store.Identity) bool { id.Diverged = true; return true })
	req := &raft.InstallSnapshotRequest{Size: 5}
	err := leader.InstallSnapshot("follower", "", req, new(raft.InstallSnapshotResponse), strings.NewReader("wrong"))
	if !errors.Is(err, store.ErrDiverged) {
		t.Errorf("InstallSnapshot returned %v", err)
	}
}
