package once

import "math/bits"

const (
	// The index is in parts, so that rebuilding one never holds up the log for long.
	partBits   = 8
	leastSlots = 16
)

// part is a hash table with linear probing, from a token's hash to its record.
//
// Nothing is deleted from it. A slot whose record lies before the head of the queue is stale: a
// new token may take it, and a rebuild leaves it out. So purging a token costs nothing here.
type part struct {
	// slots is empty, or has a power of two of them, of which at least a quarter were never used.
	slots []slot
	used  int
}

// slot has a hash of zero until it is first used.
type slot struct {
	hash uint64
	at   position
}

// probe returns the nth slot to try for a hash.
func (s *part) probe(hash uint64, n int) *slot {
	return &s.slots[(hash+uint64(n))&uint64(len(s.slots)-1)]
}

func (s *part) put(entry slot, head position) {
	if 4*(s.used+1) > 3*len(s.slots) {
		s.rebuild(head)
	}
	for n := 0; ; n++ {
		free := s.probe(entry.hash, n)
		if free.hash == 0 {
			s.used++
		} else if !free.at.before(head) {
			continue
		}
		*free = entry
		return
	}
}

// rebuild leaves the part less than half full.
func (s *part) rebuild(head position) {
	live := s.slots[:0]
	for _, entry := range s.slots {
		if entry.hash != 0 && !entry.at.before(head) {
			live = append(live, entry)
		}
	}
	*s = part{slots: make([]slot, max(leastSlots, 1<<bits.Len(uint(2*len(live)))))}
	for _, entry := range live {
		s.put(entry, head)
	}
}
