package sorting

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/data/hashes"
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Patterns multiply a command's work, so each use of one is charged its bytes and a fixed sum. The
// charge depends on content alone, so every node fails alike.
const (
	fetchBudget = 512 << 20
	fetchCharge = 64

	errOverBudget resp.Error = "ERR the BY and GET patterns of SORT would read more than 512 MiB"
)

// pattern is an argument of BY or GET: "#", or "prefix*suffix", perhaps followed by "->field".
type pattern struct {
	self, starred         bool
	prefix, suffix, field []byte
}

func parsePattern(text []byte) pattern {
	p := pattern{self: string(text) == "#"}
	p.prefix, p.suffix, p.starred = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, field
	}
	return p
}

// fetcher follows the patterns of one command.
type fetcher struct {
	c     *engine.Call
	key   []byte
	spent int
}

// fetch returns what the pattern names for an element. It may remove a dead key, which is a write,
// so neither the element nor an earlier result that is still needed may point into storage.
func (f *fetcher) fetch(p *pattern, element []byte) (value []byte, found bool, err error) {
	f.c.Meter().Charge(meter.Visit)
	value, found = element, p.self
	if p.starred {
		f.key = append(append(append(f.key[:0], p.prefix...), element...), p.suffix...)
		if !f.c.Reaches(f.c.DB, f.key) {
			return nil, false, engine.ErrOtherSlot
		}
		value, found = f.read(p.field)
	}
	f.spent += fetchCharge + len(f.key) + len(p.field) + len(value)
	if f.spent > fetchBudget {
		return nil, false, errOverBudget
	}
	if !found {
		return nil, false, nil
	}
	return value, true, nil
}

func (f *fetcher) read(name []byte) ([]byte, bool) {
	switch e, _ := f.c.Lookup(f.key); {
	case name == nil && e.Type == keyspace.String:
		return strs.Bytes(e), true
	case name != nil && e.Type == keyspace.Hash:
		field, found := hashes.Get(f.c, e, name)
		return field.Value, found
	}
	return nil, false
}
