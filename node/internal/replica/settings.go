package replica

import (
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/setting"
)

// Settings returns the values in force: what CONFIG SET has given, then the
// leader's start-up values for shared settings, then this node's own.
func (r *Replica) Settings() *setting.Values { return r.settings.Load() }

// sharedValues returns the shared settings that a cluster at the level knows.
func sharedValues(v *setting.Values, clusterLevel uint32) map[string]string {
	values := map[string]string{}
	for _, s := range setting.All() {
		if s.Shared && s.Level <= clusterLevel {
			values[s.Name] = s.Get(v)
		}
	}
	return values
}

// publishSettings puts values in force, with no more clients than this node can hold.
func (r *Replica) publishSettings(values setting.Values) {
	wanted := values.MaxClients
	if r.mostClients > 0 && wanted > r.mostClients {
		values.MaxClients = r.mostClients
		if wanted != r.wantedClients {
			r.log.Warn("lowered maxclients to keep file descriptors in reserve; raise ulimit -n for more",
				"maxclients", r.mostClients, "wanted", wanted)
		}
	}
	r.wantedClients = wanted
	r.settings.Store(&values)
	if r.setLogLevel != nil {
		r.setLogLevel(values.LogLevel)
	}
}

func (r *Replica) configured(layers fsm.Layers) {
	// Every layer has been resolved before, by New or by the state machine.
	own, _ := setting.Resolve(r.startup)
	values, _ := setting.Resolve(r.startup, layers.Leader, layers.Set)
	r.publishSettings(*values)
	for _, s := range setting.All() {
		mine, inForce := s.Get(own), s.Get(values)
		if _, set := layers.Set[s.Name]; set && !r.given(s) {
			continue
		}
		if said, ok := r.overruled[s.Name]; mine == inForce || (ok && said == inForce) {
			continue
		}
		r.overruled[s.Name] = inForce
		if s.Secret {
			mine, inForce = "(hidden)", "(hidden)"
		}
		r.log.Warn("the cluster's value of a setting overrules this node's", "setting", s.Name, "cluster", inForce,
			"node", mine)
	}
}

func (r *Replica) given(s *setting.Setting) bool {
	for name := range r.startup {
		if setting.Find(name) == s {
			return true
		}
	}
	return false
}
