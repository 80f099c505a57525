// Package access keeps the users in the replicated state, and holds scripts to
// their permissions.
package access

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// The commands' names.
const (
	// SetUser takes a name and rules from acl.Prepare.
	SetUser = "mayfly.set-user"
	// DeleteUsers takes names.
	DeleteUsers = "mayfly.delete-users"
)

// Limits, which are part of the log's meaning.
const (
	maxUsers = 10000
	maxRules = 4096
)

// Family declares the commands.
var Family = &engine.Family{
	Group: command.Server, SectionName: "users",
	Section: func() engine.Section { return &section{users: new(acl.Initial())} },
	Commands: []engine.Command{
		{Name: SetUser, Arity: -2, Flags: command.Internal | command.Shared, Run: setUser},
		{Name: DeleteUsers, Arity: -2, Flags: command.Internal | command.Shared, Run: deleteUsers},
	},
}

type section struct{ users *acl.Users }

// Users returns the state's users. The pointer changes whenever they do.
func Users(s *engine.State) *acl.Users { return engine.SectionOf[*section](s).users }

func setUser(c *engine.Call) error {
	s, name := engine.SectionOf[*section](c.State), string(c.Args[1])
	var rules []string
	for _, arg := range c.Args[2:] {
		rules = append(rules, string(arg))
	}
	user, err := cmp.Or((*s.users)[name], &acl.User{Name: name}).With(rules)
	if err != nil {
		return resp.Error(err.Error())
	}
	users := maps.Clone(*s.users)
	users[name] = user
	if len(users) > maxUsers || len(user.Rules()) > maxRules {
		return resp.Errorf("ERR there may be at most %d users, each with at most %d rules", maxUsers, maxRules)
	}
	s.users = &users
	c.Out.OK()
	return nil
}

// Check returns an error if the users, beside the default one, would pass a limit.
func Check(users acl.Users) error {
	count, longest := 1, 0
	for name, u := range users {
		longest = max(longest, len(u.Rules()))
		if name != acl.Default {
			count++
		}
	}
	if count > maxUsers || longest > maxRules {
		return fmt.Errorf("there may be at most %d users, each with at most %d rules", maxUsers, maxRules)
	}
	return nil
}

func deleteUsers(c *engine.Call) error {
	s := engine.SectionOf[*section](c.State)
	users := maps.Clone(*s.users)
	for _, name := range c.Args[1:] {
		if string(name) == acl.Default {
			return resp.Error("ERR The 'default' user cannot be removed")
		}
		delete(users, string(name))
	}
	c.Out.Int(len(*s.users) - len(users))
	s.users = &users
	return nil
}

func (s *section) user(name string) *acl.User {
	return cmp.Or((*s.users)[cmp.Or(name, acl.Default)], &acl.User{Name: name, Selectors: []*acl.Selector{{}}})
}

func (s *section) Authorize(c *engine.Call, spec *command.Spec, args [][]byte) error {
	check := (*acl.User).Check
	if c.AtLevelOne() {
		check = (*acl.User).CheckAtLevelOne
	}
	if denial := check(s.user(c.User), spec, args); denial != nil {
		return resp.Error(denial.Error())
	}
	return nil
}

func (s *section) Price(c *engine.Call, spec *command.Spec, args [][]byte) meter.Work {
	if c.AtLevelOne() {
		return 0
	}
	return s.user(c.User).Price(spec, args)
}

// AllKeys is asked by commands that read keys which they do not name.
func (s *section) AllKeys(user string) bool { return s.user(user).ReadsEveryKey() }

func (s *section) Fork() engine.Section { return &section{users: s.users} }

func (s *section) Freeze() func(*keyspace.Encoder) {
	users := *s.users
	return func(e *keyspace.Encoder) {
		e.Uint(uint64(len(users)))
		for _, u := range users.Sorted() {
			rules := u.Rules()
			e.String(u.Name)
			e.Uint(uint64(len(rules)))
			for _, rule := range rules {
				e.String(rule)
			}
		}
	}
}

func (s *section) Load(d *keyspace.Decoder) {
	users := acl.Initial()
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		name := d.String()
		var rules []string
		for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
			rules = append(rules, d.String())
		}
		var err error
		users[name], err = (&acl.User{Name: name}).With(rules)
		if err != nil {
			d.Fail(err)
		}
	}
	s.users = &users
}

func (s *section) Share(e *keyspace.Encoder) { s.Freeze()(e) }

func (s *section) Adopt(_ *engine.Call, d *keyspace.Decoder) { s.Load(d) }
