package dump

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
)

// Lock declares the state of IMPORT LOCK.
var Lock = &engine.Family{
	SectionName: "import lock", SectionLevel: level.Two,
	Section: func() engine.Section { return new(engine.ImportLock) },
}

// lock is IMPORT LOCK name token. The lock goes with the name, so it outlives a run that is killed.
func lock(c *engine.Call) error {
	p, err := own(c)
	if err != nil {
		return err
	}
	if !c.Lock.Held {
		*c.Lock = engine.ImportLock{Held: true, Holder: p.name, Since: c.Now}
	}
	c.Lock.LastStep = c.Now
	c.Out.OK()
	return nil
}

// isBranch reports whether an import's name is that of the lock's holder, " #" and anything. It then works under
// that lock, with steps and a position of its own, and ends with it. Each master of a Redis Cluster has one.
func isBranch(name string, lock *engine.ImportLock) bool {
	return lock.Held && strings.HasPrefix(name, lock.Holder+" #")
}

// checkLock refuses a command that names another import than the one that holds the lock.
func checkLock(c *engine.Call) error {
	if c.Lock.Held && c.Lock.Holder != string(c.Args[2]) && !isBranch(string(c.Args[2]), c.Lock) {
		return c.Lock.Refusal()
	}
	return nil
}

// Import describes the import that holds the lock.
type Import struct {
	Name string
	// Position is what the importer gave with its latest step.
	Position string
	// Since is when it took the lock, and LastStep when it was last heard of.
	Since, LastStep keyspace.Millis
}

// Locking returns the import that holds the lock, or nil.
func Locking(s *engine.State) *Import {
	if !s.Lock.Held {
		return nil
	}
	holder := &Import{Name: s.Lock.Holder, Since: s.Lock.Since, LastStep: s.Lock.LastStep}
	for _, p := range *engine.SectionOf[*imports](s) {
		if p.name == holder.Name {
			holder.Position = p.position
		}
	}
	return holder
}
