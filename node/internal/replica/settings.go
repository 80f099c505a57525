package replica

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/fsm/shard"
)

// The sources of a value, beside those that Options.Sources names.
const (
	sourceDefault   = "default"
	sourceStartup   = "start-up"
	sourceLeader    = "leader"
	sourceConfigSet = "CONFIG SET"
	sourceACL       = "user default"
)

// layers are what the settings in force are made of. mu guards all of it, and the publishing of the result.
// The state machine takes it under its own lock.
type layers struct {
	mu      sync.Mutex
	given   map[string]string
	sources map[string]string
	own     *setting.Values // given, resolved
	cluster fsm.Layers
}

// Settings returns the values in force: what CONFIG SET has given, then the
// leader's start-up values for shared settings, then this node's own.
func (r *Replica) Settings() *setting.Values { return r.settings.Load() }

// OwnSettings returns the values that this node would have if the cluster overruled none.
func (r *Replica) OwnSettings() *setting.Values {
	r.layers.mu.Lock()
	defer r.layers.mu.Unlock()
	return r.layers.own
}

// opening is the payload with which a leader gives the cluster the shared settings that its level knows.
func (r *Replica) opening() []byte {
	<-r.started
	var clusterLevel uint32
	if r.Cluster != nil {
		clusterLevel = r.Level()
	}
	var ops []fsm.Op
	if clusterLevel >= level.Two {
		ops = append(ops, r.leadOp())
	}
	if r.Shard() != shard.Main {
		return fsm.AppendPayload(nil, ops...) // main's settings hold for all
	}
	own, values := r.OwnSettings(), map[string]string{}
	for _, s := range setting.All() {
		if s.Shared && s.Level <= clusterLevel {
			values[s.Name] = s.Get(own)
		}
	}
	return fsm.AppendPayload(nil, append([]fsm.Op{fsm.LeaderSettingsOp(values)}, ops...)...)
}

// publishSettings puts the layers in force, with no more clients than this node can hold. It needs their lock.
func (r *Replica) publishSettings() {
	l := &r.layers
	// Every layer has been resolved before, by setOwn or by the state machine.
	values, _ := setting.Resolve(l.given, l.cluster.Leader, l.cluster.Set)
	wanted := values.MaxClients
	if r.mostClients > 0 && wanted > r.mostClients {
		values.MaxClients = r.mostClients
		if wanted != r.wantedClients {
			r.log.Warn("lowered maxclients to keep file descriptors in reserve; raise ulimit -n for more",
				"maxclients", r.mostClients, "wanted", wanted)
		}
	}
	r.wantedClients = wanted
	r.settings.Store(values)
	if r.setLogLevel != nil {
		r.setLogLevel(values.LogLevel)
	}
	raise(r.reconfigured)
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (r *Replica) configured(cluster fsm.Layers) {
	r.layers.mu.Lock()
	defer r.layers.mu.Unlock()
	r.layers.cluster = cluster
	r.publishSettings()
}

func (r *Replica) setOwn(given, sources map[string]string) error {
	own, err := setting.Resolve(given)
	if err != nil {
		return err
	}
	l := &r.layers
	l.mu.Lock()
	defer l.mu.Unlock()
	l.given, l.own, l.sources = given, own, map[string]string{}
	for name := range given {
		l.sources[setting.Find(name).Name] = cmp.Or(sources[name], sourceStartup)
	}
	r.publishSettings()
	return nil
}

// Reconfigure replaces Options.Settings and Options.Sources. A leader passes its shared settings on.
func (r *Replica) Reconfigure(given, sources map[string]string) error {
	if err := r.setOwn(given, sources); err != nil {
		return err
	}
	if term := r.term.Load(); term != nil {
		_ = term.Propose(r.opening()) // if the term has ended, the next leader's values hold
	}
	return nil
}

// Source says where the value in force comes from.
func (r *Replica) Source(s *setting.Setting) string {
	source, _ := r.standing(s)
	return source
}

// standing also says whether that value overrules the node's own.
func (r *Replica) standing(s *setting.Setting) (source string, overrules bool) {
	l := &r.layers
	l.mu.Lock()
	defer l.mu.Unlock()
	ownSource, own := cmp.Or(l.sources[s.Name], sourceDefault), s.Get(l.own)
	given := ownSource != sourceDefault
	if user := (*r.Users())[acl.Default]; s.Name == "requirepass" && !user.FollowsSetting() {
		hashes, _ := user.Passwords("")
		return sourceACL, given && own != "" && !slices.Equal(hashes, []string{acl.Hash(own)})
	}
	if value, set := l.cluster.Set[s.Name]; set {
		return sourceConfigSet, given && value != own
	}
	if value, led := l.cluster.Leader[s.Name]; led && value != own {
		return sourceLeader, true
	}
	return ownSource, false
}

// warnOfOverruled logs each start-up value that is not in force. It waits for the node to catch
// up, since the log that is replayed holds overrulings which have ended.
func (r *Replica) warnOfOverruled(ctx context.Context) {
	said := map[*setting.Setting][3]string{}
	for r.AwaitCatchUp(ctx) {
		for _, s := range setting.All() {
			source, overrules := r.standing(s)
			mine, inForce := s.Get(r.OwnSettings()), s.Get(r.Settings())
			news := [3]string{source, mine, inForce}
			if !overrules {
				delete(said, s)
			} else if said[s] != news {
				said[s] = news
				r.warnOverruled(s, source, mine, inForce)
			}
		}
		select {
		case <-r.reconfigured:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Replica) warnOverruled(s *setting.Setting, source, mine, inForce string) {
	if s.Secret {
		mine, inForce = "(hidden)", "(hidden)"
	}
	remedy := "CONFIG UNSET " + s.Name
	if source == sourceLeader {
		remedy = "give every node the same value"
	}
	r.log.Warn("the cluster's value of a setting overrules this node's",
		"setting", s.Name, "cluster", inForce, "node", mine, "source", source, "remedy", remedy)
}
