package fsmtest

import (
	"regexp"
	"strings"
)

// sequence is a rule's syntax, parsed.
type sequence []term

// term is a literal, a <word>, or a group of alternatives.
type term struct {
	text         string
	alternatives []sequence
	optional     bool
	repeated     bool
}

var token = regexp.MustCompile(`\.\.\.|[][()|]|<[\w-]+>|[^][()|\s]+`)

func parseSyntax(syntax string) sequence {
	alternatives, rest := parseAlternatives(token.FindAllString(syntax, -1))
	if len(alternatives) != 1 || len(rest) > 0 {
		panic("unbalanced brackets in " + syntax)
	}
	return alternatives[0]
}

// parseAlternatives reads up to a closing bracket, which it leaves in rest.
func parseAlternatives(tokens []string) (alternatives []sequence, rest []string) {
	var s sequence
	for ; len(tokens) > 0 && tokens[0] != ")" && tokens[0] != "]"; tokens = tokens[1:] {
		switch tokens[0] {
		case "|":
			alternatives, s = append(alternatives, s), nil
		case "...":
			s[len(s)-1].repeated = true
		case "(", "[":
			group := term{optional: tokens[0] == "["}
			group.alternatives, tokens = parseAlternatives(tokens[1:])
			if len(tokens) == 0 {
				panic("a bracket in a rule is not closed")
			}
			s = append(s, group)
		default:
			s = append(s, term{text: tokens[0]})
		}
	}
	return append(alternatives, s), tokens
}

func (s sequence) expand(g *Generator, args []string) []string {
	for _, t := range s {
		times := 1
		if t.repeated {
			times += g.rand.IntN(4)
		}
		for range times {
			args = t.expand(g, args)
		}
	}
	return args
}

func (t term) expand(g *Generator, args []string) []string {
	switch {
	case t.optional && g.oneIn(2):
		return args
	case t.alternatives != nil:
		return t.alternatives[g.rand.IntN(len(t.alternatives))].expand(g, args)
	case strings.HasPrefix(t.text, "<"):
		w := words[strings.Trim(t.text, "<>")]
		if w == nil {
			panic("no family defines the word " + t.text)
		}
		return append(args, w(g))
	}
	return append(args, t.text)
}
