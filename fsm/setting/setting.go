// Package setting is the table of what CONFIG GET and CONFIG SET know. Every
// entry is also a flag of the server.
//
// A setting is either replicated or a node's own. The replicated ones decide what
// a log entry does, so all nodes must agree on them. A node's own, such as its
// limits on clients, may differ. [Values] holds both kinds for the node, and the
// state machine is given only [Replicated], so it cannot depend on the others.
package setting

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Setting is one row of the table.
type Setting struct {
	Name    string
	Aliases []string
	Default string
	Help    string
	// Shared settings are those in Replicated. They must be equal on all nodes, so
	// the leader's start-up value holds until CONFIG SET gives one. For the others
	// each node's own start-up value holds until then.
	Shared bool
	// Secret values stay out of logs and reports.
	Secret bool
	// Level is the level that introduced the setting. An older build stops at a
	// name that it does not know, so below that level the name stays out of the log.
	Level uint32
	// AtStart settings are given when a node starts, and CONFIG SET refuses them.
	AtStart bool
	// Reason, if set, is why the setting has only its default. Harmless then says that to pass over
	// another value loses no data and opens nothing, so a config file that has one gets only a warning.
	Reason   string
	Harmless bool
	field
}

// Placeholder stands for the value in a usage line: SIZE, MILLISECONDS, N, or
// the choices with bars between them.
func (s *Setting) Placeholder() string { return s.placeholder }

// Unit is what the value counts, such as bytes or seconds. It is empty for a
// plain count and for what is not a number.
func (s *Setting) Unit() string { return s.unit }

// Range says in words which numbers are allowed, such as "1 to 10" or
// "0 or more". It is empty if there is nothing to say.
func (s *Setting) Range() string { return s.bounds }

// All returns the table in the order it is documented.
func All() []*Setting { return table }

var bothTables = slices.Concat(table, redisTable)

// Find returns the setting of All or Redis with the name or alias, in any letter case, or nil.
func Find(name string) *Setting {
	name = strings.ToLower(name)
	for _, s := range bothTables {
		if s.Name == name || slices.Contains(s.Aliases, name) {
			return s
		}
	}
	return nil
}

// Set parses the text into v. The error is worded as Redis words it.
func (s *Setting) Set(v *Values, text string) error { return s.set(v, text) }

// Get returns the value as CONFIG GET shows it.
func (s *Setting) Get(v *Values) string { return s.get(v) }

// Resolve returns the defaults overlaid with each layer of names and values in turn.
func Resolve(layers ...map[string]string) (*Values, error) {
	v := new(Values)
	for _, s := range bothTables {
		if err := s.Set(v, s.Default); err != nil {
			return nil, fmt.Errorf("default of %s: %w", s.Name, err)
		}
	}
	for _, layer := range layers {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			s := Find(name)
			if s == nil {
				return nil, fmt.Errorf("unknown setting %q", name)
			}
			if err := s.Set(v, layer[name]); err != nil {
				return nil, fmt.Errorf("setting %s: %w", name, err)
			}
		}
	}
	return v, nil
}
