package server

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
)

func configCommands() []local {
	const flags = command.Admin | command.NoScript
	return []local{
		{"config|get", -3, flags, early | waits, configGet, "Returns the settings that match patterns."},
		{"config|set", -4, flags, secret | waits, configSet, "Changes settings for the whole cluster, for good."},
		{"config|resetstat", 2, flags, early, configResetStat, "Zeroes this node's counters."},
		{"config|rewrite", 2, flags, early, refuse("ERR CONFIG REWRITE is not needed: CONFIG SET is kept in the cluster's log and survives restarts"),
			"Is refused: CONFIG SET already persists."},
	}
}

// fixed returns what tools ask a Redis for, and CONFIG SET cannot change here.
func (s *Server) fixed() map[string]string {
	fsync, reads := "no", "linearizable"
	if s.Synced() {
		fsync = "always"
	}
	if s.LocalReads {
		reads = "local"
	}
	return map[string]string{
		"bind": s.addr.IP.String(), "port": strconv.Itoa(s.addr.Port), "dir": s.Dir,
		"databases": strconv.Itoa(keyspace.Databases), "cluster-enabled": "no",
		"save": "", "appendonly": "yes", "appendfsync": fsync, "reads": reads,
	}
}

func configGet(c *session, args [][]byte) error {
	c.freshen()
	values, settings := c.srv.fixed(), c.srv.Settings()
	for _, s := range setting.All() {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			values[name] = s.Get(settings)
		}
	}
	var fields []field
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if slices.ContainsFunc(args[2:], func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), name) }) {
			fields = append(fields, field{name, text(values[name])})
		}
	}
	writeFields(c.reply(), fields...)
	return nil
}

func configSet(c *session, args [][]byte) error {
	if len(args)%2 != 0 {
		return resp.ErrSyntax
	}
	trial, changes := *c.srv.Settings(), map[string]string{}
	for pairs := args[2:]; len(pairs) > 0; pairs = pairs[2:] {
		failed := func(why string) error {
			return resp.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", pairs[0], why)
		}
		s := setting.Find(string(pairs[0]))
		if _, fixed := c.srv.fixed()[string(bytes.ToLower(pairs[0]))]; fixed {
			return failed("can't set immutable config")
		} else if s == nil {
			return resp.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", pairs[0])
		} else if s.Level > c.srv.Level() {
			return failed("not available until every member of the cluster has been upgraded")
		} else if _, twice := changes[s.Name]; twice {
			return failed("duplicate parameter")
		} else if err := s.Set(&trial, string(pairs[1])); err != nil {
			return failed(err.Error())
		}
		changes[s.Name] = s.Get(&trial)
	}
	c.batch.addOwn(fsm.ConfigSetOp(changes))
	if _, changed := changes["requirepass"]; changed {
		c.batch.addOwn(fsm.SetUserOp(acl.Default, acl.FollowSetting)).muted = true
	}
	c.commit() // the next command must see the new values
	return nil
}

func configResetStat(c *session, _ [][]byte) error {
	c.srv.resetStats()
	c.reply().OK()
	return nil
}
