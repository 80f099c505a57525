package cluster

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/gossip"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/store"
)

// A cluster forms by pledges. The fresh node with the lowest ID draws up a plan
// and asks each founder to pledge to it on disk. A node holds one pledge at a
// time, so two plans that share a founder cannot both succeed. Only the
// coordinator turns a plan into a cluster, and only its word that it has
// dropped the plan frees the others.

const (
	formingPause = 100 * time.Millisecond
	// waitingReport is how often a node that is in no cluster says so.
	waitingReport = 30 * time.Second
)

// expect is the size of the cluster that this node may help to form, or 0.
func (c *Cluster) expect() int {
	switch {
	case c.cfg.ReadReplica:
		return 0
	case c.folder.Identity().SetAside != "":
		// Forming an empty cluster would hide the loss of the old one.
		return 0
	case len(c.cfg.Join) == 0 && c.cfg.BootstrapExpect <= 1:
		return 1
	}
	return c.cfg.BootstrapExpect
}

// form runs until this node is in a cluster.
func (c *Cluster) form() {
	if id := c.folder.Identity(); id.Cluster != "" {
		c.bootstrap(id) // in case the last run ended between the two steps
		return
	}
	report := time.Now().Add(5 * time.Second)
	for c.folder.Identity().Cluster == "" {
		switch pledge := c.folder.Identity().Pledge; {
		case pledge == nil:
			if plan := c.drawPlan(); plan != nil && c.pledge(plan) {
				c.coordinate(plan)
			}
		case pledge.Founders[0].ID == c.origin.ID:
			c.coordinate(pledge)
		default:
			c.checkPledge(pledge)
		}
		if id := c.folder.Identity(); id.Cluster == "" && time.Now().After(report) {
			report = time.Now().Add(waitingReport)
			c.log.Info("waiting to form or join a cluster",
				"nodes_met", len(c.gossip.Nodes()), "expected", c.expect(), "pledged", id.Pledge != nil)
			if id.SetAside != "" {
				c.log.Warn("this node lost power with its log unsynced: if a majority of the voters did, run 'mayfly recover' on one of them")
			}
		}
		// Rival coordinators must not retry in step.
		if !c.formingNews.waitAtMost(c.ctx, formingPause+rand.N(formingPause)) {
			return
		}
	}
}

// metState reports whether any node met so far, alive or not, is in a cluster.
func (c *Cluster) metState() bool {
	return slices.ContainsFunc(c.gossip.Nodes(), func(n gossip.Node) bool { return n.Cluster != "" })
}

// drawPlan returns a plan if there are founders enough and this node is the first of them.
func (c *Cluster) drawPlan() *store.Plan {
	expect := c.expect()
	if expect == 0 || !c.gossip.Tried(c.cfg.Join) || c.metState() {
		return nil
	}
	plan := &store.Plan{Cluster: store.NewID()}
	for _, n := range c.gossip.Nodes() {
		if n.Alive && n.Expect == expect && len(plan.Founders) < expect {
			plan.Founders = append(plan.Founders, store.Founder{ID: n.ID, Name: n.Name, Addr: n.Addr, Level: n.Level})
		}
	}
	if len(plan.Founders) < expect || plan.Founders[0].ID != c.origin.ID {
		return nil
	}
	return plan
}

func (c *Cluster) pledge(plan *store.Plan) bool {
	return c.folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge != nil && id.Pledge.Cluster != plan.Cluster {
			return false
		}
		id.Pledge = plan
		return true
	})
}

func (c *Cluster) dropPledge(plan *store.Plan) {
	c.folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge == nil || id.Pledge.Cluster != plan.Cluster {
			return false
		}
		id.Pledge = nil
		return true
	})
}

// coordinate gathers the pledges and founds the cluster, or drops the plan.
func (c *Cluster) coordinate(plan *store.Plan) {
	request, err := json.Marshal(plan)
	for _, founder := range plan.Founders[1:] {
		if err == nil {
			_, err = c.net.CallGuest(founder.ID, peer.OpPledge, request)
		}
	}
	if err != nil || c.metState() {
		c.log.Debug("plan for a cluster dropped", "error", err)
		c.dropPledge(plan)
		// Long enough for those who pledged to find out.
		peer.Sleep(c.ctx, 2*formingPause)
		return
	}
	if c.admit(plan.Cluster) {
		c.checkLeaderNow()
	}
}

func (c *Cluster) servePledge(call peer.Request) ([]byte, error) {
	plan := new(store.Plan)
	if err := json.Unmarshal(call.Body, plan); err != nil {
		return nil, err
	}
	switch {
	case len(plan.Founders) == 0 || len(plan.Founders) != c.expect() || plan.Founders[0].ID != call.From:
		return nil, errors.New("this node expects another kind of cluster")
	case !c.gossip.Tried(c.cfg.Join):
		return nil, errors.New("this node has not yet tried all its peers")
	case c.metState():
		return nil, errors.New("this node has met an existing cluster")
	case !c.pledge(plan):
		return nil, errors.New("this node is pledged to another plan")
	}
	return nil, nil
}

// checkPledge finds out what has become of another node's plan.
func (c *Cluster) checkPledge(plan *store.Plan) {
	if slices.ContainsFunc(c.gossip.Nodes(), func(n gossip.Node) bool { return n.Cluster == plan.Cluster }) {
		c.admit(plan.Cluster)
		return
	}
	reply, err := c.net.CallGuest(plan.Founders[0].ID, peer.OpPlanStand, []byte(plan.Cluster))
	if fields := format.NewReader(reply); err == nil && fields.Uint() == 0 && fields.Err() == nil {
		c.dropPledge(plan)
	}
}

func (c *Cluster) servePlanStands(call peer.Request) ([]byte, error) {
	pledge := c.folder.Identity().Pledge
	return format.AppendUints(nil, format.Flag(pledge != nil && pledge.Cluster == string(call.Body))), nil
}

// admit reports whether this node belongs to a cluster. A fresh node joins the
// first that calls it as a member, unless it is pledged to another.
func (c *Cluster) admit(cluster string) bool {
	joined := c.folder.Update(func(id *store.Identity) bool {
		if id.Cluster != "" || id.Pledge != nil && id.Pledge.Cluster != cluster {
			return false
		}
		id.Cluster, id.SetAside = cluster, ""
		return true
	})
	id := c.folder.Identity()
	if joined {
		c.log.Info("entered a cluster", "cluster", cluster, "founder", id.Pledge != nil)
		c.bootstrap(id)
		c.gossip.SetCluster(cluster)
	}
	return id.Cluster == cluster
}

// bootstrap gives a founder's empty log its first entry, the same on all of them.
func (c *Cluster) bootstrap(id store.Identity) {
	if id.Pledge == nil || c.raft.LastIndex() > 0 {
		return
	}
	var conf raft.Configuration
	for _, f := range id.Pledge.Founders {
		address := seat{ID: f.ID, Name: f.Name, Addr: f.Addr, Level: f.Level}.address()
		conf.Servers = append(conf.Servers, raft.Server{ID: raft.ServerID(f.ID), Address: address})
	}
	// A founder that has already voted gets the entry from the leader.
	err := await(c.ctx, c.raft.BootstrapCluster(conf))
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) && c.ctx.Err() == nil {
		c.fail(err)
	}
}
