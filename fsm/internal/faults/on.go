//go:build faults

package faults

// Present names the bug, and is set before any entry is applied.
var Present string

// Bug reports whether that is this one.
func Bug(name string) bool { return name == Present }
