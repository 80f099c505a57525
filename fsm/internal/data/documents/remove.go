package documents

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/jsonpath"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace/document"
)

func del(c *engine.Call) error {
	t, err := openOptional(c, 1)
	if err != nil {
		return err
	}
	var matches []jsonpath.Match
	if t.found {
		matches, err = t.path.Locate(c.Meter(), t.root())
		matches = outermost(c.Meter(), matches)
	}
	c.Out.Int(len(matches))
	if len(matches) == 0 {
		return err
	}
	if !t.path.IsRoot() {
		ed := t.editor(c, len(matches) == 1)
		for _, match := range matches {
			n := len(match.At) - 1
			ed.Remove(match.At[:n], match.At[n], match.At[n]+1)
		}
		t.entry = ed.Entry()
	}
	if t.path.IsRoot() || t.root().Empty() {
		c.Remove(t.key)
	} else {
		c.Store(t.key, t.entry)
	}
	c.Notify(setting.EventModule, "json.del", t.key)
	return nil
}

func clearValues(c *engine.Call) error {
	t, err := openOptional(c, 1)
	if err != nil {
		return err
	}
	if !t.found {
		return errNoKey
	}
	matches, err := t.path.Locate(c.Meter(), t.root())
	matches = slices.DeleteFunc(outermost(c.Meter(), matches), func(m jsonpath.Match) bool {
		if m.Kind().IsNumber() {
			return m.Float(c.Meter()) == 0
		}
		return !m.Kind().HasMembers() || m.Empty()
	})
	c.Out.Int(len(matches))
	if len(matches) == 0 {
		return err
	}
	ed := t.editor(c, len(matches) == 1)
	for _, match := range matches {
		cleared := document.NewInt(0)
		if kind := match.Kind(); kind.HasMembers() {
			cleared = document.NewEmpty(kind)
		}
		// It is no deeper than what it replaces.
		if err := ed.Set(match.At, document.Parsed{Value: cleared}); err != nil {
			return asReply(err)
		}
	}
	t.store(c, ed.Entry())
	return nil
}
