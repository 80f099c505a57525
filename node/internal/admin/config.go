package admin

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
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
			Summary: "Changes settings for the whole cluster, for good."},
		{Name: "config|rewrite", Arity: 2, Flags: flags, Traits: session.Early,
			Run: session.Refuse("ERR CONFIG REWRITE is not needed: " +
				"CONFIG SET is kept in the cluster's log and survives restarts"),
			Summary: "Is refused: CONFIG SET already persists."},
	}
}

// fixed returns what tools ask a Redis for, and CONFIG SET cannot change here.
func (a *service) fixed() map[string]string {
	fsync, reads := "no", "linearizable"
	if a.replica.Synced() {
		fsync = "always"
	}
	if a.LocalReads {
		reads = "local"
	}
	return map[string]string{
		"bind": a.Addr.IP.String(), "port": strconv.Itoa(a.Addr.Port), "dir": a.Dir,
		"databases": strconv.Itoa(keyspace.Databases), "cluster-enabled": "no",
		"save": "", "appendonly": "yes", "appendfsync": fsync, "reads": reads,
	}
}

func (a *service) configGet(c *session.Session, args [][]byte) error {
	a.replica.TryBarrier()
	values, settings := a.fixed(), a.replica.Settings()
	for _, s := range setting.All() {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			values[name] = s.Get(settings)
		}
	}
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
	trial, changes := *a.replica.Settings(), map[string]string{}
	for pairs := args[2:]; len(pairs) > 0; pairs = pairs[2:] {
		failed := func(why string) error {
			return resp.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", pairs[0], why)
		}
		s := setting.Find(string(pairs[0]))
		if _, fixed := a.fixed()[string(bytes.ToLower(pairs[0]))]; fixed {
			return failed("can't set immutable config")
		} else if s == nil {
			// After a password, it may be the rest of one with a space in it.
			name := redact.Unknown(args)[len(args)-len(pairs)]
			return resp.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", name)
		} else if s.Level > a.replica.Level() {
			return failed("not available until every member of the cluster has been upgraded")
		} else if _, twice := changes[s.Name]; twice {
			return failed("duplicate parameter")
		} else if err := s.Set(&trial, string(pairs[1])); err != nil {
			return failed(err.Error())
		}
		changes[s.Name] = s.Get(&trial)
	}
	ops := []fsm.Op{fsm.ConfigSetOp(changes)}
	if _, changed := changes["requirepass"]; changed {
		ops = append(ops, fsm.SetUserOp(acl.Default, acl.FollowSetting))
	}
	c.Apply(ops...)
	return nil
}
