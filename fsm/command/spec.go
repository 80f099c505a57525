// Package command describes commands as data. Arity checks, routing, ACL
// categories, COMMAND and the documented list all derive from a Spec.
package command

import "github.com/mayfly/mayfly/fsm/resp"

// Flags say how a command is routed and who may run it.
type Flags uint32

// The flags of a command.
const (
	Read      Flags = 1 << iota // reads keys and changes nothing
	Write                       // may change keys
	Logged                      // goes through the log although Redis does not call it a write
	Grows                       // refused when memory is full
	Fast                        // constant or logarithmic time
	Blocking                    // may wait for a key
	Admin                       // for operators; implies Dangerous
	Dangerous                   // in the ACL category of that name
	NoScript                    // refused inside scripts
	NoMulti                     // refused inside transactions
	NoAuth                      // allowed before authentication
	Internal                    // made by nodes; clients cannot name it

	// GrowsAtLevelOne is Grows, only while the cluster is at level 1.
	GrowsAtLevelOne
	// DuringImport marks a write that runs while an import keeps the others out. From level 2 its
	// handler decides whether full memory refuses it.
	DuringImport
	// Shared marks a command that changes what main decides for all shards.
	Shared
	// AllSlots marks a command over all the keys of a database.
	AllSlots
)

// Group is a command's family, under the name COMMAND DOCS gives it.
type Group string

// The families.
const (
	Generic      Group = "generic"
	String       Group = "string"
	List         Group = "list"
	Set          Group = "set"
	SortedSet    Group = "sorted-set"
	Hash         Group = "hash"
	Stream       Group = "stream"
	Bitmap       Group = "bitmap"
	HyperLogLog  Group = "hyperloglog"
	Geo          Group = "geo"
	JSON         Group = "json"
	Bloom        Group = "bloom"
	PubSub       Group = "pubsub"
	Transactions Group = "transactions"
	Scripting    Group = "scripting"
	Connection   Group = "connection"
	Server       Group = "server"
)

// Spec is everything about a command but its handler.
type Spec struct {
	// Name is in lower case. A subcommand is "container|sub".
	Name string
	// Arity counts the name too. A negative one is a minimum.
	Arity   int
	Flags   Flags
	Keys    Keys
	Group   Group
	Summary string
	// Level is the command set that introduced it. A cluster refuses the
	// command until every member's build has that level.
	Level uint32
}

// Is reports whether the command has any of the flags.
func (s *Spec) Is(f Flags) bool { return s.Flags&f != 0 }

// Replicated reports whether every node must run the command.
func (s *Spec) Replicated() bool { return s.Is(Write | Logged | Internal) }

// Accepts reports whether n arguments, the name included, suit the arity.
func (s *Spec) Accepts(n int) bool { return n == s.Arity || (s.Arity < 0 && n >= -s.Arity) }

// ArityError is the reply to a wrong number of arguments.
func (s *Spec) ArityError() error {
	return resp.Error("ERR wrong number of arguments for '" + s.Name + "' command")
}

// derivedCategories lists the ACL categories that follow from the row.
func (s *Spec) derivedCategories() []string {
	var names []string
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add("keyspace", s.Group == Generic)
	add("read", s.Is(Read) && s.Group != Scripting)
	add("write", s.Is(Write))
	add("sortedset", s.Group == SortedSet)
	add("transaction", s.Group == Transactions)
	add(string(s.Group), s.Group != Generic && s.Group != Server && s.Group != SortedSet && s.Group != Transactions)
	add("admin", s.Is(Admin))
	add("fast", s.Is(Fast))
	add("slow", !s.Is(Fast))
	add("blocking", s.Is(Blocking))
	add("dangerous", s.Is(Admin|Dangerous))
	return names
}
