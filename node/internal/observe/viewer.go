package observe

import "github.com/mayfly/mayfly/fsm/acl"

// Viewer says which names a user may be shown.
type Viewer struct {
	// Clients says that it may list connections.
	Clients bool
	// Hidden is set once Key has said no.
	Hidden bool

	permits         func(words ...string) bool
	scans, switches bool
}

// Viewer is for one report.
func (n *Node) Viewer(user *acl.User) *Viewer {
	permits := func(words ...string) bool { return n.Sessions.Permits(user, words...) }
	return &Viewer{Clients: permits("CLIENT", "LIST"), permits: permits,
		scans: permits("SCAN", "0"), switches: permits("SELECT", "1")}
}

// Key reports whether the user could find a key for itself. A prefix is judged as a key of that name.
func (v *Viewer) Key(db int, name string) bool {
	visible := v.scans && (db == 0 || v.switches) && v.permits("TYPE", name)
	v.Hidden = v.Hidden || !visible
	return visible
}
