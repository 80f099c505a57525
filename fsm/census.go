package fsm

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/script"
	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
)

// Census counts the state outside the keyspace.
type Census struct {
	Scripts, Libraries, Functions int
	// ScriptBytes and LibraryBytes are the lengths of the sources.
	ScriptBytes, LibraryBytes int
	// WatchedKeys are those of all nodes' clients.
	WatchedKeys int
}

// Libraries returns the sources of the libraries of functions.
func (m *Machine) Libraries() (sources [][]byte) {
	m.reading(0, func(step *engine.Step) { sources = script.Libraries(step.State) })
	return sources
}

// Census takes the read lock, and scans nothing.
func (m *Machine) Census() (c Census) {
	m.reading(0, func(step *engine.Step) {
		c.Scripts, c.ScriptBytes = script.CountScripts(step.State)
		c.Libraries, c.Functions, c.LibraryBytes = script.CountLibraries(step.State)
		c.WatchedKeys = tx.WatchedKeys(step.State)
	})
	return c
}
