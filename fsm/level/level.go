// Package level numbers the rules by which log entries are applied.
//
// Every node applies every entry, some with the previous release during an
// upgrade, and again on replay. So whatever changes a stored result, a bug fix
// included, takes effect at a level: an entry from before the cluster reached
// that level keeps its old meaning. Each package keeps those old rules in a file
// named for their level, such as level1.go.
package level

// The levels. A release adds at most one.
const (
	// One is the first release. Its nodes announce 0, which means the same.
	One = 1
	// Two adds budgets for work and memory, and Lua 5.1's exact meaning.
	Two = 2

	// Newest is the level of this build.
	Newest = Two
)
