package command

// CategoriesAtLevelOne is Categories as a script's permissions see them at level 1.
func (s *Spec) CategoriesAtLevelOne() []string { return s.derivedCategories() }

// NeedsRoom reports whether the command is refused when memory is full.
func (s *Spec) NeedsRoom(atLevelOne bool) bool {
	return s.Is(Grows) || (atLevelOne && s.Is(GrowsAtLevelOne))
}

// AtLevelOne returns the row as a log entry of level 1 sees it. Which arguments are keys is part of an
// entry's meaning even if the command then fails: dead keys are removed, and a script sees ACL errors.
func (r *Row[H]) AtLevelOne() *Row[H] {
	if r.Keys.FindAtLevelOne == nil {
		return r
	}
	old := *r
	old.Keys.Find = r.Keys.FindAtLevelOne
	return &old
}
