package tracking

import (
	"slices"
	"strings"
)

// maxGatheredBytes is how much an entry may gather before some is sent ahead of its end.
const maxGatheredBytes = 1 << 20

type change struct {
	key string
	by  *Tracker
}

func (t *Table) gather(key []byte, by *Tracker) {
	for length := range t.lengths {
		if length > len(key) || t.prefixes[string(key[:length])] == nil {
			continue
		}
		if t.gathered == nil {
			t.gathered = map[string][]change{}
		}
		name := string(key)
		t.gathered[name[:length]] = append(t.gathered[name[:length]], change{name, by})
		t.gatheredBytes += len(key) + nameOverhead
	}
	if t.gatheredBytes > maxGatheredBytes {
		t.broadcast()
	}
}

// Broadcast follows each log entry. For each prefix it sends the keys that have changed as one message.
func (t *Table) Broadcast() {
	if t.Len() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.broadcast()
}

func (t *Table) broadcast() {
	for prefix, changes := range t.gathered {
		slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.key, b.key) })
		for tr := range t.prefixes[prefix] {
			var keys []string
			for _, c := range changes {
				if (c.by != tr || !tr.NoLoop.Load()) && (c.by != elsewhere || !tr.Relay) {
					keys = append(keys, c.key)
				}
			}
			if keys != nil {
				tr.Invalidate(slices.Compact(keys))
			}
		}
	}
	t.gathered, t.gatheredBytes = nil, 0
}

// Prefixes returns, in order, those that any tracker but a relay has.
func (t *Table) Prefixes() (wanted []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for prefix, trackers := range t.prefixes {
		for tr := range trackers {
			if !tr.Relay {
				wanted = append(wanted, prefix)
				break
			}
		}
	}
	slices.Sort(wanted)
	return wanted
}
