package admin

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/redact"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

func (a *service) configCommands() []session.Command {
	const flags = command.Admin | command.NoScript
	return []session.Command{
		{Name: "config|get", Arity: -3, Flags: flags, Traits: session.Early | session.Waits, Run: a.configGet,
			Summary: "Returns the settings that match patterns."},
		{Name: "config|set", Arity: -4, Flags: flags, Traits: session.Secret | session.Waits, Run: a.configSet,
			Summary: "Changes settings for the whole cluster, until CONFIG UNSET."},
		{Name: "config|unset", Arity: -3, Flags: flags, Traits: session.Secret | session.Waits, Run: a.configUnset,
			Level: level.Two, Summary: "Hands settings back to the nodes' flags and files."},
		{Name: "config|source", Arity: -2, Flags: flags, Traits: session.Early | session.Waits, Run: a.configSource,
			Level: level.Two, Summary: "Says where the values of settings come from."},
		{Name: "config|rewrite", Arity: 2, Flags: flags, Traits: session.Early,
			Run: session.Refuse("ERR CONFIG REWRITE is not needed: " +
				"CONFIG SET is kept in the cluster's log and survives restarts"),
			Summary: "Is refused: CONFIG SET already persists."},
	}
}

// configuration returns all that CONFIG GET knows.
func (a *service) configuration() map[string]string {
	values, settings := a.Startup(), a.replica.Settings()
	for _, s := range slices.Concat(setting.All(), setting.Redis()) {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			values[name] = s.Get(settings)
		}
	}
	delete(values, "rename-command") // the new names serve as passwords
	if !a.replica.Synced() {
		values["appendfsync"] = "no"
	}
	return values
}

func (a *service) configGet(c *session.Session, args [][]byte) error {
	a.replica.TryBarrier()
	values := a.configuration()
	var fields []reply.Pair
	for _, name := range slices.Sorted(maps.Keys(values)) {
		matches := func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), name) }
		if slices.ContainsFunc(args[2:], matches) {
			fields = append(fields, reply.Field(name, reply.Text(values[name])))
		}
	}
	reply.WriteMap(c.Reply(), fields...)
	return nil
}

func (a *service) configSet(c *session.Session, args [][]byte) error {
	if len(args)%2 != 0 {
		return resp.ErrSyntax
	}
	trial, changes, seen := *a.replica.Settings(), map[string]string{}, map[*setting.Setting]bool{}
	for pairs := args[2:]; len(pairs) > 0; pairs = pairs[2:] {
		s := setting.Find(string(pairs[0]))
		_, startup := a.Startup()[string(bytes.ToLower(pairs[0]))]
		var err error
		switch {
		case startup || (s != nil && s.AtStart):
			err = errors.New("can't set immutable config")
		case s == nil:
			// After a password, it may be the rest of one with a space in it.
			name := redact.Unknown(args)[len(args)-len(pairs)]
			return resp.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", name)
		case seen[s]:
			err = errors.New("duplicate parameter")
		default:
			err = a.change(s, string(pairs[1]), &trial, changes)
		}
		if err != nil {
			return resp.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", pairs[0], err)
		}
		seen[s] = true
	}
	if len(changes) == 0 {
		c.Reply().OK()
		return nil
	}
	ops := []fsm.Op{fsm.ConfigSetOp(changes)}
	if _, changed := changes["requirepass"]; changed {
		ops = append(ops, fsm.SetUserOp(acl.Default, acl.FollowSetting))
	}
	c.Audit("CONFIG SET", c.Apply(ops...), "settings", settingsForAudit(changes))
	return nil
}

// change checks one value of CONFIG SET, and adds it to changes if it must go through the log.
func (a *service) change(s *setting.Setting, text string, trial *setting.Values, changes map[string]string) error {
	if s.Name == "appendfsync" {
		if !strings.EqualFold(text, a.configuration()[s.Name]) {
			return errors.New(s.Reason)
		}
		return nil
	}
	if s.Name == "sharded-databases" && !a.replica.Machine.Standing().Whole() {
		return errors.New("it can be changed only through main, and only while main has every slot")
	}
	before := s.Get(trial)
	if err := s.Set(trial, text); err != nil || s.Reason != "" {
		return err
	}
	if s.Level <= a.replica.Level() {
		changes[s.Name] = s.Get(trial)
	} else if s.Get(trial) != before || !slices.Contains(setting.Redis(), s) {
		return errors.New("not available until every member of the cluster has been upgraded")
	}
	return nil
}
