package documents

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/data/jsonpath"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const errNotAtRoot resp.Error = "ERR new objects must be created at the root"

// placement is where a value is to go: over the matches or, if adds is set, inside the one match under the name.
type placement struct {
	matches []jsonpath.Match
	adds    bool
	name    []byte
}

// place finds the values that a path names in a document or else, if allowed, the object that lacks it.
func (t *target) place(m *meter.Meter, mayAdd bool) (p placement, err error) {
	p.matches, err = t.path.Locate(m, t.root())
	if err != nil || len(p.matches) > 0 || !mayAdd {
		p.matches = outermost(m, p.matches)
		return p, err
	}
	parent, name, endsInName := t.path.CutName()
	switch {
	case !t.path.IsSingular():
		return p, resp.Error("ERR wrong static path")
	case !endsInName:
		return p, resp.Error("ERR array index out of range")
	}
	parents, err := parent.Locate(m, t.root())
	if len(parents) == 1 && parents[0].Kind() == document.Object {
		p = placement{parents, true, name}
	}
	return p, err
}

func (p *placement) put(ed *document.Editor, v document.Parsed) error {
	if p.adds {
		return asReply(ed.Add(p.matches[0].At, p.name, v))
	}
	for _, match := range p.matches {
		if err := ed.Set(match.At, v); err != nil {
			return asReply(err)
		}
	}
	return nil
}

// assignment is the arguments of one JSON.SET.
type assignment struct {
	value              document.Parsed
	ifMissing, ifFound bool
}

// assign changes the target's entry, which the caller stores, and reports whether it has. Unless
// inPlace is set, what is stored stays as it is.
func (t *target) assign(c *engine.Call, a assignment, inPlace bool) (done bool, err error) {
	switch {
	case !t.found && a.ifFound, t.found && a.ifMissing && t.path.IsRoot():
		return false, nil
	case t.path.IsRoot():
		t.entry = document.WithRoot(t.entry, a.value)
		return true, nil
	case !t.found:
		return false, errNotAtRoot
	}
	p, err := t.place(c.Meter(), !a.ifFound)
	if err != nil || len(p.matches) == 0 || (a.ifMissing && !p.adds) {
		return false, err
	}
	ed := t.editor(c, inPlace && len(p.matches) == 1)
	if err := p.put(&ed, a.value); err != nil {
		return false, err
	}
	t.entry = ed.Entry()
	return true, nil
}

func set(c *engine.Call) error {
	var a assignment
	for _, option := range c.Args[4:] {
		a.ifMissing, a.ifFound = resp.Is(option, "nx"), resp.Is(option, "xx")
		if len(c.Args) > 5 || a.ifMissing == a.ifFound {
			return resp.ErrSyntax
		}
	}
	t, err := open(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	a.value, err = parseValue(c, c.Args[3])
	if err != nil {
		return err
	}
	done, err := t.assign(c, a, true)
	if !done {
		c.Out.Null()
		return err
	}
	t.store(c, t.entry)
	c.Out.OK()
	return nil
}

// mset works on drafts, and stores them once none can fail.
func mset(c *engine.Call) error {
	if len(c.Args)%3 != 1 {
		return c.Spec.ArityError()
	}
	var changed []target
	var growth int64
	places := map[string]int{}
	for args := c.Args[1:]; len(args) > 0; args = args[3:] {
		c.Meter().Charge(5*meter.Allocation + meter.Copy(len(args[0])))
		t, err := open(c, args[0], args[1])
		if err != nil {
			return err
		}
		place, again := places[string(t.key)]
		if again {
			t.entry, t.found = changed[place].entry, true
		}
		value, err := parseValue(c, args[2])
		if err != nil {
			return err
		}
		before := t.root().Size()
		done, err := t.assign(c, assignment{value: value}, false)
		growth += t.root().Size() - before
		switch {
		case err != nil:
			return err
		case again:
			changed[place] = t
		case done:
			// Storing another key may move the bytes that this points to.
			t.entry.Channel = bytes.Clone(t.entry.Channel)
			places[string(t.key)] = len(changed)
			changed = append(changed, t)
		}
	}
	// A value goes to every match, so short arguments can fill each of many documents. Like other
	// writes this one may pass maxmemory, but not by more than a document.
	if growth > document.MaxBytes && !c.HasRoom(growth, growth) {
		return engine.ErrOutOfMemory
	}
	for i := range changed {
		changed[i].store(c, changed[i].entry)
	}
	c.Out.OK()
	return nil
}
