package command

// CategoriesAtLevelOne is Categories as a script's permissions see them at level 1.
func (s *Spec) CategoriesAtLevelOne() []string { return s.derivedCategories() }

// NeedsRoom reports whether the command is refused when memory is full.
func (s *Spec) NeedsRoom(atLevelOne bool) bool {
	return s.Is(Grows) || (atLevelOne && s.Is(GrowsAtLevelOne))
}
