//go:build !faults

// Package faults holds the ways in which a test can make a node misbehave. They
// exist only in a build with the tag "faults"; in any other they do nothing.
package faults

import "time"

// WallClock reads the machine's clock.
func WallClock() time.Time { return time.Now() }

// NoDedup reports whether an entry that is sent twice is applied twice.
func NoDedup() bool { return false }

// Disk comes before each write to the data folder, which its error prevents.
func Disk() error { return nil }

// Hasten returns one of the node's long waits, which a test may shorten.
func Hasten(wait time.Duration) time.Duration { return wait }

// HastenDisk is Hasten for the time allowed to a write.
func HastenDisk(wait time.Duration) time.Duration { return wait }

// Reboot returns a suffix for the kernel's boot ID.
func Reboot() string { return "" }

// Bug reports whether a test has put the named bug back, to show that it finds it.
func Bug(string) bool { return false }
