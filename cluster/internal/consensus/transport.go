package consensus

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	heartbeatTimeout = time.Second
	rpcTimeout       = 3 * time.Second
	// perByte is added to a deadline: it allows a peer as slow as 1 MB/s.
	perByte = time.Microsecond
	// maxAppendBytes bounds one AppendEntries, past its first entry.
	maxAppendBytes = 8 << 20
	resendPause    = 100 * time.Millisecond
	// catchUpTime is how long after its snapshot a follower is taken to need the old log.
	catchUpTime = 30 * time.Second
)

// localRaft is what the transport needs to know of its own node's Raft.
type localRaft interface {
	CurrentTerm() uint64
	State() raft.RaftState
	LeaderWithID() (raft.ServerAddress, raft.ServerID)
	CommitIndex() uint64
	GetConfiguration() raft.ConfigurationFuture
}

// transport implements raft.Transport. Peers are addressed by ID alone, and the
// peer port finds out where they are.
//
// The library's own transport is not used, for three reasons. Its heartbeats
// change Raft's state beside the main loop, which can make logs diverge. Its
// pipelining can deadlock. And it offers no way to hand Raft a commit notice.
type transport struct {
	net    *peer.Net
	id     string
	folder *store.Folder
	clock  host.Clock
	fatal  func(error)
	level  func() uint32
	inbox  chan raft.RPC

	attached chan struct{} // closed once local is set
	local    localRaft

	promise promise
	lease   lease
	answers answers

	uploads    atomic.Int32
	lastUpload atomic.Pointer[time.Time]

	// completing is held while Raft makes a snapshot its newest. See fsmSnapshot. It is taken before extending.
	completing wait.Mutex
	// extending is held while Raft takes a leader's entries or snapshot, so that
	// what the log was seen to hold is still true when Raft acts.
	extending wait.Mutex

	mu sync.Mutex
	// matched is how far this node's log is known to equal a leader's, noticed
	// how far that leader says it has committed, and injected what Raft was told.
	matched, noticed, injected position
}

// newTransport returns a transport and registers its handlers.
func newTransport(cfg Config) *transport {
	n := cfg.Net
	t := &transport{
		net: n, id: cfg.Folder.Identity().ID, folder: cfg.Folder, clock: cfg.Clock, fatal: cfg.Fatal, level: cfg.Level,
		inbox: make(chan raft.RPC, 16), attached: make(chan struct{}), answers: answers{at: map[string]time.Time{}},
		completing: wait.NewMutex(), extending: wait.NewMutex(),
	}
	n.Handle(peer.OpAppend, t.serveAppend)
	n.Handle(peer.OpNotice, t.serveNotice)
	n.Handle(peer.OpSnapshot, t.serveSnapshot)
	n.Handle(peer.OpVote, serveReleasing[raft.RequestVoteRequest](t))
	n.Handle(peer.OpPreVote, t.servePreVote)
	n.Handle(peer.OpTimeoutNow, serveReleasing[raft.TimeoutNowRequest](t))
	return t
}

// attach completes the transport once Raft exists. It must precede the Net's Serve.
func (t *transport) attach(local localRaft) {
	t.local = local
	t.promise.assume(local.CurrentTerm(), t.clock.Elapsed())
	close(t.attached)
}

// The methods from here to InstallSnapshot implement raft.Transport and raft.WithPreVote.

func (t *transport) Consumer() <-chan raft.RPC          { return t.inbox }
func (t *transport) LocalAddr() raft.ServerAddress      { return raft.ServerAddress(t.id) }
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }
func (t *transport) DecodePeer(id []byte) raft.ServerAddress                  { return raft.ServerAddress(id) }

func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) RequestPreVote(
	id raft.ServerID, _ raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	return callJSON(t, id, peer.OpPreVote, req, resp)
}

