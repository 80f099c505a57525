package keyspace

import "runtime"

// WarmKeys is how many keys a Warmer holds.
const WarmKeys = 16

// A Warmer brings keys that are about to be used into the processor's cache.
//
// A lookup is a chain of three or four loads from memory, each waiting for the last, and that wait
// is most of its cost. Loads for different keys can overlap, so a Warmer takes several keys through
// one link of the chain at a time. It counts as a read, and changes no result.
type Warmer struct {
	count  int
	probes [WarmKeys]probe
}

type probe struct {
	segment *segment
	hash    uint64
	home    int
	ref     ref
	writes  bool
	// The record's children in the timer heap are those from firstChild up to childrenEnd.
	firstChild, childrenEnd int
}

// Add notes a key. One past WarmKeys, or too long to lie in its record, is passed over.
func (w *Warmer) Add(d *DB, key []byte) { w.add(d, key, false) }

// AddForWrite is Add for a key that is about to be changed, which touches more memory.
func (w *Warmer) AddForWrite(d *DB, key []byte) { w.add(d, key, true) }

func (w *Warmer) add(d *DB, key []byte, writes bool) {
	if w.count == WarmKeys || len(key) > maxRecord {
		return
	}
	h := d.ks.hash(key)
	if t := d.tables[h>>partitionShift]; t != nil {
		w.probes[w.count] = probe{segment: t.spans[t.locate(h, key)].segment, hash: h, writes: writes}
		w.count++
	}
}

// Warm loads the keys that have been added, and forgets them.
func (w *Warmer) Warm() {
	probes, loaded := w.probes[:w.count], 0
	for i := range probes {
		p := &probes[i]
		p.home = p.segment.home(p.segment.tag(p.hash))
	}
	for i := range probes {
		p := &probes[i]
		loaded += int(p.segment.slots[p.home])
		if p.writes {
			loaded += p.segment.queued + p.segment.live + p.segment.room
		}
	}
	found := probes[:0]
	for i := range probes {
		p := &probes[i]
		tag := p.segment.tag(p.hash)
		for _, sl := range p.segment.slots[p.home:] {
			if sl.tag() == tag {
				p.ref, p.writes = sl.ref(), p.writes && sl.timed()
				found = append(found, *p)
			}
			if sl == 0 || sl.tag() >= tag {
				break
			}
		}
	}
	for i := range found {
		loaded += int(found[i].segment.at(found[i].ref).header())
	}
	for i := range found {
		// A record often runs into the next cache line.
		r := found[i].segment.at(found[i].ref)
		loaded += int(r[r.size()-1])
	}
	runtime.KeepAlive(loaded + warmTimers(found))
	*w = Warmer{}
}

// warmTimers loads the records with which a later deadline is first compared.
func warmTimers(found []probe) (loaded int) {
	for i := range found {
		p := &found[i]
		if !p.writes {
			continue
		}
		timers := p.segment.timers
		if first := 2*p.segment.at(p.ref).timer() + 1; first < len(timers) {
			p.firstChild, p.childrenEnd = first, min(first+2, len(timers))
			loaded += int(timers[first])
		}
	}
	for i := range found {
		p := &found[i]
		for _, child := range p.segment.timers[p.firstChild:p.childrenEnd] {
			loaded += int(p.segment.at(child)[timerAt])
		}
	}
	return loaded
}
