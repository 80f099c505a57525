package fsm_test

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
)

// fewestWords counts the shortest way to give the arguments.
func fewestWords(arguments ...command.Argument) (n int) {
	for _, a := range arguments {
		if a.Optional {
			continue
		}
		if a.Token != "" {
			n++
		}
		switch a.Type {
		case "pure-token":
		case "block":
			n += fewestWords(a.Arguments...)
		case "oneof":
			least := fewestWords(a.Arguments[0])
			for _, option := range a.Arguments {
				least = min(least, fewestWords(option))
			}
			n += least
		default:
			n++
		}
	}
	return n
}

func TestSyntaxLinesSuitTheArity(t *testing.T) {
	for _, spec := range fsm.Commands() {
		arguments := spec.Arguments()
		words := 1 + strings.Count(spec.Name, "|") + fewestWords(arguments...)
		if arguments != nil && !spec.Accepts(words) {
			t.Errorf("%s has the arity %d, but its syntax line allows %d words", spec.Name, spec.Arity, words)
		}
	}
}
