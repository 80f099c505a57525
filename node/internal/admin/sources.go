package admin

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/redact"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// configSource is CONFIG SOURCE [pattern ...]. With no pattern it leaves out the defaults.
func (a *service) configSource(c *session.Session, args [][]byte) error {
	a.replica.TryBarrier()
	sources := a.Sources()
	for _, s := range slices.Concat(setting.All(), setting.Redis()) {
		sources[s.Name] = a.replica.Source(s)
	}
	var fields []reply.Pair
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		matches := func(pattern []byte) bool {
			s := setting.Find(string(pattern))
			return glob.Match(bytes.ToLower(pattern), name) || (s != nil && s.Name == name)
		}
		if slices.ContainsFunc(args[2:], matches) || (len(args) == 2 && sources[name] != "default") {
			fields = append(fields, reply.Field(name, reply.Text(sources[name])))
		}
	}
	reply.WriteMap(c.Reply(), fields...)
	return nil
}

func (a *service) configUnset(c *session.Session, args [][]byte) error {
	var names []string
	for i, arg := range args[2:] {
		s := setting.Find(string(arg))
		if s == nil {
			return resp.Errorf("ERR Unknown option for CONFIG UNSET - '%.128s'", redact.Unknown(args)[2+i])
		}
		if !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	ops := []fsm.Op{fsm.ConfigUnsetOp(names)}
	if slices.Contains(names, "requirepass") {
		if a.replica.OwnSettings().RequirePass == "" && !a.sessions.Passwordless() {
			return resp.Error("ERR this node was given no requirepass, so the default user would need no password: " +
				`if that is meant, send CONFIG SET requirepass "" first`)
		}
		ops = append(ops, fsm.SetUserOp(acl.Default, acl.FollowSetting))
	}
	c.Audit("CONFIG UNSET", c.Apply(ops...), "settings", strings.Join(names, " "))
	return nil
}

// settingsForAudit describes the changes of a CONFIG SET.
func settingsForAudit(changes map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		value := changes[name]
		if setting.Find(name).Secret {
			value = redact.Mark
		}
		words = append(words, name+"="+value)
	}
	return strings.Join(words, " ")
}

// rulesForAudit describes rules from acl.Prepare. A hash is as good as a weak password, so none is shown.
func rulesForAudit(rules []string, effect session.Effect) string {
	if effect != session.Done {
		return redact.Mark // a rule that has not been accepted may be a stray password
	}
	var words []string
	for _, rule := range rules {
		switch {
		case strings.HasPrefix(rule, "#"):
			words = append(words, ">"+redact.Mark)
		case strings.HasPrefix(rule, "!"):
			words = append(words, "<"+redact.Mark)
		case !strings.HasPrefix(rule, "="): // the node's own
			words = append(words, rule)
		}
	}
	return strings.Join(words, " ")
}
