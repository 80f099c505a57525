package bitmaps

// knownAtLevelOne reports whether the operator is AND, OR, XOR or NOT. Any other is a syntax error there.
func (op operator) knownAtLevelOne() bool { return op.finish == nil }
