package acl

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
)

// Denial is why a user may not run a command.
type Denial struct {
	User string
	// Reason is command, key or channel, and Object is its name.
	Reason, Object string
}

// Error does not name a key or channel, which the user should not learn.
func (d *Denial) Error() string {
	if d.Reason == "command" {
		return "NOPERM " + d.Explain()
	}
	return "NOPERM No permissions to access a " + d.Reason
}

// Explain names the object.
func (d *Denial) Explain() string {
	verb := "access"
	if d.Reason == "command" {
		verb = "run"
	}
	return "User " + d.User + " has no permissions to " + verb + " the '" + d.Object + "' " + d.Reason
}

var reasons = []string{"", "command", "key", "channel"}

// Check returns nil if the user may run the command. Otherwise it reports on
// the selector that came nearest.
func (u *User) Check(spec *command.Spec, args [][]byte) *Denial { return u.check(spec, args, false) }

func (u *User) check(spec *command.Spec, args [][]byte, levelOne bool) *Denial {
	var nearest, object string
	for _, s := range u.Selectors {
		reason, name := s.check(spec, args, levelOne)
		if reason == "" {
			return nil
		} else if slices.Index(reasons, reason) > slices.Index(reasons, nearest) {
			nearest, object = reason, name
		}
	}
	return &Denial{u.Name, nearest, object}
}

// ReadsEveryKey reports whether the user may read any key.
func (u *User) ReadsEveryKey() bool {
	return slices.ContainsFunc(u.Selectors, (*Selector).readsEveryKey)
}

// MayHear reports whether the user may use a channel, or subscribe to a pattern.
func (u *User) MayHear(name string, isPattern bool) bool {
	return slices.ContainsFunc(u.Selectors, func(s *Selector) bool { return s.allowsChannel([]byte(name), isPattern) })
}

func (s *Selector) readsEveryKey() bool {
	return slices.ContainsFunc(s.keys, func(k keyPattern) bool { return k.pattern == "*" && k.access&read != 0 })
}

func (s *Selector) check(spec *command.Spec, args [][]byte, levelOne bool) (reason, object string) {
	if !s.allowsCommand(spec, levelOne) && (levelOne || !s.allowsFirstArgument(spec, args)) {
		return "command", spec.Name
	}
	if len(s.keys) != 1 || s.keys[0] != everyKey {
		// A feed copies keys that the command does not name.
		if (spec.Name == "expire.feed|add" || spec.Name == "feed|add") && !s.readsEveryKey() {
			return "key", "*"
		}
		if key := s.deniedKey(spec, args, levelOne); key != nil {
			return "key", *key
		}
	}
	if len(s.channels) != 1 || s.channels[0] != "*" {
		for _, name := range channels(spec.Name, args) {
			if !s.allowsChannel(name, spec.Name == "psubscribe") {
				return "channel", string(name)
			}
		}
	}
	return "", ""
}

func (s *Selector) allowsCommand(spec *command.Spec, levelOne bool) bool {
	if (s.allCommands && len(s.commands) == 0) || spec.Is(command.NoAuth) {
		return true
	}
	verdicts, categorize := &s.verdicts, (*command.Spec).Categories
	if levelOne {
		verdicts, categorize = &s.verdictsAtLevelOne, (*command.Spec).CategoriesAtLevelOne
	}
	if verdict, known := verdicts.Load(spec.Name); known {
		return verdict.(bool)
	}
	allowed, categories := s.allCommands, categorize(spec)
	for _, rule := range s.commands {
		if covers(rule, spec.Name, categories) {
			allowed = rule[0] == '+'
		}
	}
	verdicts.Store(spec.Name, allowed)
	return allowed
}

// covers reports whether a rule such as +get or -@write is about the whole of a command.
func covers(rule, commandName string, categories []string) bool {
	name := rule[1:]
	category, isCategory := strings.CutPrefix(name, "@")
	return name == commandName || strings.HasPrefix(commandName, name+"|") ||
		(isCategory && slices.Contains(categories, category))
}

func (s *Selector) deniedKey(spec *command.Spec, args [][]byte, levelOne bool) (denied *string) {
	check := func(key []byte, needed access) {
		if denied == nil && !slices.ContainsFunc(s.keys, func(k keyPattern) bool {
			return k.access&needed == needed && (k.pattern == "*" || glob.Match(k.pattern, key))
		}) {
			denied = new(string(key))
		}
	}
	if levelOne {
		needed := accessAtLevelOne(spec, args)
		spec.Keys.Each(args, func(key []byte) { check(key, needed) })
	} else {
		spec.EachKeyUse(args, func(key []byte, use command.KeyUse) { check(key, neededAccess(use)) })
	}
	return denied
}

// neededAccess is none for a use such as EXISTS, which either permission on the key allows.
func neededAccess(use command.KeyUse) (needed access) {
	if use.Reveals() {
		needed |= read
	}
	if use.Changes() {
		needed |= write
	}
	return needed
}

func channels(name string, args [][]byte) [][]byte {
	switch name {
	case "publish", "spublish":
		return args[1:2]
	case "subscribe", "ssubscribe", "psubscribe":
		return args[1:]
	case "expire.custom":
		if len(args) > 4 {
			return args[4:]
		}
		return [][]byte{[]byte("__expired__")}
	}
	return nil
}

func (s *Selector) allowsChannel(name []byte, isPattern bool) bool {
	return slices.ContainsFunc(s.channels, func(allowed string) bool {
		return allowed == "*" || (isPattern && allowed == string(name)) || (!isPattern && glob.Match(allowed, name))
	})
}
