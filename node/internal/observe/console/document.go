package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// previewBytes is the size up to which a member of a large document is shown in its row.
const previewBytes = 512

// viewDocument shows a small value whole. Of a large one it lists the members, each with a path that leads on.
func (s *Session) viewDocument(page Page, v *View) error {
	path := cmp.Or(page.Path, "$")
	kind, err := s.do("JSON.TYPE", page.Key, path)
	if err != nil {
		return err
	} else if len(kind.items) != 1 {
		return resp.Error("ERR the path must start with $, and match one value")
	}
	container := kind.items[0].text == "object" || kind.items[0].text == "array"
	if size, known := s.documentBytes(page.Key, path); container && known && size > pageBytes {
		return s.listMembers(page, path, kind.items[0].text, v)
	}
	value, err := s.document(page.Key, path)
	text := value.text
	var indented bytes.Buffer
	if len(text) < value.size {
		text += spell.CutMark
	} else if json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	v.Text = new(spell.Value(text))
	return err
}

func (s *Session) documentBytes(key, path string) (size int64, known bool) {
	sizes, known := s.optional("JSON.DEBUG", "MEMORY", key, path)
	return sizes.item(0).number(), known
}

// document returns the one value at a path, without the list of matches that is around it.
func (s *Session) document(key, path string) (reply, error) {
	r, err := s.do("JSON.GET", key, path)
	if err != nil || r.size < len("[]") {
		return reply{}, err
	}
	return reply{text: r.text[1:min(len(r.text), r.size-1)], size: r.size - len("[]")}, nil
}

func (s *Session) listMembers(page Page, path, kind string, v *View) error {
	from, err := page.offset()
	if err != nil {
		return err
	}
	t := newTable("Members of "+spell.Value(path), "Member", "Type", "Value")
	names, steps, err := s.members(page.Key, path, kind, from, v)
	for i := 0; i < len(names) && err == nil; i++ {
		inner := path + "[" + steps[i] + "]"
		var innerKind reply
		innerKind, err = s.do("JSON.TYPE", page.Key, inner)
		size, _ := s.documentBytes(page.Key, inner)
		preview := spell.CutMark + " (" + strconv.FormatInt(size, 10) + " bytes)"
		if size <= previewBytes && err == nil {
			var value reply
			value, err = s.document(page.Key, inner)
			preview = cell(value)
		}
		t.add(names[i], innerKind.item(0).text, preview)
		t.Paths = append(t.Paths, inner)
	}
	v.Tables = append(v.Tables, t)
	return err
}

// members returns a page of a container's members: as they are shown, and as they are written in a path.
func (s *Session) members(key, path, kind string, from int, v *View) (names, steps []string, err error) {
	if kind == "array" {
		length, err := s.do("JSON.ARRLEN", key, path)
		v.Length, v.Unit = new(length.item(0).number()), "elements"
		for i := from; i < min(int(*v.Length), from+pageRows+1); i++ {
			names = append(names, strconv.Itoa(i))
		}
		names = pageOf(names, from, pageRows, v)
		return names, names, err
	}
	keys, err := s.do("JSON.OBJKEYS", key, path)
	all := keys.item(0).items
	v.Length, v.Unit = new(int64(len(all))), "members"
	for _, name := range pageOf(all[min(from, len(all)):], from, pageRows, v) {
		quoted, _ := json.Marshal(name.text) // a string cannot fail
		names, steps = append(names, cell(name)), append(steps, string(quoted))
	}
	return names, steps, err
}
