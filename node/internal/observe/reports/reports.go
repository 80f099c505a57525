// Package reports answers the questions of whoever is on call, for the whole cluster: why memory grows, what is
// hot, and who is doing it. The dashboard, the command line and the metrics all read these.
//
// A user sees the name of a key or a prefix only if it may run SCAN, and TYPE on that name.
package reports

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/history"
)

// Reports asks the nodes each time, and keeps nothing.
type Reports struct {
	History *history.Recorder
	// Views are the reports that take no arguments, by name.
	Views map[string]View
	node  *observe.Node

	askSizes   fleet.Question[sizesQuestion, nodeSizes]
	askLoad    fleet.Question[fleet.None, nodeLoad]
	askClients fleet.Question[fleet.None, nodeClients]
	askDenials fleet.Question[fleet.None, []Denial]
}

// View is one report.
type View struct {
	// Needs is the command that a user must be allowed.
	Needs []string
	// JSON makes the report for such a user.
	JSON func(*acl.User) ([]byte, error)
}

func view[T any](report func(*acl.User) T, needs ...string) View {
	return View{needs, func(user *acl.User) ([]byte, error) { return json.Marshal(report(user)) }}
}

// New is called before the replica starts.
func New(node *observe.Node) *Reports {
	r := &Reports{node: node, History: history.New(node)}
	r.askSizes = fleet.Declare(node.Fleet, "sizes/1", r.ownSizes)
	r.askLoad = fleet.Declare(node.Fleet, "load/1", r.ownLoad)
	r.askClients = fleet.Declare(node.Fleet, "clients/1", r.ownClients)
	r.askDenials = fleet.Declare(node.Fleet, "denials/1", r.ownDenials)
	r.Views = map[string]View{
		"overview": view(r.overview, "INFO"),
		"memory":   view(func(user *acl.User) Memory { return r.Memory(user, time.Hour) }, "INFO"),
		"hot":      view(r.hot, "INFO"),
		"clients":  view(r.clients, "CLIENT", "LIST"),
		"slowlog":  view(func(*acl.User) []history.SlowCommand { return r.History.Slowlog() }, "SLOWLOG", "GET"),
		"acllog":   view(r.denials, "ACL", "LOG"),
	}
	node.Report = r.reply
	return r
}

// reply answers MAYFLY REPORT. The user is nil if it has just been deleted.
func (r *Reports) reply(name string, user *acl.User) ([]byte, error) {
	v, known := r.Views[name]
	switch {
	case !known:
		return nil, resp.Error("ERR the views are " + strings.Join(slices.Sorted(maps.Keys(r.Views)), ", "))
	case user == nil || !r.node.Sessions.Permits(user, v.Needs...):
		return nil, resp.Error("NOPERM this view is for users who may run " + strings.Join(v.Needs, " "))
	}
	return v.JSON(user)
}

func (r *Reports) overview(user *acl.User) history.Overview {
	o := r.History.Overview()
	o.Events = r.eventsFor(user, o.Events)
	return o
}

// Past returns the charts and events of a range of time.
func (r *Reports) Past(user *acl.User, fromMs, toMs int64) history.Past {
	past := r.History.Past(fromMs, toMs)
	past.Events = r.eventsFor(user, past.Events)
	return past
}

func (r *Reports) eventsFor(user *acl.User, events []history.Event) []history.Event {
	if r.node.Sessions.Permits(user, "CONFIG", "GET", "*") {
		return events
	}
	return history.WithoutValues(events)
}
