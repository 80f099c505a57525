package stream

// A group's lag is the entries added less those it has read, which holds only
// while no entry ahead of it has been removed. The rules here decide when the
// figures can be trusted, and give the answers that Redis gives.

// Advance moves the group past the next entry, which has the ID. The stream's
// first entry has the ID first.
func (e Editor) Advance(id, first ID) {
	s := e.stream
	if e.Read != Unknown && !e.LastID.Less(first) && !s.hasGapFrom(e.LastID) {
		e.Read++
	} else if s.Added != 0 {
		e.Read = s.addedUpTo(id, first)
	}
	e.LastID = id
}

// Lag returns how many entries the group has yet to read, if that can be told.
func (s *Stream) Lag(g *Group) (lag int64, known bool) {
	first, _ := s.First()
	switch {
	case s.Added == 0 || s.length == 0:
		return 0, true
	case g.LastID.Less(first.ID) && s.MaxDeletedID.Less(first.ID):
		return int64(s.length), true
	case g.Read != Unknown && !s.hasGapFrom(g.LastID):
		return s.Added - g.Read, true
	}
	read := s.addedUpTo(g.LastID, first.ID)
	return s.Added - read, read != Unknown
}

func (s *Stream) hasGapFrom(id ID) bool { return s.MaxDeletedID != ID{} && !s.MaxDeletedID.Less(id) }

// addedUpTo counts the entries ever added up to an ID, in a stream that is not
// empty. That is known only at its two ends.
func (s *Stream) addedUpTo(id, first ID) int64 {
	switch {
	case id != ID{} && id.Less(s.MaxDeletedID):
		return Unknown
	case id == s.LastID:
		return s.Added
	case !s.MaxDeletedID.Less(first) || first.Less(id):
		return Unknown
	case id == first:
		return s.Added - int64(s.length) + 1
	}
	return s.Added - int64(s.length)
}
