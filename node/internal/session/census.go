package session

import "github.com/mayfly/mayfly/node/internal/wire"

// Census sums up the connections.
type Census struct {
	Watching int
	// LargestInput and LargestOutput are the most bytes that one connection holds of each.
	LargestInput, LargestOutput int
}

// Census visits every connection.
func (s *Server) Census() (census Census) {
	for _, c := range s.allSessions() {
		c.edit(func() { census.Watching += min(c.watched, 1) })
		memory := c.conn.Memory
		input := memory.Held(wire.Input) + memory.Held(wire.Commands) + memory.Held(wire.Transaction)
		census.LargestInput = max(census.LargestInput, input)
		census.LargestOutput = max(census.LargestOutput, memory.Held(wire.Replies)+memory.Held(wire.Backlog))
	}
	return census
}
