package command

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// syntax.txt has a line for each command that takes arguments, and explains the notation.
//
//go:embed syntax.txt
var syntaxText string

// Argument is a node of the tree that COMMAND DOCS gives, from which redis-cli makes its hints.
type Argument struct {
	// Type is key, string, integer, double, pattern, unix-time, pure-token, oneof or block.
	Name, Type string
	// Token is the word that comes first, if any.
	Token string
	// RepeatsToken says that the token comes again with each of Multiple.
	Optional, Multiple, RepeatsToken bool
	Arguments                        []Argument
}

var syntaxLines = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for line := range strings.Lines(strings.ReplaceAll(syntaxText, "\n\t", " ")) {
		if names, syntax, ok := strings.Cut(line, ":"); ok && !strings.HasPrefix(line, "#") {
			for name := range strings.FieldsSeq(names) {
				byName[name] = syntax
			}
		}
	}
	return byName
})

var spacePunctuation = strings.NewReplacer("[", " [ ", "]", " ] ", "(", " ( ", ")", " ) ", "|", " | ", "...", " ... ")

// Arguments returns what follows the command's name, or nil if it has no syntax line.
func (s *Spec) Arguments() []Argument {
	p := syntaxParser{words: strings.Fields(spacePunctuation.Replace(syntaxLines()[s.Name]))}
	return p.sequence()
}

type syntaxParser struct{ words []string }

func (p *syntaxParser) take(word string) bool {
	found := len(p.words) > 0 && p.words[0] == word
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *syntaxParser) sequence() []Argument {
	var items []Argument
	for len(p.words) > 0 && !slices.Contains([]string{"]", ")", "|"}, p.words[0]) {
		var item Argument
		switch {
		case p.take("["):
			item = p.choice("]")
			item.Optional = true
		case p.take("("):
			item = p.choice(")")
		default:
			item = leaf(p.words[0])
			p.words = p.words[1:]
		}
		if p.take("...") {
			item.Multiple, item.RepeatsToken = true, item.Token != ""
		}
		items = append(items, item)
	}
	return items
}

func (p *syntaxParser) choice(closing string) Argument {
	options := []Argument{group(p.sequence())}
	for p.take("|") {
		options = append(options, group(p.sequence()))
	}
	if !p.take(closing) {
		panic("syntax.txt lacks a " + closing)
	}
	if len(options) == 1 {
		return options[0]
	}
	return Argument{Name: options[0].Name + "-choice", Type: "oneof", Arguments: options}
}

// group makes one argument of a sequence. A word in front becomes the token of what follows it.
func group(items []Argument) Argument {
	first := items[0]
	if len(items) == 1 {
		return first
	}
	block := Argument{Name: first.Name + "-block", Type: "block", Arguments: items}
	if first.Type != "pure-token" || first.Optional {
		return block
	}
	block.Arguments = items[1:]
	if only := items[1]; len(items) == 2 && only.Token == "" && !only.Optional {
		block = only
	}
	block.Token = first.Token
	return block
}

// A value's name gives its type. Any other is a string.
var namesByType = map[string]string{
	"key":       "key newkey source destination",
	"pattern":   "pattern",
	"unix-time": "unix-seconds unix-milliseconds",
	"double":    "score weight longitude latitude radius width height timeout amount error-rate",
	"integer": `count index start-index stop-index offset seconds milliseconds increment decrement numkeys numfields
		numlocal numreplicas db cursor bit rank length port client-id protover frequency bits integer capacity`,
}

func leaf(word string) Argument {
	if word == strings.ToUpper(word) {
		return Argument{Name: strings.ToLower(word), Type: "pure-token", Token: word}
	}
	for kind, names := range namesByType {
		if slices.Contains(strings.Fields(names), word) {
			return Argument{Name: word, Type: kind}
		}
	}
	return Argument{Name: word, Type: "string"}
}
