package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/setting"
)

// config is the users and settings of a backup. They are restored by the commands that an operator would
// send, so those need the same permissions and leave the same traces.
type config struct {
	users    map[string][]string
	settings map[string]string
}

func (c *census) User(string, []string) error {
	c.Users++
	return nil
}

func (c *census) Setting(_, _ string) error {
	c.Settings++
	return nil
}

func (c *checker) User(name string, rules []string) error {
	c.config.users[name] = rules
	return c.census.User(name, rules)
}

func (c *checker) Setting(name, value string) error {
	c.config.settings[name] = value
	return c.census.Setting(name, value)
}

// check finds what would fail of the parts that are asked for.
func (c *config) check(o *Options) error {
	if o.Settings {
		if _, err := setting.Resolve(c.settings); err != nil {
			return fmt.Errorf("the file's settings cannot be restored: %w", err)
		}
	}
	if !o.Users {
		return nil
	}
	if len(c.users) == 0 {
		return errors.New("--users is given, and the file holds no users")
	}
	for name, rules := range c.users {
		if _, err := new(acl.User).With(rules); err != nil {
			return fmt.Errorf("the file's user %.80q cannot be restored: %w", name, err)
		}
	}
	return nil
}

// reportLeftOut keeps quiet about a default user that nobody has changed.
func (c *config) reportLeftOut(o *Options) {
	untouched := slices.Equal(c.users[acl.Default], acl.Initial()[acl.Default].Replacement("", false))
	if n := int64(len(c.users)); !o.Users && (n > 1 || (n == 1 && !untouched)) {
		o.report("left out the file's %s: --users restores them", counted(n, "user", "users"))
	}
	if n := int64(len(c.settings)); !o.Settings && n > 0 {
		o.report("left out the file's %s: --settings restores them", counted(n, "setting", "settings"))
	}
}

// restoreSettings sets all or none.
func (t *target) restoreSettings(settings map[string]string) error {
	if len(settings) == 0 {
		return nil
	}
	args := []any{"config", "set"}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, name, settings[name])
	}
	return t.main().do(args...).Err()
}

// restoreUsers leaves the user that it runs as until last, since that one may lose the right to go on.
func (t *target) restoreUsers(users map[string][]string) error {
	self := cmp.Or(t.Nodes[0].Username, acl.Default)
	set := func(name string) error {
		args := []any{"acl", "setuser", name}
		for _, rule := range users[name] {
			args = append(args, rule)
		}
		if err := t.main().do(args...).Err(); err != nil {
			return fmt.Errorf("restore the user %.80q: %w", name, err)
		}
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		if name == self {
			continue
		}
		if err := set(name); err != nil {
			return err
		}
	}
	if t.Replace {
		if err := t.deleteOtherUsers(users, self); err != nil {
			return fmt.Errorf("delete the users that the file lacks: %w", err)
		}
	}
	if _, inFile := users[self]; inFile {
		return set(self)
	}
	return nil
}

func (t *target) deleteOtherUsers(kept map[string][]string, self string) error {
	names, err := t.main().do("acl", "users").StringSlice()
	var others []any
	for _, name := range names {
		switch _, inFile := kept[name]; {
		case inFile || name == acl.Default:
		case name == self:
			t.report("kept the user %.80q, which the file lacks, since the import runs as it", name)
		default:
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return err
	}
	return t.main().do(append([]any{"acl", "deluser"}, others...)...).Err()
}
