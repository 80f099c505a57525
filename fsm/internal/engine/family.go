// Package engine runs commands against the replicated state. It gives handlers
// the one gate to keys, one frozen time and one source of randomness, and knows
// no command by name: those come as families.
//
// A handler of a replicated command runs on every node and again on replay, so
// what it changes may depend only on its Call and the state. It checks its
// arguments and bounds its work before it changes anything.
package engine

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Handler runs one command and writes its reply to c.Out. A resp.Error that it
// returns replaces the reply. Any other error means that the entry cannot be
// understood, and stops the node.
type Handler func(c *Call) error

// Command is a row of the command table. The fields are those of command.Spec.
type Command struct {
	Name    string
	Arity   int
	Flags   command.Flags
	Keys    command.Keys
	Summary string
	Level   uint32
	Run     Handler
}

// Family is a set of related commands, with the state that they keep.
type Family struct {
	Group    command.Group
	Commands []Command
	// Value describes the type of value that the family owns, if any.
	Value *ValueType
	// Section makes the family's empty replicated state, if it has any outside
	// the keyspace. SectionName labels it in snapshots.
	Section     func() Section
	SectionName string
	// SectionLevel is the level that introduced the section. Below it the section
	// stays empty, and snapshots leave it out, since an older build would refuse them.
	SectionLevel uint32
}

// ValueType is what commands that work on any key need to know about a type.
type ValueType struct {
	Type keyspace.Type
	// Decode reads what the type's Object.Encode wrote.
	Decode func(d *keyspace.Decoder) (keyspace.Object, error)
	// Encoding is OBJECT ENCODING's answer.
	Encoding func(e keyspace.Entry) string
	// Fields is set for a type whose fields have deadlines of their own.
	Fields FieldExpiry
}

// FieldExpiry is called by the gate on a key whose FieldDeadline has passed.
type FieldExpiry interface {
	// Purge removes up to limit dead fields, earliest first, and the key if
	// none is left. It returns how many it removed.
	Purge(c *Call, key []byte, limit int) int
	// AnyAlive reports, changing nothing, whether some field is not dead.
	AnyAlive(c *Call, e keyspace.Entry) bool
}

// Section is replicated state outside the keyspace. It may also implement
// Binder, KeyWatcher, ExpiryWatcher, Forgetter, Authorizer, TokenKeeper, Recorder, Sharer or Parking.
type Section interface {
	// Freeze returns a function that writes the section as it is now. That
	// runs later, beside further writes, and equal content gives equal bytes.
	Freeze() func(e *keyspace.Encoder)
	// Fork returns a copy that reads can use with no lock while writes go on, or
	// nil if no read uses the section. It may run beside readers.
	Fork() Section
	// Load fills an empty section, reporting a failure through d.
	Load(d *keyspace.Decoder)
}

// Binder is a section that saves and loads fields of the State itself.
type Binder interface{ Bind(s *State) }

// KeyWatcher is told of every change to a key.
type KeyWatcher interface {
	KeyChanged(db int, key []byte)
	// Replacing comes just before a database's keys give way to those of
	// another, or to none if that is nil. It returns the price of its work.
	Replacing(db int, old, next *keyspace.DB) meter.Work
}

// ExpiryWatcher is told of each key that has expired or been evicted.
type ExpiryWatcher interface {
	// WantsValues reports whether KeyRemoved needs the values of this database.
	WantsValues(db int) bool
	// KeyRemoved comes once the key is gone from c.DB. It may write to keys.
	KeyRemoved(c *Call, key []byte, e keyspace.Entry, evicted bool)
}

// Forgetter drops what it holds for a node that has restarted or left.
type Forgetter interface{ Forget(o Origin) }

// Authorizer decides whether c.User may run a command that a script calls.
type Authorizer interface {
	Authorize(c *Call, spec *command.Spec, args [][]byte) error
	// Price is what the caller charges before Authorize.
	Price(c *Call, spec *command.Spec, args [][]byte) meter.Work
}

// Catalog is the table built from all families.
type Catalog struct {
	command.Table[Handler]
	families []*Family
	values   map[keyspace.Type]*ValueType
}

// NewCatalog declares the families' commands.
func NewCatalog(families ...*Family) *Catalog {
	cat := &Catalog{families: families, values: map[keyspace.Type]*ValueType{}}
	for _, f := range families {
		for _, c := range f.Commands {
			cat.Add(command.Spec{Name: c.Name, Arity: c.Arity, Flags: c.Flags, Keys: c.Keys,
				Group: f.Group, Summary: c.Summary, Level: c.Level}, c.Run)
		}
		if f.Value != nil {
			cat.values[f.Value.Type] = f.Value
		}
	}
	return cat
}

// ValueType returns the description of a type, or nil.
func (cat *Catalog) ValueType(t keyspace.Type) *ValueType { return cat.values[t] }
