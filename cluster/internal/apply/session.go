package apply

import (
	"runtime"
	"slices"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/write"
)

// A session is the replicated record of one member's writes.
type session struct {
	// since is the index at which the member was added. A member that is removed and added again has a new session,
	// and the entries that it made before are refused, since nothing says which of them were applied.
	since uint64
	boot  uint64
	last  uint64 // the last sequence number applied
	// partial holds the pieces so far of a large proposal. It is only appended to, so a snapshot can share it.
	partial []byte
}

// admits is the rule that makes a write exactly-once: an origin's sequence numbers must rise. An origin moves on
// only from an entry that is applied or given up, so a gap hides nothing that anyone waits for. s is nil for a
// stranger.
func (s *session) admits(e *format.Entry) bool {
	if s == nil || e.Seen < s.since || e.Boot < s.boot {
		return false
	}
	if faults.NoDedup() && e.Kind == format.Batch {
		return true
	}
	last, held := s.last, uint64(len(s.partial))
	if e.Boot > s.boot {
		last, held = 0, 0
	}
	// A piece must start a proposal or continue the one that is held. So must a batch that goes between two.
	return e.Seq > last && (e.Offset == 0 || e.Offset == held)
}

// record notes an admitted entry, and returns the payloads that it completes.
func (s *session) record(e *format.Entry) [][]byte {
	earlier := s.partial
	s.boot, s.last, s.partial = e.Boot, e.Seq, nil
	if e.Kind != format.Piece {
		if e.Offset > 0 {
			s.partial = earlier
		}
		return e.Parts
	}
	if e.Offset == 0 {
		earlier = nil
	}
	whole := append(withRoom(earlier, int(e.Total)), e.Parts[0]...)
	if uint64(len(whole)) < e.Total {
		s.partial = whole
		return nil
	}
	return [][]byte{whole}
}

// withRoom makes room for a whole proposal at once, so that it is not copied as it grows.
//
// Growing a slice would clear and copy it in one step that cannot be interrupted. Go's collector would stop every
// other goroutine, the heartbeats' included, and then wait for that. make clears in short steps.
func withRoom(pieces []byte, total int) []byte {
	if cap(pieces) >= total {
		return pieces
	}
	roomy := make([]byte, 0, total)
	for piece := range slices.Chunk(pieces, write.MaxEntryBytes) {
		roomy = append(roomy, piece...)
		runtime.Gosched()
	}
	return roomy
}
