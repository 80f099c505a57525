package consensus

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// deliver hands a request to Raft's main loop and waits for its answer.
func (t *transport) deliver(rpc raft.RPC) raft.RPCResponse {
	answer := make(chan raft.RPCResponse, 1)
	rpc.RespChan = answer
	closed := t.net.Context().Done()
	select {
	case t.inbox <- rpc:
		select {
		case response := <-answer:
			return response
		case <-closed:
		}
	case <-closed:
	}
	return raft.RPCResponse{Error: net.ErrClosed}
}

// offer hands Raft a request whose answer nobody wants, unless it would have to wait.
func (t *transport) offer(req *raft.AppendEntriesRequest) bool {
	select {
	case t.inbox <- raft.RPC{Command: req, RespChan: make(chan raft.RPCResponse, 1)}:
		return true
	default:
		return false
	}
}

func (t *transport) follows(leader string, term uint64) bool {
	_, id := t.local.LeaderWithID()
	return string(id) == leader && t.local.State() == raft.Follower && t.local.CurrentTerm() == term
}

func (t *transport) serveAppend(call peer.Request) ([]byte, error) {
	req, err := decodeAppend(call.From, call.Body)
	if err != nil {
		return nil, err
	}
	if req.Term >= t.local.CurrentTerm() {
		t.promise.make(req.Term, t.clock.Elapsed(), promiseTimeAt(t.level()))
	}
	// A heartbeat that changes nothing is answered here, so that a follower busy
	// with its disk or a snapshot does not cost the leader its lead.
	if isHeartbeat(req) && t.follows(call.From, req.Term) {
		if len(t.inbox) == 0 {
			t.offer(req)
		}
		return encodeAppendReply(&raft.AppendEntriesResponse{Term: req.Term, Success: true}), nil
	}
	t.extending.Lock()
	defer t.extending.Unlock()
	// Raft would commit up to its own last entry, which may be a stale one.
	through := req.PrevLogEntry + uint64(len(req.Entries))
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, through)
	// What the snapshot covers is committed, so it matches any leader's log.
	// Raft would look for it in a log that is compacted or stale, and ask for
	// snapshots again and again.
	if covered := t.folder.Snapshots.Latest().Index; req.PrevLogEntry <= covered {
		req.Entries = req.Entries[min(covered, through)-req.PrevLogEntry:]
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
	answer := t.deliver(raft.RPC{Command: req})
	if answer.Error != nil {
		return nil, answer.Error
	}
	resp := answer.Response.(*raft.AppendEntriesResponse)
	if resp.Success {
		// The entries may be this node's own, from when it led.
		if err := t.folder.Log.AwaitWritten(t.net.Context(), through); err != nil {
			return nil, err
		}
		t.advance(&t.matched, call.From, position{req.Term, through})
	}
	return encodeAppendReply(resp), nil
}

func encodeAppendReply(resp *raft.AppendEntriesResponse) []byte {
	success, noBackoff := format.Flag(resp.Success), format.Flag(resp.NoRetryBackoff)
	return format.AppendUints(make([]byte, 0, 24), resp.Term, resp.LastLog, success, noBackoff)
}

func (t *transport) serveSnapshot(call peer.Request) ([]byte, error) {
	req := new(raft.InstallSnapshotRequest)
	if err := json.Unmarshal(call.Body, req); err != nil {
		return nil, err
	}
	// Raft's main loop would read from the connection itself, and a leader that
	// fell silent half way would keep this node out of the election.
	file, err := t.folder.Scratch()
	if err != nil {
		return nil, t.folder.Snapshots.Failed(err)
	}
	defer func() { _ = file.Close() }() // it has no name, and goes with its handle
	_, err = io.CopyN(file, call.Stream, req.Size)
	if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk {
		err = t.folder.Snapshots.Failed(err)
	}
	if err != nil {
		return nil, err
	}
	t.completing.Lock()
	defer t.completing.Unlock()
	t.extending.Lock()
	defer t.extending.Unlock()
	if err := t.folder.Log.AwaitWritten(t.net.Context(), req.LastLogIndex); err != nil {
		return nil, err
	}
	// Raft would install one that came late, and take its state and members back.
	if req.Term >= t.local.CurrentTerm() && t.holds(req.LastLogIndex, req.LastLogTerm) {
		return json.Marshal(raft.InstallSnapshotResponse{Term: req.Term, Success: true})
	}
	answer := t.deliver(raft.RPC{Command: req, Reader: io.NewSectionReader(file, 0, req.Size)})
	if answer.Error != nil {
		return nil, answer.Error
	}
	if answer.Response.(*raft.InstallSnapshotResponse).Success {
		err := t.folder.Log.Reconcile(store.SnapshotInfo{Index: req.LastLogIndex, Term: req.LastLogTerm})
		if err != nil {
			t.fatal(err)
			return nil, err
		}
	}
	return json.Marshal(answer.Response)
}

// holds reports whether this node has a committed entry, and so all before it.
func (t *transport) holds(index, term uint64) bool {
	// The log comes first, because compaction moves entries from it to the snapshot.
	var entry raft.Log
	inLog := t.folder.Log.GetLog(index, &entry) == nil && entry.Term == term
	return inLog || t.folder.Snapshots.Latest().Index >= index
}

func encodeJSON(answer raft.RPCResponse) ([]byte, error) {
	if answer.Error != nil {
		return nil, answer.Error
	}
	return json.Marshal(answer.Response)
}
