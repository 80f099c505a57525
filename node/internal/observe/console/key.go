package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

const (
	// A page has about pageRows elements, or pageBytes of a string. An element is cut at cellBytes.
	pageRows  = 50
	pageBytes = 16 << 10
	cellBytes = 1 << 10
)

// ErrNoKey is for a key that does not exist.
var ErrNoKey = errors.New("there is no such key")

var errBadCursor = resp.Error("ERR cursor must come from an earlier reply")

// View is a page of a key, with the same shape for every type.
type View struct {
	Type string `json:"type"`
	// TTLMs is -1 for a key with no deadline. Each is null if the user may not ask for it.
	TTLMs *int64 `json:"ttl_ms"`
	Bytes *int64 `json:"bytes"`
	// Length counts what Unit names.
	Length *int64 `json:"length"`
	Unit   string `json:"unit"`
	// Text is a stretch of a string, or JSON.
	Text   *string `json:"text"`
	Tables []Table `json:"tables"`
	// Next is the cursor of the next page, or empty on the last.
	Next string `json:"next"`
}

// Table is rows of text.
type Table struct {
	Title   string     `json:"title"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	// Paths has, for each row of a JSON document, the path that leads into it.
	Paths []string `json:"paths,omitempty"`
}

func newTable(title string, columns ...string) Table { return Table{title, columns, [][]string{}, nil} }

func (t *Table) add(cells ...string) { t.Rows = append(t.Rows, cells) }

func cell(r reply) string {
	text := spell.Value(r.text[:min(len(r.text), cellBytes)])
	if r.size > cellBytes {
		text += fmt.Sprintf("%s (%d bytes)", spell.CutMark, r.size)
	}
	return text
}

// Page says which part of a key to view. Path is for JSON.
type Page struct{ Key, Cursor, Path string }

// viewers has, for each type, the command that counts its parts, their name, and what reads a page.
var viewers = map[string]struct {
	count, unit string
	read        func(*Session, Page, *View) error
}{
	"string":    {"STRLEN", "bytes", (*Session).viewString},
	"list":      {"LLEN", "elements", (*Session).viewList},
	"set":       {"SCARD", "members", (*Session).viewSet},
	"zset":      {"ZCARD", "members", (*Session).viewSortedSet},
	"hash":      {"HLEN", "fields", (*Session).viewHash},
	"stream":    {"XLEN", "entries", (*Session).viewStream},
	"ReJSON-RL": {read: (*Session).viewDocument},
	"MBbloom--": {"BF.CARD", "items", (*Session).viewFilter},
}

// View reads a page of a key. It takes several commands, between which the key may change.
func (s *Session) View(page Page) (View, error) {
	s.optional("CLIENT", "NO-TOUCH", "ON") // looking at a key should not save it from eviction
	kind, err := s.do("TYPE", page.Key)
	if err != nil {
		return View{}, err
	}
	viewer, known := viewers[kind.text]
	if !known {
		return View{}, ErrNoKey
	}
	v := View{Type: kind.text, Unit: viewer.unit, Tables: []Table{},
		TTLMs: s.optionalNumber("PTTL", page.Key), Bytes: s.optionalNumber("MEMORY", "USAGE", page.Key)}
	if viewer.count != "" {
		v.Length = s.optionalNumber(viewer.count, page.Key)
	}
	err = viewer.read(s, page, &v)
	return v, err
}

func (s *Session) optionalNumber(words ...string) *int64 {
	if r, ok := s.optional(words...); ok {
		return new(r.number())
	}
	return nil
}

// offset reads a cursor that is a position.
func (p Page) offset() (int, error) {
	n, err := strconv.ParseUint(cmp.Or(p.Cursor, "0"), 10, 48)
	if err != nil {
		return 0, errBadCursor
	}
	return int(n), nil
}

// stretch runs a command that takes a first and a last position. It asks for one more than size, to see the end.
func (s *Session) stretch(command string, page Page, size int, options ...string) (r reply, from int, err error) {
	from, err = page.offset()
	if err == nil {
		r, err = s.do(append([]string{command, page.Key, strconv.Itoa(from), strconv.Itoa(from + size)}, options...)...)
	}
	return r, from, err
}

// pageOf cuts what stretch has read to a page, and notes whether there is a next one.
func pageOf[T any](read []T, from, size int, v *View) []T {
	if len(read) > size {
		v.Next = strconv.Itoa(from + size)
	}
	return read[:min(len(read), size)]
}

func (s *Session) viewString(page Page, v *View) error {
	read, from, err := s.stretch("GETRANGE", page, pageBytes)
	v.Text = new(spell.Value(string(pageOf([]byte(read.text), from, pageBytes, v))))
	return err
}

func (s *Session) viewList(page Page, v *View) error {
	read, from, err := s.stretch("LRANGE", page, pageRows)
	t := newTable("Elements", "Index", "Element")
	for i, element := range pageOf(read.items, from, pageRows, v) {
		t.add(strconv.Itoa(from+i), cell(element))
	}
	v.Tables = append(v.Tables, t)
	return err
}

func pairs(r reply) [][]reply { return slices.Collect(slices.Chunk(r.items[:len(r.items)&^1], 2)) }

func (s *Session) viewSortedSet(page Page, v *View) error {
	read, from, err := s.stretch("ZRANGE", page, pageRows, "WITHSCORES")
	t := newTable("Members, lowest score first", "Rank", "Member", "Score")
	for i, pair := range pageOf(pairs(read), from, pageRows, v) {
		t.add(strconv.Itoa(from+i), cell(pair[0]), pair[1].text)
	}
	v.Tables = append(v.Tables, t)
	return err
}

func (s *Session) scan(command string, page Page, v *View) (reply, error) {
	read, err := s.do(command, page.Key, cmp.Or(page.Cursor, "0"), "COUNT", strconv.Itoa(pageRows))
	if next := read.item(0).text; next != "0" {
		v.Next = next
	}
	return read.item(1), err
}

func (s *Session) viewSet(page Page, v *View) error {
	members, err := s.scan("SSCAN", page, v)
	t := newTable("Members", "Member")
	for _, member := range members.items {
		t.add(cell(member))
	}
	v.Tables = append(v.Tables, t)
	return err
}

func (s *Session) viewHash(page Page, v *View) error {
	read, err := s.scan("HSCAN", page, v)
	fields := pairs(read)
	query := []string{"HPTTL", page.Key, "FIELDS", strconv.Itoa(len(fields))}
	for _, field := range fields {
		query = append(query, field[0].text)
	}
	var ttls reply
	if len(fields) > 0 {
		ttls, _ = s.optional(query...)
	}
	t := newTable("Fields", "Field", "Value")
	timed := slices.ContainsFunc(ttls.items, func(ttl reply) bool { return ttl.number() >= 0 })
	if timed {
		t.Columns = append(t.Columns, "TTL")
	}
	for i, field := range fields {
		row := []string{cell(field[0]), cell(field[1])}
		if timed {
			row = append(row, fieldTTL(ttls.item(i).number()))
		}
		t.add(row...)
	}
	v.Tables = append(v.Tables, t)
	return err
}

func fieldTTL(ms int64) string {
	if ms < 0 {
		return "none"
	}
	const mostMs = 100 * 365 * 24 * 3600 * 1000 // well within what a Duration holds
	return (time.Duration(min(ms, mostMs)) * time.Millisecond).Round(time.Second).String()
}

func (s *Session) viewFilter(page Page, v *View) error {
	info, err := s.do("BF.INFO", page.Key)
	t := newTable("A Bloom filter keeps no items, only these figures", "Figure", "Value")
	for _, pair := range pairs(info) {
		t.add(pair[0].text, cmp.Or(pair[1].text, "none"))
	}
	v.Tables = append(v.Tables, t)
	return err
}
