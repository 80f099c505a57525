package store

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// Skipped is an entry whose commands a recovery leaves out.
type Skipped struct {
	Index    uint64
	Payloads [][]byte
	// Unreadable says why the payloads are not known, if they are not.
	Unreadable error
}

// skip empties an entry of its commands. The envelope stays, with its origin and sequence number: so the origin's
// next entry still follows it, and a copy that the origin sent again is still refused as a duplicate.
func (s *Salvage) skip(log logFile, entry *raft.Log) error {
	if entry.Type != raft.LogCommand {
		return fmt.Errorf("cannot skip entry %d: it holds no commands", entry.Index)
	}
	var e format.Entry
	if err := e.Decode(entry.Data); err != nil {
		s.Skipped = append(s.Skipped, Skipped{Index: entry.Index, Unreadable: err})
		entry.Type, entry.Data = raft.LogNoop, nil
		return nil
	}
	if len(e.Parts) == 0 {
		return fmt.Errorf("cannot skip entry %d: it holds no commands", entry.Index)
	}
	lost := Skipped{Index: entry.Index, Payloads: e.Parts}
	if e.Kind == format.Piece {
		if e.Offset+uint64(len(e.Parts[0])) != e.Total {
			return fmt.Errorf("cannot skip entry %d: it is a piece of a write that a later entry completes",
				entry.Index)
		}
		lost.Payloads, lost.Unreadable = joinPieces(log, entry.Index, e)
		// An empty batch makes every node drop the pieces that it holds.
		e.Kind, e.Offset, e.Total = format.Batch, 0, 0
	}
	s.Skipped = append(s.Skipped, lost)
	e.Parts = nil
	entry.Data = e.Encode()
	format.Seal(entry.Data, e.Term, e.Stamp, e.Seed)
	return nil
}

// joinPieces goes back through the log for the pieces before the last, and returns the write that they make up.
func joinPieces(log logFile, index uint64, last format.Entry) ([][]byte, error) {
	whole := make([]byte, last.Total)
	copy(whole[last.Offset:], last.Parts[0])
	var entry raft.Log
	var e format.Entry
	for missing, seq := last.Offset, last.Seq-1; missing > 0; {
		index--
		if log.read(index, &entry) != nil {
			return nil, fmt.Errorf("it ends a write of %d bytes whose start has left the log", last.Total)
		}
		if entry.Type != raft.LogCommand || e.Decode(entry.Data) != nil || e.Kind != format.Piece {
			continue
		}
		// Batches between the pieces leave gaps in their sequence numbers.
		earlier := e.Origin == last.Origin && e.Boot == last.Boot && e.Seq <= seq
		if earlier && e.Offset+uint64(len(e.Parts[0])) == missing {
			copy(whole[e.Offset:], e.Parts[0])
			missing, seq = e.Offset, e.Seq-1
		}
	}
	return [][]byte{whole}, nil
}
