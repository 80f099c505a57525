package session

import (
	"strings"

	"github.com/mayfly/mayfly/fsm"
)

// flushes are the commands of the state machine that leave an audit line. An import's steps may flush, so its
// beginning counts.
var flushes = []string{"flushall", "flushdb", "script|flush", "function|flush", "import|begin"}

// Effect is what has come of a change.
type Effect string

// The effects.
const (
	Done    Effect = "done"
	Refused Effect = "refused"
	Unknown Effect = "unknown"
)

func effectOf(outcome fsm.Outcome, err error) Effect {
	switch {
	case IsUnknown(err):
		return Unknown
	case err != nil || outcome != fsm.Succeeded:
		return Refused
	}
	return Done
}

// Audit logs who made a change, unless it was refused. details are names and values in turn, and hold no secret.
func (c *Session) Audit(action string, effect Effect, details ...any) {
	if effect == Refused || c.srv.options.Audit == nil {
		return
	}
	who := []any{"action", action, "user", c.UserName(), "client", c.conn.RemoteAddr().String(), "outcome", effect}
	c.srv.options.Audit.Info("audit", append(who, details...)...)
}

func (c *Session) auditFlush(r *Row, db int, effect Effect, details ...any) {
	if r.Name == "flushdb" {
		details = append(details, "db", db)
	}
	c.Audit(strings.ToUpper(strings.ReplaceAll(r.Name, "|", " ")), effect, details...)
}
