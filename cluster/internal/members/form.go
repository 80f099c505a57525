package members

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	formingPause = 100 * time.Millisecond
	// waitingReport is how often a node that is in no cluster says so.
	waitingReport = 30 * time.Second
)

// Former gets a fresh node into a cluster.
//
// A cluster forms by pledges. The fresh node with the lowest ID draws up a plan
// and asks each founder to pledge to it on disk. A node holds one pledge at a
// time, so two plans that share a founder cannot both succeed. Only the
// coordinator turns a plan into a cluster, and only its word that it has
// dropped the plan frees the others.
type Former struct {
	cfg  Config
	ctx  context.Context
	news wait.Signal
	// admitting keeps other members' calls out until a founder has its first entry. A request for a vote would raise
	// its term, and Raft would then refuse to bootstrap.
	admitting wait.Mutex
}

// NewFormer registers the handlers for other founders. news is raised when gossip has changed.
func NewFormer(ctx context.Context, cfg Config, news wait.Signal) *Former {
	f := &Former{cfg: cfg, ctx: ctx, news: news, admitting: wait.NewMutex()}
	cfg.Net.Handle(peer.OpPledge, f.servePledge)
	cfg.Net.Handle(peer.OpPlanStand, f.servePlanStands)
	return f
}

// Expect is the size of the cluster that this node may help to form, or 0.
func (cfg *Config) Expect() int {
	switch {
	case cfg.Self.ReadReplica:
		return 0
	case cfg.Folder.Identity().SetAside != "":
		// Forming an empty cluster would hide the loss of the old one.
		return 0
	case len(cfg.Join) == 0 && cfg.BootstrapExpect <= 1:
		return 1
	}
	return cfg.BootstrapExpect
}

// Resume finishes the bootstrap of a founder whose last run ended half way. It must run before Raft starts.
func (f *Former) Resume() {
	if id := f.cfg.Folder.Identity(); id.Cluster != "" {
		f.bootstrap(id)
	}
}

// Run returns once this node is in a cluster.
func (f *Former) Run() {
	report := time.Now().Add(5 * time.Second)
	for f.cfg.Folder.Identity().Cluster == "" {
		switch pledge := f.cfg.Folder.Identity().Pledge; {
		case pledge == nil:
			if plan := f.drawPlan(); plan != nil && f.pledge(plan) {
				f.coordinate(plan)
			}
		case pledge.Founders[0].ID == f.cfg.Self.ID:
			f.coordinate(pledge)
		default:
			f.checkPledge(pledge)
		}
		if id := f.cfg.Folder.Identity(); id.Cluster == "" && time.Now().After(report) {
			report = time.Now().Add(waitingReport)
			f.cfg.Log.Info("waiting to form or join a cluster",
				"nodes_met", len(f.cfg.Gossip.Nodes()), "expected", f.cfg.Expect(), "pledged", id.Pledge != nil)
			if id.SetAside != "" {
				f.cfg.Log.Warn("this node has set its data aside, because it may have lost part of it: " +
					"if a majority of the voters have, run 'mayfly recover' on one of them")
			}
		}
		// Rival coordinators must not retry in step.
		if !f.news.WaitAtMost(f.ctx, formingPause+rand.N(formingPause)) {
			return
		}
	}
}

// metState reports whether any node met so far, alive or not, is in a cluster.
func (f *Former) metState() bool {
	return slices.ContainsFunc(f.cfg.Gossip.Nodes(), func(n gossip.Node) bool { return n.Cluster != "" })
}

// drawPlan returns a plan if there are founders enough and this node is the first of them.
func (f *Former) drawPlan() *store.Plan {
	expect := f.cfg.Expect()
	if expect == 0 || !f.cfg.Gossip.Tried(f.cfg.Join) || f.metState() {
		return nil
	}
	plan := &store.Plan{Cluster: store.NewID()}
	for _, n := range f.cfg.Gossip.Nodes() {
		if n.Alive && n.Expect == expect && len(plan.Founders) < expect {
			founder := store.Founder{ID: n.ID, Name: n.Name, Addr: n.Addr, Level: n.Level}
			plan.Founders = append(plan.Founders, founder)
		}
	}
	if len(plan.Founders) < expect || plan.Founders[0].ID != f.cfg.Self.ID {
		return nil
	}
	return plan
}

