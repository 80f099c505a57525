// Package upgrade tests today's build against the previous release, which it
// builds from the repository's history: that the two apply a log alike, and that
// a cluster moves from one to the other, and back, without a client noticing.
// The tests need the build tag "integration".
package upgrade
