package documents

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/document"
)

// update is a command that changes each match of one kind, and replies with something about it.
type update struct {
	// kind is Float for any number.
	kind document.Kind
	// twice is set if change may use the editor more than once.
	twice bool
	// listsAll is set if the reply has an item for each match even with a legacy path.
	listsAll bool
	// change is given a value that is valid until it first uses the editor.
	change func(ed *document.Editor, at document.Location, v document.Value) (outcome, error)
}

// outcome is what came of one match. The zero outcome stands for one of another kind.
type outcome struct {
	applies, changed bool
	length           int
	value            document.Value
	text             []byte
}

func newLength(n int) outcome { return outcome{applies: true, changed: true, length: n} }

var lacking = map[document.Kind]string{
	document.Boolean: " or not a bool",
	document.Float:   " or does not contains a number", // Redis's grammar
	document.String:  " or not a string",
	document.Array:   " or not an array",
}

// run makes the changes and returns the outcomes, in the order of the matches. If the reply is to be a
// legacy one, at least one applies.
func (u update) run(c *engine.Call, path []byte) (outcomes []outcome, legacy bool, err error) {
	t, err := open(c, c.Args[1], path)
	if err != nil {
		return nil, false, err
	}
	if !t.found {
		return nil, false, errNoKey
	}
	matches, err := t.path.Locate(c.Meter(), t.root())
	if err != nil {
		return nil, false, err
	}
	ed := t.editor(c, len(matches) == 1 && !u.twice)
	outcomes = make([]outcome, len(matches))
	applied, changed := false, false
	for _, i := range lastFirst(c.Meter(), matches) {
		v := matches[i].Value
		if kind := v.Kind(); kind != u.kind && (kind != document.Integer || u.kind != document.Float) {
			continue
		}
		if changed {
			v = ed.At(matches[i].At) // it may hold an earlier match, or be one
		}
		outcomes[i], err = u.change(&ed, matches[i].At, v)
		if err != nil {
			return nil, false, asReply(err)
		}
		applied, changed = true, changed || outcomes[i].changed
	}
	legacy = t.path.Legacy && !u.listsAll
	if legacy && !applied {
		return nil, false, errNoPath + resp.Error(lacking[u.kind])
	}
	if changed {
		t.store(c, ed.Entry())
	}
	return outcomes, legacy, nil
}

// reply runs the update, and has write give the reply for each outcome that applies, or for the last of
// them if the path is a legacy one.
func (u update) reply(c *engine.Call, path []byte, write func(c *engine.Call, o outcome, legacy bool)) error {
	outcomes, legacy, err := u.run(c, path)
	if err != nil {
		return err
	}
	if legacy {
		write(c, lastApplied(outcomes), true)
		return nil
	}
	c.Out.Array(len(outcomes))
	for _, o := range outcomes {
		if o.applies {
			write(c, o, false)
		} else {
			c.Out.Null()
		}
	}
	return nil
}

func lastApplied(outcomes []outcome) outcome {
	i := len(outcomes) - 1
	for !outcomes[i].applies {
		i--
	}
	return outcomes[i]
}

func writeLength(c *engine.Call, o outcome, _ bool) { c.Out.Int(o.length) }

func toggle(c *engine.Call) error {
	u := update{kind: document.Boolean}
	u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
		v = document.NewBool(!v.Bool())
		return outcome{applies: true, changed: true, value: v}, ed.Set(at, document.Parsed{Value: v})
	}
	return u.reply(c, c.Args[2], func(c *engine.Call, o outcome, legacy bool) {
		if legacy {
			c.Out.BulkFrom(o.value.Len(), o.value.Append)
		} else {
			c.Out.Flag(o.value.Bool())
		}
	})
}

func stringAppend(c *engine.Call) error {
	path := legacyRoot
	if len(c.Args) > 4 {
		return c.Spec.ArityError()
	} else if len(c.Args) == 4 {
		path = c.Args[2]
	}
	tail, err := parseValue(c, c.Args[len(c.Args)-1])
	if err != nil {
		return err
	}
	if tail.Kind() != document.String {
		return wrongKind(document.String, tail.Kind())
	}
	u := update{kind: document.String}
	u.change = func(ed *document.Editor, at document.Location, v document.Value) (outcome, error) {
		v = document.NewString(c.Meter(), v.Escaped(), tail.Escaped())
		o := newLength(len(document.Unescape(c.Meter(), v.Escaped())))
		return o, ed.Set(at, document.Parsed{Value: v})
	}
	return u.reply(c, path, writeLength)
}
