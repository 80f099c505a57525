package keyspace

const (
	// CursorLimit is above every cursor, so that a client that holds one in a double loses nothing.
	CursorLimit = 1 << 53

	// A cursor is the top bits of a hash.
	cursorShift = 64 - 53
)

// Scan visits keys in (hash, key) order from cursor, which is zero at the start. It stops once it
// has visited count keys (at least one) and every key that shares the last one's cursor. It returns
// the cursor of the next key, or zero if there is none. A cursor is valid in any keyspace with the
// same seed. fn must not write.
func (d *DB) Scan(cursor uint64, count int, fn func(key []byte, e Entry)) uint64 {
	return d.scan(cursor, count, false, fn)
}

// ScanVolatile is Scan over the keys whose Due is not zero.
func (d *DB) ScanVolatile(cursor uint64, count int, fn func(key []byte, e Entry)) uint64 {
	return d.scan(cursor, count, true, fn)
}

func (d *DB) scan(cursor uint64, count int, timedOnly bool, fn func(key []byte, e Entry)) (next uint64) {
	if cursor >= CursorLimit {
		return 0
	}
	count = max(count, 1)
	var last uint64
	d.walk(cursor<<cursorShift, timedOnly, func(s *segment, r record) bool {
		var e Entry
		key := s.read(r, &e)
		count--
		if count <= 0 {
			at := d.ks.hash(key) >> cursorShift
			if count < 0 && at != last {
				next = at
				return false
			}
			last = at
		}
		fn(key, e)
		return true
	})
	return next
}

// walk visits in order the records whose hash is at least from, until fn returns false.
func (d *DB) walk(from uint64, timedOnly bool, fn func(*segment, record) bool) {
	for _, t := range d.tables[from>>partitionShift:] {
		if t == nil || timedOnly && len(t.queue) == 0 {
			continue
		}
		from = max(from, t.spans[0].lo)
		first := t.locate(from, nil)
		for i, sp := range t.spans[first:] {
			s := sp.segment
			if timedOnly && len(s.timers) == 0 {
				continue
			}
			slots := s.slots
			if i == 0 {
				slots = slots[s.seek(from):]
			}
			for _, sl := range slots {
				if sl != 0 && (!timedOnly || sl.timed()) && !fn(s, s.at(sl.ref())) {
					return
				}
			}
		}
	}
}
