package documents

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// merge applies a patch as RFC 7396 has it: an object's members are merged one by one, null removes a
// member, and anything else replaces what was there.
func merge(c *engine.Call) error {
	t, err := open(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	patch, err := parseValue(c, c.Args[3])
	if err != nil {
		return err
	}
	if !t.found && !t.path.IsRoot() {
		return errNotAtRoot
	}
	p, err := t.place(c.Meter(), true)
	if err != nil {
		return err
	}
	if len(p.matches) == 0 {
		c.Out.Null()
		return nil
	}
	ed := t.editor(c, false)
	mg := merger{&ed, c.Meter()}
	for _, match := range p.matches {
		if p.adds {
			err = mg.add(match.At, p.name, patch.Value)
		} else {
			err = mg.patch(match.At, patch.Value)
		}
		if err != nil {
			return asReply(err)
		}
	}
	t.store(c, ed.Entry())
	c.Out.OK()
	return nil
}

type merger struct {
	*document.Editor
	meter *meter.Meter
}

// patch merges into the value at a location.
func (mg merger) patch(at document.Location, patch document.Value) (err error) {
	if n := len(at) - 1; patch.Kind() == document.Null && n >= 0 && mg.At(at[:n]).Kind() == document.Object {
		mg.Remove(at[:n], at[n], at[n]+1)
		return nil
	}
	if patch.Kind() != document.Object || mg.At(at).Kind() != document.Object {
		v, err := mg.fresh(patch)
		if err != nil {
			return err
		}
		return mg.Set(at, v)
	}
	patch.Each(mg.meter, 0, func(_ int, name []byte, member document.Value) bool {
		mg.meter.Charge(meter.Allocation)
		if old, rank := mg.At(at).Find(mg.meter, name); old.Kind() == document.Missing {
			err = mg.add(at, name, member)
		} else {
			err = mg.patch(append(slices.Clip(at), rank), member)
		}
		return err == nil
	})
	return err
}

// add merges into a member that the object at a location lacks.
func (mg merger) add(at document.Location, name []byte, patch document.Value) error {
	if patch.Kind() == document.Null {
		return nil
	}
	v, err := mg.fresh(patch)
	if err != nil {
		return err
	}
	return mg.Add(at, name, v)
}

// fresh returns what a patch makes of nothing.
func (mg merger) fresh(patch document.Value) (document.Parsed, error) {
	mg.meter.Charge(meter.Allocation + meter.Copy(patch.Len()))
	return document.Parse(mg.meter, mg.appendWithoutNulls(make([]byte, 0, patch.Len()), patch))
}

func (mg merger) appendWithoutNulls(text []byte, v document.Value) []byte {
	if v.Kind() != document.Object {
		mg.meter.Charge(v.AppendPrice())
		return v.Append(text)
	}
	text = append(text, '{')
	start := len(text)
	v.Each(mg.meter, 0, func(_ int, name []byte, member document.Value) bool {
		if member.Kind() != document.Null {
			text = mg.appendWithoutNulls(appendName(text, name, len(text) > start), member)
		}
		return true
	})
	return append(text, '}')
}

// appendName starts a member of an object.
func appendName(text, name []byte, afterOthers bool) []byte {
	if afterOthers {
		text = append(text, ',')
	}
	return append(append(append(text, '"'), name...), '"', ':')
}
