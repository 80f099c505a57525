package keyspace

// ref is the address of a record in its slab, in units of recordAlign.
type ref uint16

const (
	refsPerPage = pageSize / recordAlign
	// maxPages is never reached. A slab holds at most maxLive bytes and half as many dead ones,
	// give or take a record, and wastes under maxRecord in each page: that comes to 28 pages.
	maxPages = 32
)

// slab is the storage of one segment. Records are added at the end, so adding one never moves
// another: the arguments of a Put can alias the very slab that it writes. A record that is dropped
// leaves a hole until the segment copies the living into a fresh slab.
//
// A slab that was cloned for a view's sake starts out borrowing every page and spill of its origin,
// and copies each only when it first has to change it.
type slab struct {
	ks     *Keyspace
	spills []spill
	// vacant counts the spills that belong to no record. They form a list from firstVacant.
	vacant, firstVacant int
	// live counts the bytes of records and of their spill structs, and dead those of the holes in the pages.
	live, dead int
	// spilled sums the charges of the spills.
	spilled int64
	// origin is where to charge what the slab stops borrowing.
	origin *hold
	// borrowed has a bit for each page that a view may be reading.
	borrowed  uint32
	pageCount int
	// room is the number of unused bytes at the end of the last page.
	room  int
	pages [maxPages]*page
}

// at returns a record for reading.
func (s *slab) at(r ref) record {
	return s.pages[r/refsPerPage%maxPages][r%refsPerPage*recordAlign:]
}

// edit returns a record for writing. Earlier results of at may no longer follow changes to the page.
func (s *slab) edit(r ref) record {
	if i := r / refsPerPage; s.borrowed&(1<<i) != 0 {
		p := s.ks.memory.newPage()
		*p = *s.pages[i]
		s.pages[i] = p
		s.borrowed &^= 1 << i
		s.ks.memory.charge(s.origin, pageSize)
	}
	return s.at(r)
}

func (s *slab) allocate(size int) (ref, record) {
	if size > s.room {
		s.pages[s.pageCount] = s.ks.memory.newPage()
		s.pageCount++
		s.room = pageSize
	}
	r := ref((s.pageCount*pageSize - s.room) / recordAlign)
	s.room -= size
	s.live += size
	return r, s.edit(r)
}

func (s *slab) free(size int) {
	s.live -= size
	s.dead += size
}

// add stores a new key.
func (s *slab) add(key []byte, e *Entry, hint uint32) ref {
	h, size := layout(key, e)
	if h.has(spilled) {
		h = h.withSpill(s.addSpill(spill{}))
	}
	at, r := s.allocate(size)
	r.setHint(hint)
	s.write(r, h, key, e)
	return at
}

// replace stores a new entry for the key at old, in the same place if it can.
func (s *slab) replace(old ref, key []byte, e *Entry) ref {
	prev := s.at(old)
	was, wasSize := prev.header(), prev.size()
	h, size := layout(key, e)
	switch {
	case h.has(spilled) && was.has(spilled):
		h = h.withSpill(was.spill())
	case h.has(spilled):
		h = h.withSpill(s.addSpill(spill{}))
	case was.has(spilled):
		s.dropSpill(was.spill())
	}
	// With the same flags and no channel, only the value changes, so no source is overwritten
	// before it has been read.
	if size == wasSize && h&flagMask == was&flagMask && !h.has(hasChannel) {
		s.write(s.edit(old), h, key, e)
		return old
	}
	s.free(wasSize)
	at, r := s.allocate(size)
	r.setHint(prev.hint().Load())
	s.write(r, h, key, e)
	return at
}

func (s *slab) write(r record, h header, key []byte, e *Entry) {
	r.write(h, key, e)
	if h.has(spilled) {
		s.writeSpill(h, key, e)
	}
}

func (s *slab) drop(r record) {
	s.free(r.size())
	if h := r.header(); h.has(spilled) {
		s.dropSpill(h.spill())
	}
}

func (s *slab) addCopy(r record) (ref, record) {
	size := r.size()
	at, moved := s.allocate(size)
	copy(moved, r[:size])
	return at, moved
}

// adopt copies a record, and takes its spill, from a slab that is about to be discarded.
func (s *slab) adopt(from *slab, r record) ref {
	at, moved := s.addCopy(r)
	if h := r.header(); h.has(spilled) {
		moved.setHeader(h.withSpill(s.addSpill(from.spills[h.spill()])))
	}
	return at
}

// discard gives up the pages of a slab that no view holds.
func (s *slab) discard() {
	for i, p := range s.pages[:s.pageCount] {
		if s.borrowed&(1<<i) != 0 {
			s.ks.memory.charge(s.origin, pageSize)
		} else {
			s.ks.memory.recycle(p)
		}
	}
}

func (s *slab) key(r record) []byte {
	h := r.header()
	if h.has(longNames) {
		return s.spills[h.spill()].rare.names.key
	}
	return r.cut(h.keyAt(), h.keyLen())
}

// read fills in a zero Entry and returns the key.
func (s *slab) read(r record, e *Entry) (key []byte) {
	key = r.read(e)
	if h := r.header(); h.has(spilled) {
		sp := &s.spills[h.spill()]
		e.Packed, e.Object = sp.value(), sp.object()
		if h.has(longNames) {
			key, e.Channel = sp.rare.names.key, sp.rare.names.channel
		}
	}
	return key
}

// charged returns the Size and the Deadline that a record's entry had when it was stored. Its
// Object may have been changed since.
func (s *slab) charged(r record) (int64, Deadline) {
	var e Entry
	key := s.read(r, &e)
	size := e.sizeWithoutValue(key)
	if h := r.header(); h.has(spilled) {
		return size + s.spills[h.spill()].charge(), e.Deadline
	}
	return size + int64(len(e.Packed)), e.Deadline
}
