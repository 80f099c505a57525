package documents

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/jsonpath"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	errWrongType resp.Error = "Existing key has wrong Redis type"
	errNoKey     resp.Error = "ERR could not perform this operation on a key that doesn't exist"
	errNoPath    resp.Error = "ERR Path does not exist"
)

// asReply turns an error of package document, which is always the client's mistake, into a reply.
func asReply(err error) error {
	if err == nil {
		return nil
	}
	return resp.Error("ERR " + err.Error())
}

func parseValue(c *engine.Call, text []byte) (document.Parsed, error) {
	v, err := document.Parse(c.Meter(), text)
	return v, asReply(err)
}

// target is a key's document, if it has one, and a path into it.
type target struct {
	key   []byte
	entry keyspace.Entry
	found bool
	path  jsonpath.Path
}

func open(c *engine.Call, key, path []byte) (t target, err error) {
	t.path, err = jsonpath.Parse(c.Meter(), path)
	if err != nil {
		return t, err
	}
	t.key = key
	t.entry, t.found = c.Lookup(key)
	if t.found && t.entry.Type != keyspace.JSON {
		return t, errWrongType
	}
	return t, nil
}

var legacyRoot = []byte(".")

// openOptional is open for a command whose arguments, from the position on, are a key and perhaps a path.
func openOptional(c *engine.Call, keyAt int) (target, error) {
	switch len(c.Args) - keyAt {
	case 1:
		return open(c, c.Args[keyAt], legacyRoot)
	case 2:
		return open(c, c.Args[keyAt], c.Args[keyAt+1])
	}
	return target{}, c.Spec.ArityError()
}

func (t *target) root() document.Value { return document.Root(t.entry) }

// editor returns one that works in place if it is to make a single change. Several could fail halfway.
func (t *target) editor(c *engine.Call, single bool) document.Editor {
	if !single {
		return document.Draft(t.entry)
	}
	if t.entry.Object != nil {
		t.entry = c.Mutable(t.key)
	}
	return document.Edit(t.entry)
}

// store ends a change, and announces it by the command's name.
func (t *target) store(c *engine.Call, e keyspace.Entry) {
	c.Store(t.key, e)
	c.Notify(setting.EventModule, c.Spec.Name, t.key)
}

// lastFirst returns the matches' positions in an order in which changing one value, or removing it, moves
// none of those that are still to come: the reverse of the document's. Repeats keep their order.
func lastFirst(m *meter.Meter, matches []jsonpath.Match) []int {
	if len(matches) == 1 {
		return onlyMatch
	}
	order := make([]int, len(matches))
	for i, match := range matches {
		order[i] = i
		m.Charge(meter.Search(len(matches)) * meter.Work(2+len(match.At)/8))
	}
	slices.SortFunc(order, func(a, b int) int {
		if places := slices.Compare(matches[b].At, matches[a].At); places != 0 {
			return places
		}
		return a - b
	})
	return order
}

var onlyMatch = []int{0}

// outermost returns the matches that are not inside others, each once, in the order of lastFirst.
func outermost(m *meter.Meter, matches []jsonpath.Match) []jsonpath.Match {
	if len(matches) < 2 {
		return matches
	}
	var kept []jsonpath.Match
	for _, i := range slices.Backward(lastFirst(m, matches)) {
		if at := matches[i].At; len(kept) == 0 || !within(at, kept[len(kept)-1].At) {
			kept = append(kept, matches[i])
		}
	}
	slices.Reverse(kept)
	return kept
}

func within(inner, outer document.Location) bool {
	return len(inner) >= len(outer) && slices.Equal(inner[:len(outer)], outer)
}
