package documents

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
)

// anyKind stands for no demand on a value's kind.
const anyKind = document.Missing

func wrongKind(want, got document.Kind) error {
	return resp.Errorf("WRONGTYPE wrong type of path value - expected %s but found %s", want, got)
}

// describe replies with what answer writes for each match of a kind.
func (t *target) describe(c *engine.Call, kind document.Kind, answer func(document.Value)) error {
	if !t.found {
		return errNoKey
	}
	matches, err := t.path.Select(c.Meter(), t.root())
	switch {
	case err != nil:
		return err
	case !t.path.Legacy:
		c.Out.Array(len(matches))
	case len(matches) == 0:
		return errNoPath
	}
	for _, match := range matches {
		switch {
		case kind == anyKind || match.Kind() == kind:
			answer(match.Value)
		case t.path.Legacy:
			return wrongKind(kind, match.Kind())
		default:
			c.Out.Null()
		}
	}
	return nil
}

// describeOptional is describe for a command that takes "key [path]", and whose legacy form gives null
// for a missing key.
func describeOptional(c *engine.Call, kind document.Kind, answer func(document.Value)) error {
	t, err := openOptional(c, 1)
	if err != nil {
		return err
	}
	if !t.found && t.path.Legacy {
		c.Out.Null()
		return nil
	}
	return t.describe(c, kind, answer)
}

func length(kind document.Kind) engine.Handler {
	return func(c *engine.Call) error {
		return describeOptional(c, kind, func(v document.Value) {
			if kind == document.String {
				c.Out.Int(len(document.Unescape(c.Meter(), v.Escaped())))
			} else {
				c.Out.Int(v.Count(c.Meter()))
			}
		})
	}
}

func objectNames(c *engine.Call) error {
	return describeOptional(c, document.Object, func(v document.Value) {
		c.Out.Array(v.Count(c.Meter()))
		v.Each(c.Meter(), 0, func(_ int, name []byte, _ document.Value) bool {
			c.Out.Bulk(document.Unescape(c.Meter(), name))
			return true
		})
	})
}

func typeOf(c *engine.Call) error {
	t, err := openOptional(c, 1)
	if err != nil {
		return err
	}
	if c.RESP3 {
		c.Out.Array(1)
	}
	err = t.describe(c, anyKind, func(v document.Value) { c.Out.BulkString(v.Kind().String()) })
	if err == errNoKey || err == errNoPath {
		c.Out.Null()
		return nil
	}
	return err
}

func memory(c *engine.Call) error {
	t, err := openOptional(c, 2)
	switch {
	case err != nil:
		return err
	case t.found && t.entry.Object == nil:
		return t.describe(c, anyKind, func(v document.Value) { c.Out.Int(v.Len()) })
	case t.found:
		return t.describe(c, anyKind, func(v document.Value) { c.Out.Int64(v.Size()) })
	case t.path.Legacy:
		c.Out.Int(0)
	default:
		c.Out.Array(0)
	}
	return nil
}

func inProtocol(c *engine.Call) error {
	t, err := openOptional(c, 1)
	if err != nil {
		return err
	}
	if !t.found {
		c.Out.Null()
		return nil
	}
	return t.describe(c, anyKind, func(v document.Value) { writeValue(c, v) })
}

// writeValue writes a value in the protocol's own types.
func writeValue(c *engine.Call, v document.Value) {
	m := c.Meter()
	switch kind := v.Kind(); kind {
	case document.Boolean:
		c.Out.Status(strconv.FormatBool(v.Bool()))
	case document.Integer, document.Float:
		if n, fits := v.Int(); fits {
			c.Out.Int64(n)
		} else {
			c.Out.Double(v.Float(m))
		}
	case document.String:
		c.Out.Bulk(document.Unescape(m, v.Escaped()))
	case document.Array, document.Object:
		if kind == document.Array {
			c.Out.Array(1 + v.Count(m))
			c.Out.Status("[")
		} else {
			c.Out.Array(1 + 2*v.Count(m))
			c.Out.Status("{")
		}
		v.Each(m, 0, func(_ int, name []byte, member document.Value) bool {
			if kind == document.Object {
				c.Out.Bulk(document.Unescape(m, name))
			}
			writeValue(c, member)
			return true
		})
	default:
		c.Out.Null()
	}
}