// AppendEntries retries by itself for as long as the call matters. After a few
// failures Raft would back off for seconds, and leave a returning follower stale.
func (t *transport) AppendEntries(
	id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	size := 0
	for i, entry := range req.Entries {
		if i > 0 && size+len(entry.Data) > maxAppendBytes {
			// Raft reads the request afterwards to learn what was sent.
			req.Entries = req.Entries[:i]
			break
		}
		size += len(entry.Data)
	}
	if !t.awaitDemotion(id, req) {
		return ErrNotLeader
	}
	timeout := rpcTimeout + time.Duration(size)*perByte
	if isHeartbeat(req) {
		timeout = heartbeatTimeout
	}
	parts := encodeAppend(req)
	for {
		// A leader whose disk hangs falls silent, so that the others replace it.
		if t.folder.Stalled() {
			return errors.New("this node's disk has stalled")
		}
		sent := t.now()
		reply, err := t.net.Call(t.net.Context(), string(id), timeout, peer.OpAppend, parts...)
		if err == nil {
			t.answers.note(string(id))
			r := format.NewReader(reply)
			resp.Term, resp.LastLog = r.Uint(), r.Uint()
			resp.Success, resp.NoRetryBackoff = r.Uint() != 0, r.Uint() != 0
			if resp.Success && r.Err() == nil {
				t.lease.renew(req.Term, string(id), sent)
			}
			// Raft has already counted this node's own copy, so the answer must wait until that is on disk.
			through := req.PrevLogEntry + uint64(len(req.Entries))
			return cmp.Or(r.Err(), t.folder.Log.AwaitWritten(t.net.Context(), through))
		}
		if isHeartbeat(req) || !t.worthRetrying(id, req.Term) {
			return err
		}
	}
}

func (t *transport) InstallSnapshot(
	id raft.ServerID, _ raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse,
	data io.Reader,
) error {
	if t.folder.Identity().Diverged {
		return store.ErrDiverged // and its snapshot may, too
	}
	request, err := json.Marshal(req)
	if err != nil {
		return err
	}
	conn, err := t.net.Acquire(t.net.Context(), string(id))
	if err != nil {
		// Fail only once the follower is back, so that Raft counts one failure
		// and then starts over with the snapshot that is newest by then.
		for t.worthRetrying(id, req.Term) {
			if conn, err := t.net.Acquire(t.net.Context(), string(id)); err == nil {
				conn.Release()
				break
			}
		}
		return err
	}
	defer conn.Release()
	t.uploads.Add(1)
	defer t.uploads.Add(-1)
	reply, err := conn.Upload(time.Minute+time.Duration(req.Size)*perByte, peer.OpSnapshot, request, data)
	if err != nil {
		return err
	}
	t.lastUpload.Store(new(time.Now()))
	return json.Unmarshal(reply, resp)
}

// sendingSnapshot reports whether a follower is being sent a snapshot, or has just been.
func (t *transport) sendingSnapshot() bool {
	last := t.lastUpload.Load()
	return t.uploads.Load() > 0 || last != nil && time.Since(*last) < catchUpTime
}

// worthRetrying pauses, then reports whether this node still replicates to id in term.
func (t *transport) worthRetrying(id raft.ServerID, term uint64) bool {
	if !wait.Sleep(t.net.Context(), resendPause) {
		return false
	}
	<-t.attached
	if !t.leads(term) {
		return false
	}
	for _, server := range t.local.GetConfiguration().Configuration().Servers {
		if server.ID == id {
			return true
		}
	}
	return false
}

func callJSON[Req, Resp any](t *transport, id raft.ServerID, op peer.Op, req *Req, resp *Resp) error {
	request, err := json.Marshal(req)
	if err != nil {
		return err
	}
	reply, err := t.net.Call(t.net.Context(), string(id), rpcTimeout, op, request)
	if err != nil {
		return err
	}
	return json.Unmarshal(reply, resp)
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0 && req.LeaderCommitIndex == 0
}

// encodeAppend returns a request in parts, so that entries are not copied twice.
func encodeAppend(req *raft.AppendEntriesRequest) [][]byte {
	parts := make([][]byte, 1, 1+2*len(req.Entries))
	buf := make([]byte, 0, 32+16*len(req.Entries))
	buf = format.AppendUints(buf, req.Term, req.PrevLogEntry, req.PrevLogTerm, req.LeaderCommitIndex)
	parts[0] = buf
	for _, entry := range req.Entries {
		buf = format.AppendUints(buf[len(buf):], entry.Term, uint64(entry.Type), uint64(len(entry.Data)))
		parts = append(parts, buf, entry.Data)
	}
	return parts
}

func decodeAppend(from string, body []byte) (*raft.AppendEntriesRequest, error) {
	r := format.NewReader(body)
	req := &raft.AppendEntriesRequest{RPCHeader: headerOf(from)}
	req.Term, req.PrevLogEntry, req.PrevLogTerm, req.LeaderCommitIndex = r.Uint(), r.Uint(), r.Uint(), r.Uint()
	for index := req.PrevLogEntry + 1; r.More(); index++ {
		entry := &raft.Log{Index: index, Term: r.Uint(), Type: raft.LogType(r.Uint()), Data: r.Bytes()}
		req.Entries = append(req.Entries, entry)
	}
	if r.Err() != nil {
		return nil, errors.New("malformed AppendEntries")
	}
	return req, nil
}

func headerOf(sender string) raft.RPCHeader {
	id := []byte(sender)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}
