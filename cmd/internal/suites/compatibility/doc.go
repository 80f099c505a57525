// Package compatibility tests two promises: that docs/reference/compatibility.md lists
// the commands of today's build, and that today's build opens the data folders
// of earlier ones.
package compatibility
