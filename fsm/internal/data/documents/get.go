package documents

import (
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/data/jsonpath"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// maxTextBytes bounds the text of one reply, which matches inside matches and indentation can make far
// longer than the document.
const maxTextBytes = 256 << 20

var errLongText = resp.Errorf("ERR the JSON text of a reply may have at most %d MiB", maxTextBytes>>20)

// layout is the options of JSON.GET.
type layout struct{ indent, newline, space []byte }

func (l *layout) compact() bool { return len(l.indent)+len(l.newline)+len(l.space) == 0 }

// parseGet appends the paths among the arguments.
func parseGet(args, paths [][]byte) (_ [][]byte, l layout, err error) {
	for i := 0; i < len(args); i++ {
		var option *[]byte
		switch {
		case resp.Is(args[i], "indent"):
			option = &l.indent
		case resp.Is(args[i], "newline"):
			option = &l.newline
		case resp.Is(args[i], "space"):
			option = &l.space
		case resp.Is(args[i], "noescape"):
			continue
		default:
			paths = append(paths, args[i])
			continue
		}
		i++
		if i == len(args) {
			return nil, l, resp.ErrSyntax
		}
		*option = args[i]
	}
	if len(paths) == 0 {
		paths = append(paths, legacyRoot)
	}
	return paths, l, nil
}

func get(c *engine.Call) error {
	paths, l, err := parseGet(c.Args[2:], make([][]byte, 0, 1))
	if err != nil {
		return err
	}
	t, err := open(c, c.Args[1], paths[0])
	var text []byte
	switch {
	case err != nil:
		return err
	case !t.found:
		c.Out.Null()
		return nil
	case len(paths) > 1:
		text, err = textOfPaths(c.Meter(), t.root(), paths)
	case l.compact():
		return writeMatches(c, t.root(), t.path)
	default:
		text, err = appendMatches(c.Meter(), nil, t.root(), t.path)
	}
	if err == nil && !l.compact() {
		text, err = l.apply(c.Meter(), text)
	}
	c.Out.Bulk(text)
	return err
}

func mget(c *engine.Call) error {
	keys := c.Args[1 : len(c.Args)-1]
	path, err := jsonpath.Parse(c.Meter(), c.Args[len(c.Args)-1])
	if err != nil {
		return err
	}
	c.Out.Array(len(keys))
	for _, key := range keys {
		err = errNoPath
		if e, _ := c.Lookup(key); e.Type == keyspace.JSON {
			err = writeMatches(c, document.Root(e), path)
		}
		if err == errNoPath {
			c.Out.Null()
		} else if err != nil {
			return err
		}
	}
	return nil
}

// writeMatches replies with the text of appendMatches. It writes nothing if that fails.
func writeMatches(c *engine.Call, root document.Value, path jsonpath.Path) error {
	if !path.IsRoot() {
		text, err := appendMatches(c.Meter(), nil, root, path)
		if err == nil {
			c.Out.Bulk(text)
		}
		return err
	}
	c.Meter().Charge(root.AppendPrice())
	if path.Legacy {
		c.Out.BulkFrom(root.Len(), root.Append)
	} else {
		c.Out.BulkFrom(root.Len()+len("[]"), func(dst []byte) []byte {
			return append(root.Append(append(dst, '[')), ']')
		})
	}
	return nil
}

// appendMatches appends an array of a path's matches, or the one match of a legacy path.
func appendMatches(m *meter.Meter, text []byte, root document.Value, path jsonpath.Path) ([]byte, error) {
	matches, err := path.Select(m, root)
	if err != nil {
		return nil, err
	}
	if path.Legacy && len(matches) == 0 {
		return nil, errNoPath
	}
	length := len("[]")
	for _, match := range matches {
		length += match.Len() + len(",")
		if len(text)+length > maxTextBytes {
			return nil, errLongText
		}
		m.Charge(match.AppendPrice() + meter.Copy(match.Len()))
	}
	text = slices.Grow(text, length)
	if path.Legacy {
		return matches[0].Append(text), nil
	}
	text = append(text, '[')
	for i, match := range matches {
		if i > 0 {
			text = append(text, ',')
		}
		text = match.Append(text)
	}
	return append(text, ']'), nil
}

// textOfPaths returns an object with a member for each path. If one is JSONPath, all are taken as such.
func textOfPaths(m *meter.Meter, root document.Value, sources [][]byte) (text []byte, err error) {
	m.ChargeEach(len(sources), 3*meter.Allocation)
	paths, legacy := make([]jsonpath.Path, len(sources)), true
	for i, source := range sources {
		paths[i], err = jsonpath.Parse(m, source)
		if err != nil {
			return nil, err
		}
		legacy = legacy && paths[i].Legacy
	}
	text = append(text, '{')
	seen := map[string]bool{}
	for i, path := range paths {
		if seen[string(sources[i])] {
			continue
		}
		seen[string(sources[i])], path.Legacy = true, legacy
		text, err = appendMatches(m, appendName(text, document.Escape(sources[i]), i > 0), root, path)
		if err != nil {
			return nil, err
		}
	}
	return append(text, '}'), nil
}

// apply lays out compact text.
func (l *layout) apply(m *meter.Meter, text []byte) ([]byte, error) {
	m.ChargeEach(len(text), meter.Step)
	out, depth, inString := make([]byte, 0, len(text)), 0, false
	// pad appends a gap, unless it would make the text too long. Then no later one is appended either.
	length := len(text)
	pad := func(gap []byte, times int) {
		length = min(length+times*len(gap), maxTextBytes+1)
		if length <= maxTextBytes && len(gap) > 0 {
			m.Charge(meter.Work(times) * (meter.Step + meter.Work(len(gap))))
			for range times {
				out = append(out, gap...)
			}
		}
	}
	breakLine := func() {
		pad(l.newline, 1)
		pad(l.indent, depth)
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\', !inString && (c == '[' || c == '{') && (text[i+1] == ']' || text[i+1] == '}'):
			i++
			out = append(out, c, text[i])
		case inString || c == '"':
			inString = inString != (c == '"')
			out = append(out, c)
		case c == '[' || c == '{':
			out = append(out, c)
			depth++
			breakLine()
		case c == ']' || c == '}':
			depth--
			breakLine()
			out = append(out, c)
		case c == ',':
			out = append(out, c)
			breakLine()
		case c == ':':
			out = append(out, c)
			pad(l.space, 1)
		default:
			out = append(out, c)
		}
	}
	if length > maxTextBytes {
		return nil, errLongText
	}
	return out, nil
}
