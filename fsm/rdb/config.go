package rdb

import "bytes"

// A file can hold users and settings. Their fields do not start with auxPrefix, because a reader refuses
// such a field if it does not know it, and the data is of use without these. So release 0.1.0 passes over
// them as Redis does.
const (
	// auxUser is a listpack of the arguments of ACL SETUSER.
	auxUser = "mayfly.user-1"
	// auxSetting is a listpack of a name and a value for CONFIG SET.
	auxSetting = "mayfly.setting-1"
)

// ConfigVisitor is a Visitor that also gets a file's users and settings.
type ConfigVisitor interface {
	Visitor
	// User gets rules for ACL SETUSER, which replace whatever rules a user of that name has.
	User(name string, rules []string) error
	// Setting gets the arguments of a CONFIG SET.
	Setting(name, value string) error
}

// User writes the arguments of an ACL SETUSER.
func (w *Writer) User(name string, rules []string) error {
	return w.words(auxUser, append([]string{name}, rules...))
}

// Setting writes the arguments of a CONFIG SET.
func (w *Writer) Setting(name, value string) error { return w.words(auxSetting, []string{name, value}) }

func (w *Writer) words(field string, words []string) error {
	var p packer
	p.reset()
	for _, word := range words {
		p.text([]byte(word))
	}
	w.aux(field, p.finish())
	return w.out.err
}

// words returns copies of the elements of a field's listpack.
func (f *fileReader) words(content []byte) (words [][]byte) {
	for f.cursor.open(&f.input, listpack, content); f.cursor.more(); {
		words = append(words, bytes.Clone(f.cursor.text()))
	}
	return words
}

func (f *fileReader) config(field string, content []byte) {
	visitor, wanted := f.visitor.(ConfigVisitor)
	if !wanted {
		return
	}
	var words []string
	for _, word := range f.words(content) {
		words = append(words, string(word))
	}
	switch {
	case !f.ok():
	case field == auxUser && len(words) > 0:
		f.stop(visitor.User(words[0], words[1:]))
	case field == auxSetting && len(words) == 2:
		f.stop(visitor.Setting(words[0], words[1]))
	default:
		f.fail("the field %s is damaged", field)
	}
}