func (f *Former) pledge(plan *store.Plan) bool {
	return f.cfg.Folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge != nil && id.Pledge.Cluster != plan.Cluster {
			return false
		}
		id.Pledge = plan
		return true
	})
}

func (f *Former) dropPledge(plan *store.Plan) {
	f.cfg.Folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge == nil || id.Pledge.Cluster != plan.Cluster {
			return false
		}
		id.Pledge = nil
		return true
	})
}

// coordinate gathers the pledges and founds the cluster, or drops the plan.
func (f *Former) coordinate(plan *store.Plan) {
	request, err := json.Marshal(plan)
	for _, founder := range plan.Founders[1:] {
		if err == nil {
			_, err = f.cfg.Net.CallGuest(founder.ID, peer.OpPledge, request)
		}
	}
	if err != nil || f.metState() {
		f.cfg.Log.Debug("plan for a cluster dropped", "error", err)
		f.dropPledge(plan)
		// Long enough for those who pledged to find out.
		wait.Sleep(f.ctx, 2*formingPause)
		return
	}
	if f.Admit(plan.Cluster) {
		f.cfg.Consensus.CheckLeaderNow()
	}
}

func (f *Former) servePledge(call peer.Request) ([]byte, error) {
	plan := new(store.Plan)
	if err := json.Unmarshal(call.Body, plan); err != nil {
		return nil, err
	}
	switch {
	case len(plan.Founders) == 0 || len(plan.Founders) != f.cfg.Expect() || plan.Founders[0].ID != call.From:
		return nil, errors.New("this node expects another kind of cluster")
	case !f.cfg.Gossip.Tried(f.cfg.Join):
		return nil, errors.New("this node has not yet tried all its peers")
	case f.metState():
		return nil, errors.New("this node has met an existing cluster")
	case !f.pledge(plan):
		return nil, errors.New("this node is pledged to another plan")
	}
	return nil, nil
}

// checkPledge finds out what has become of another node's plan.
func (f *Former) checkPledge(plan *store.Plan) {
	if slices.ContainsFunc(f.cfg.Gossip.Nodes(), func(n gossip.Node) bool { return n.Cluster == plan.Cluster }) {
		f.Admit(plan.Cluster)
		return
	}
	reply, err := f.cfg.Net.CallGuest(plan.Founders[0].ID, peer.OpPlanStand, []byte(plan.Cluster))
	if fields := format.NewReader(reply); err == nil && fields.Uint() == 0 && fields.Err() == nil {
		f.dropPledge(plan)
	}
}

func (f *Former) servePlanStands(call peer.Request) ([]byte, error) {
	pledge := f.cfg.Folder.Identity().Pledge
	return format.AppendUints(nil, format.Flag(pledge != nil && pledge.Cluster == string(call.Body))), nil
}

// Admit reports whether this node belongs to a cluster. A fresh node joins the
// first that calls it as a member, unless it is pledged to another.
func (f *Former) Admit(cluster string) bool {
	f.admitting.Lock()
	defer f.admitting.Unlock()
	joined := f.cfg.Folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge != nil && id.Pledge.Cluster != cluster {
			return false
		}
		id.Cluster, id.SetAside = cluster, ""
		return true
	})
	id := f.cfg.Folder.Identity()
	if joined {
		f.cfg.Log.Info("entered a cluster", "cluster", cluster, "founder", id.Pledge != nil)
		f.bootstrap(id)
		f.cfg.Gossip.SetCluster(cluster)
	}
	return id.Cluster == cluster
}

// bootstrap gives a founder's empty log its first entry, the same on all of them.
func (f *Former) bootstrap(id store.Identity) {
	if id.Pledge == nil {
		return
	}
	var founders []consensus.Member
	for _, m := range id.Pledge.Founders {
		founders = append(founders, consensus.Member{ID: m.ID, Name: m.Name, Addr: m.Addr, Level: m.Level})
	}
	if err := f.cfg.Consensus.Bootstrap(founders); err != nil && f.ctx.Err() == nil {
		f.cfg.Fatal(err)
	}
}
