package clusterport

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// In Redis Cluster each primary has its own functions. So clients send a change to all of them, and report a failure
// unless each succeeds. Here the shards share their functions, and all but the first would find the change made.

var libraryExists = regexp.MustCompile(`^ERR Library '?(\w+)'? already exists$`)

// repeated is the session.ClusterPort's. By now this node has the shared state in which the command failed.
func (s *service) repeated(name string, args [][]byte, failure string) reply.Value {
	existing := libraryExists.FindStringSubmatch(failure)
	switch {
	case name == "function|delete" && failure == "ERR Library not found":
		return ok
	case name == "function|load" && existing != nil && s.hasLibraries(args[len(args)-1]):
		return reply.Text(existing[1])
	case name == "function|restore" && existing != nil:
		sources, err := rdb.ReadFunctions(args[2])
		if err == nil && s.hasLibraries(sources...) {
			return ok
		}
	}
	return nil
}

// hasLibraries reports whether each source is loaded, byte for byte. Another of the same name is a real conflict.
func (s *service) hasLibraries(sources ...[]byte) bool {
	loaded := s.router.Machine.Libraries()
	for _, source := range sources {
		if !slices.ContainsFunc(loaded, func(other []byte) bool { return bytes.Equal(source, other) }) {
			return false
		}
	}
	return true
}
