package route

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// Report is what a member says of its shard.
type Report struct {
	Name  string      `json:"name"`
	Group string      `json:"group"`
	Claim shard.Claim `json:"claim"`
	// Edition is that of the shared state. Map is main's alone.
	Edition uint64     `json:"edition"`
	Map     *shard.Map `json:"map,omitempty"`
	// Node is the ID of the member that reports, and Leader that of the leader, if it knows one.
	Node    string           `json:"node"`
	Leader  string           `json:"leader"`
	Members []cluster.Member `json:"members"`
	// Serving is set if the member takes other shards' requests.
	Serving bool `json:"serving"`
	// Usage is only in the answer to a survey.
	Usage *Usage `json:"usage,omitempty"`
}

// Usage is what a shard holds.
type Usage struct {
	replica.Counts
	// Unforwarded counts the records of feeds in its outboxes.
	Unforwarded int `json:"unforwarded"`
	// NowMs is its cluster time.
	NowMs int64 `json:"now_ms"`
}

// Leading returns the shard's leader, or the zero Member during an election.
func (r *Report) Leading() cluster.Member {
	for _, m := range r.Members {
		if m.ID == r.Leader {
			return m
		}
	}
	return cluster.Member{}
}

// Primary returns the member to which clients of the cluster port are sent, or the zero Member if none has that port.
// It is the leader if possible. During an election it is the member that reports, which is sure to be alive.
func (r *Report) Primary() cluster.Member {
	for _, fits := range []func(m cluster.Member) bool{
		func(m cluster.Member) bool { return m.Alive && m.ID == r.Leader },
		func(m cluster.Member) bool { return r.Leader == "" && m.ID == r.Node },
		func(m cluster.Member) bool { return m.Alive },
		func(cluster.Member) bool { return true },
	} {
		for _, m := range r.Members {
			if m.Meta.ClusterAddr != "" && fits(m) {
				return m
			}
		}
	}
	return cluster.Member{}
}

// OwnReport is what this node would say of its shard.
func (r *Router) OwnReport() *Report { return r.ownReport() }

// ownReport takes no lock.
func (r *Router) ownReport() *Report {
	own, status := r.Machine.Standing(), r.Cluster.Status()
	report := &Report{
		Name: r.Shard(), Group: own.Group, Claim: own.Claim, Edition: own.Edition,
		Node: status.ID, Leader: status.LeaderID, Members: status.Members,
		Serving: r.CaughtUp() && !r.Cluster.Leaving() && status.LeaderID != "",
	}
	if report.Name == shard.Main {
		report.Map = &own.Map
	}
	return report
}

// surveySelf is ownReport with all that has been acknowledged, if there is a quorum, and with the usage.
func (r *Router) surveySelf() *Report {
	r.TryBarrier()
	report := r.ownReport()
	report.Usage = &Usage{Counts: r.Count(), NowMs: r.Cluster.Now()}
	for _, box := range r.Machine.Outboxes() {
		report.Usage.Unforwarded += len(box.Records)
	}
	return report
}

// published is the report that guests are given, with a channel that is closed when there is another.
type published struct {
	text    []byte
	changed chan struct{}
}

// reportEvery is how soon guests hear of a new leader or member. They hear of a change to the standing at once.
const reportEvery = 100 * time.Millisecond

// run renews the published report while there are other shards.
func (h *host) run() {
	for r := h.router; r.ctx.Err() == nil; {
		v := r.view.Load()
		text, _ := json.Marshal(r.ownReport()) // strings and numbers cannot fail
		if old := h.report.Load(); !bytes.Equal(text, old.text) {
			h.report.Store(&published{text, make(chan struct{})})
			close(old.changed)
		}
		if v.alone {
			wait.Pause(r.ctx, time.Hour, v.changed)
		} else {
			wait.Pause(r.ctx, reportEvery, v.changed)
			h.forgetOldReplies()
		}
	}
}

// Known is one shard, as this node last heard of it.
type Known struct {
	Name string
	// Slots are those that this node would send there.
	Slots shard.Set
	// Report is nil if the shard has never answered. Up is set if it does now.
	Report *Report
	Up     bool
}

// Shards returns this node's own shard, and then the others in order of name. It waits for nothing.
func (r *Router) Shards() []Known {
	v := r.view.Load()
	all := make([]Known, len(v.holders))
	for i, h := range v.holders {
		all[i] = Known{Name: h.name, Report: h.report}
		if h.remote == nil {
			all[i].Report = r.ownReport()
			all[i].Up = all[i].Report.Leader != ""
		} else {
			all[i].Up = h.remote.current() != nil
		}
		if !v.spread && h == v.main {
			all[i].Slots = shard.AllSlots()
		}
	}
	if v.spread {
		for slot, i := range v.holderOf {
			all[i].Slots.Add(slot)
		}
	}
	return all
}

// Map returns the newest map that this node has seen. Its Epoch is zero if there has never been a second shard.
func (r *Router) Map() *shard.Map { return r.view.Load().layout }

// Survey is Shards with a fresh Report, and its Usage, from each shard that answers within a second.
func (r *Router) Survey(ctx context.Context) []Known {
	all := r.Shards()
	var asking sync.WaitGroup
	for i := range all {
		asking.Go(func() {
			report, err := r.SurveyOne(ctx, all[i].Name)
			if err == nil {
				all[i].Report = report
			}
			all[i].Up = err == nil && report.Leader != ""
		})
	}
	asking.Wait()
	return all
}

// SurveyOne asks one shard for its Report and Usage.
func (r *Router) SurveyOne(ctx context.Context, name string) (*Report, error) {
	h := r.view.Load().find(name)
	switch {
	case h == nil:
		return nil, fmt.Errorf("no shard is named %s", name)
	case h.remote == nil:
		return r.surveySelf(), nil
	}
	l := h.remote.current()
	if l == nil {
		return nil, downError(name)
	}
	return h.remote.askReport(ctx, l.addr, askSurvey)
}

// editionWait is how long a change to the shared state waits for a shard that is up to adopt it.
const editionWait = 2 * time.Second

// awaitEdition returns once each shard that can be reached has the shared state that main has now.
func (r *Router) awaitEdition() {
	main, err := r.SurveyOne(r.ctx, shard.Main)
	for deadline := time.Now().Add(editionWait); err == nil; {
		v := r.view.Load()
		behind := slices.ContainsFunc(v.holders, func(h *holder) bool {
			if h.remote == nil {
				return v.own.Edition < main.Edition
			}
			return h.remote.current() != nil && h.report != nil && h.report.Edition < main.Edition
		})
		if !behind || !r.awaitNews(v, deadline) {
			return
		}
	}
}
