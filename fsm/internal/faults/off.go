//go:build !faults

// Package faults lets a test put a bug back into the state machine. That takes a build with the tag "faults".
package faults

// Bug reports whether a test has put the named bug back, to show that it finds it.
func Bug(string) bool { return false }
