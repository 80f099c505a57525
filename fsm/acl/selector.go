package acl

import (
	"errors"
	"slices"
	"strings"
	"sync"
)

// Selector is one set of permissions over commands, keys and channels.
type Selector struct {
	// commands are rules such as +get and -@write, applied in order on top of
	// all commands or of none.
	allCommands bool
	commands    []string
	keys        []keyPattern
	channels    []string

	verdicts, verdictsAtLevelOne sync.Map // command name to bool
	firstArguments               sync.Map // command name to *firstArguments
}

type access uint8

const (
	read access = 1 << iota
	write
)

type keyPattern struct {
	access  access
	pattern string
}

var everyKey = keyPattern{read | write, "*"}

func (s *Selector) clone() *Selector {
	return &Selector{allCommands: s.allCommands, commands: slices.Clone(s.commands),
		keys: slices.Clone(s.keys), channels: slices.Clone(s.channels)}
}

func (s *Selector) apply(rule string) error {
	switch word := strings.ToLower(rule); {
	case word == "allkeys", rule == "~*":
		s.keys = []keyPattern{everyKey}
	case word == "resetkeys":
		s.keys = nil
	case word == "allchannels", rule == "&*":
		s.channels = []string{"*"}
	case word == "resetchannels":
		s.channels = nil
	case word == "allcommands", word == "+@all", word == "nocommands", word == "-@all":
		s.allCommands, s.commands = word == "allcommands" || word == "+@all", nil
	case strings.ContainsAny(rule, " \t\r\n\v\f\x00"):
		return errSyntax
	case rule[0] == '~', rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&':
		if slices.Contains(s.channels, "*") {
			return pointless("channels")
		} else if !slices.Contains(s.channels, rule[1:]) {
			s.channels = append(s.channels, rule[1:])
		}
	case rule[0] == '+', rule[0] == '-':
		// The new rule overrides earlier ones on the same command and its subcommands.
		s.commands = append(slices.DeleteFunc(s.commands, func(old string) bool {
			return old[1:] == word[1:] || strings.HasPrefix(old[1:], word[1:]+"|")
		}), word)
	default:
		return errSyntax
	}
	return nil
}

func pointless(things string) error {
	list := map[string]string{"keys": "patterns", "channels": "channels"}[things]
	return errors.New("Adding a pattern after the * pattern (or the 'all" + things + "' flag) is not valid and does " +
		"not have any effect. Try 'reset" + things + "' to start with an empty list of " + list)
}

func (s *Selector) addKeys(rule string) error {
	prefix, pattern, found := strings.Cut(rule, "~")
	wanted := map[string]access{
		"": read | write, "%R": read, "%W": write, "%RW": read | write, "%WR": read | write,
	}[strings.ToUpper(prefix)]
	if slices.Contains(s.keys, everyKey) {
		return pointless("keys")
	} else if !found || wanted == 0 {
		return errSyntax
	}
	if i := slices.IndexFunc(s.keys, func(k keyPattern) bool { return k.pattern == pattern }); i >= 0 {
		s.keys[i].access |= wanted
	} else {
		s.keys = append(s.keys, keyPattern{wanted, pattern})
	}
	if slices.Contains(s.keys, everyKey) {
		s.keys = []keyPattern{everyKey}
	}
	return nil
}

// Commands returns the rules on commands.
func (s *Selector) Commands() []string {
	if s.allCommands {
		return append([]string{"+@all"}, s.commands...)
	}
	return append([]string{"-@all"}, s.commands...)
}

// Keys returns the rules on keys.
func (s *Selector) Keys() (rules []string) {
	for _, k := range s.keys {
		rules = append(rules, [...]string{read: "%R~", write: "%W~", read | write: "~"}[k.access]+k.pattern)
	}
	return rules
}

// Channels returns the rules on channels.
func (s *Selector) Channels() (rules []string) {
	for _, pattern := range s.channels {
		rules = append(rules, "&"+pattern)
	}
	return rules
}

func (s *Selector) rules() []string {
	rules := s.Keys()
	if !slices.Contains(s.channels, "*") {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.Channels(), s.Commands())
}
