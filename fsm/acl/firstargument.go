package acl

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
)

// firstArguments are those with which rules such as +select|0 allow a command that is otherwise denied.
// Rules hold them in lower case.
type firstArguments struct {
	allowed map[string]bool
	longest int
}

func (s *Selector) allowsFirstArgument(spec *command.Spec, args [][]byte) bool {
	if len(args) < 2 {
		return false
	}
	known, found := s.firstArguments.Load(spec.Name)
	if !found {
		known = s.findFirstArguments(spec)
		s.firstArguments.Store(spec.Name, known)
	}
	first := known.(*firstArguments)
	return len(args[1]) <= first.longest && first.allowed[strings.ToLower(string(args[1]))]
}

func (s *Selector) findFirstArguments(spec *command.Spec) *firstArguments {
	first, categories, prefix := &firstArguments{allowed: map[string]bool{}}, spec.Categories(), "+"+spec.Name+"|"
	for _, rule := range s.commands {
		if argument, found := strings.CutPrefix(rule, prefix); found {
			first.allowed[argument], first.longest = true, max(first.longest, len(argument))
		} else if covers(rule, spec.Name, categories) {
			clear(first.allowed) // a later rule on the whole command overrides them
		}
	}
	return first
}
