package command

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Row is a command with its handler.
type Row[H any] struct {
	Spec
	Run H
	// ID numbers the rows of a table from zero, for counters kept in a slice.
	ID int
	// Subs holds a container's subcommands, by their own part of the name.
	Subs map[string]*Row[H]
	// bare is set on a container that is also a command, as COMMAND is.
	bare bool
}

// Table finds commands by name, in any letter case. The zero value is empty.
type Table[H any] struct {
	byName map[string]*Row[H]
	rows   []*Row[H]
	// short repeats the short names, by a hash that costs far less than the map's.
	// Where two collide, the first keeps the place.
	short [1 << shortBits]shortName[H]
}

const shortBits = 10

type shortName[H any] struct {
	packed uint64
	row    *Row[H]
}

// pack returns a name of up to seven bytes, in lower case, with its length; and
// its place in Table.short. A longer name gives zero.
func pack(name []byte) (packed uint64, place int) {
	if len(name) > 7 {
		return 0, 0
	}
	packed = uint64(len(name))
	for _, c := range name {
		packed = packed<<8 | uint64(toLower(c))
	}
	return packed, int(packed * 0x9e3779b97f4a7c15 >> (64 - shortBits))
}

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

const longestName = 40

// Add declares a command. A subcommand's container is made as needed.
func (t *Table[H]) Add(spec Spec, run H) {
	if t.byName == nil {
		t.byName = map[string]*Row[H]{}
	}
	row := &Row[H]{Spec: spec, Run: run, ID: len(t.rows), bare: true}
	t.rows = append(t.rows, row)
	names, name := t.byName, spec.Name
	if container, sub, ok := strings.Cut(name, "|"); ok {
		parent := t.byName[container]
		if parent == nil {
			parent = &Row[H]{Spec: Spec{Name: container, Arity: -2, Group: spec.Group,
				Summary: "Holds the " + strings.ToUpper(container) + " subcommands."}}
			t.byName[container] = parent
		}
		if parent.Subs == nil {
			parent.Subs = map[string]*Row[H]{}
		}
		names, name = parent.Subs, sub
	}
	if names[name] != nil || len(name) > longestName {
		panic("command " + spec.Name + " is declared twice, after its subcommands, or with too long a name")
	}
	names[name] = row
	if packed, place := pack([]byte(name)); packed != 0 && name == spec.Name && t.short[place].row == nil {
		t.short[place] = shortName[H]{packed, row}
	}
}

func lookup[H any](rows map[string]*Row[H], name []byte) *Row[H] {
	if len(name) > longestName {
		return nil
	}
	var lower [longestName]byte
	for i, c := range name {
		lower[i] = toLower(c)
	}
	return rows[string(lower[:len(name)])]
}

// Resolve returns the command that the arguments name, with its arity checked.
// The error is Redis's reply. With an arity error the row is returned too.
func (t *Table[H]) Resolve(args [][]byte) (*Row[H], error) {
	packed, place := pack(args[0])
	row := t.short[place].row
	if row == nil || t.short[place].packed != packed {
		row = lookup(t.byName, args[0])
		if row == nil {
			return nil, Unknown(args)
		}
	}
	if row.Subs != nil && len(args) > 1 {
		sub := lookup(row.Subs, args[1])
		if sub == nil {
			return nil, resp.Error(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.",
				clip(args[1], 128), strings.ToUpper(row.Name)))
		}
		row = sub
	}
	if !row.bare {
		return nil, row.ArityError()
	}
	if !row.Accepts(len(args)) {
		return row, row.ArityError()
	}
	return row, nil
}

// Named returns the command or container with the name, which may be of the
// form "container|sub", or nil.
func (t *Table[H]) Named(name []byte) *Row[H] {
	container, sub, nested := bytes.Cut(name, []byte("|"))
	row := lookup(t.byName, container)
	if row != nil && nested {
		return lookup(row.Subs, sub)
	}
	return row
}

// Rows returns every runnable command and subcommand, indexed by ID.
func (t *Table[H]) Rows() []*Row[H] { return t.rows }

// TopLevel returns the commands and containers in order of name.
func (t *Table[H]) TopLevel() []*Row[H] { return sorted(t.byName) }

// Subcommands returns a container's rows in order of name.
func (r *Row[H]) Subcommands() []*Row[H] { return sorted(r.Subs) }

func sorted[H any](byName map[string]*Row[H]) []*Row[H] {
	rows := make([]*Row[H], 0, len(byName))
	for _, row := range byName {
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b *Row[H]) int { return strings.Compare(a.Name, b.Name) })
	return rows
}

// Unknown is the reply to a command that does not exist.
func Unknown(args [][]byte) error {
	var shown []byte
	for _, arg := range args[1:] {
		if len(shown) >= 128 {
			break
		}
		shown = fmt.Appendf(shown, "'%s' ", clip(arg, 128-len(shown)))
	}
	return resp.Error(fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", clip(args[0], 128), shown))
}

// clip shortens an argument for an error message as Redis does, which also
// stops at a zero byte.
func clip(arg []byte, n int) []byte {
	before, _, _ := bytes.Cut(arg[:min(n, len(arg))], []byte{0})
	return before
}
