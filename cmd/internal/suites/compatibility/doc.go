// Package compatibility tests that today's build opens the data folders of
// earlier ones.
package compatibility
