package importer

import "github.com/mayfly/mayfly/fsm/rdb"

// A value can turn out to be unreadable after some of its pieces. So the pass that checks a file notes
// such keys, and the pass that loads it leaves out all their pieces.

type keyName struct {
	db   int
	name string
}

// skippingChecker is a checker that notes and reports what cannot be read.
type skippingChecker struct {
	*checker
	options *Options
	// before is the summary from before the latest key that had a piece.
	before Summary
	latest *keyName
}

func (c *skippingChecker) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	if first {
		c.before, c.latest = c.Summary, &keyName{key.DB, string(key.Name)}
	}
	return c.checker.Piece(key, piece, first)
}

func (c *skippingChecker) Skipped(key *rdb.Key, cause string) error {
	if key == nil {
		c.options.report("skipped: %s", cause)
		return nil
	}
	if name := (keyName{key.DB, string(key.Name)}); c.latest != nil && name == *c.latest {
		c.Keys, c.Dead = c.before.Keys, c.before.Dead
		c.partlyRead[name] = true
	}
	c.Unreadable++
	c.options.report("skipped key %.80q in database %d: %s", key.Name, key.DB, cause)
	return nil
}
