package history

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// The questions that members put to each other. The answers are JSON, so that
// builds of different ages pass over fields that they do not know.
const (
	askReport  = "account/1"
	askSlowlog = "slowlog/1"
)

const (
	askTimeout = time.Second
	slowShown  = 50
	textLimit  = 256
)

// Figures are what a node says of itself.
type Figures struct {
	AtMs            int64           `json:"at_ms"`
	Serving         bool            `json:"serving"`
	Term            uint64          `json:"term"`
	CommitIndex     uint64          `json:"commit_index"`
	AppliedIndex    uint64          `json:"applied_index"`
	SkewMs          int64           `json:"clock_skew_ms"`
	Digest          cluster.Verdict `json:"digest"`
	Memory          int64           `json:"memory_bytes"`
	Clients         int             `json:"clients"`
	SnapshotFailing bool            `json:"snapshot_failing"`
}

type nodeReport struct {
	Figures Figures `json:"figures"`
	Points  []Point `json:"points"`
	Events  []Event `json:"events"`
}

// SlowCommand is an entry of a member's slow log.
type SlowCommand struct {
	AtMs   int64    `json:"at_ms"`
	Node   string   `json:"node"`
	TookMs float64  `json:"took_ms"`
	Client string   `json:"client"`
	Args   []string `json:"args"`
}

// Text spells the start of any bytes as the inside of a Go string literal.
func Text(raw string) string {
	if len(raw) > textLimit {
		return Text(raw[:textLimit]) + "…"
	}
	quoted := strconv.Quote(raw)
	return quoted[1 : len(quoted)-1]
}

func (r *Recorder) answer(question []byte) (answer []byte) {
	// An answer that cannot be encoded is empty, which the asker takes for none.
	switch string(question) {
	case askReport:
		answer, _ = json.Marshal(r.ownReport())
	case askSlowlog:
		answer, _ = json.Marshal(r.ownSlowlog())
	}
	return answer
}

func (r *Recorder) ownReport() nodeReport {
	s, status := r.node, r.node.Replica.Cluster.Status()
	figures := Figures{
		AtMs: s.Replica.Cluster.Now(), Serving: s.Replica.CaughtUp() && !s.Replica.Cluster.Leaving(),
		Term: status.Term, CommitIndex: status.CommitIndex, AppliedIndex: status.AppliedIndex,
		SkewMs: status.Skew.Milliseconds(), Digest: s.Replica.Audit().Verdict,
		Memory: s.Replica.Summary().UsedBytes, Clients: s.Sessions.Clients(), SnapshotFailing: status.SnapshotFailing,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return nodeReport{figures, slices.Clone(r.points), slices.Clone(r.events)}
}

func (r *Recorder) ownSlowlog() (all []SlowCommand) {
	name := r.node.Replica.Cluster.Status().Name
	for _, c := range r.node.Sessions.Slowlog.Latest(slowShown) {
		entry := SlowCommand{AtMs: c.At.UnixMilli(), Node: name, TookMs: millis(c.Took), Client: c.Addr}
		for _, arg := range c.Args {
			entry.Args = append(entry.Args, Text(arg))
		}
		all = append(all, entry)
	}
	return all
}

// Slowlog returns the latest slow commands of the members that answer, newest first.
func (r *Recorder) Slowlog() []SlowCommand {
	all := []SlowCommand{}
	for _, entries := range askAll[[]SlowCommand](r, askSlowlog) {
		all = append(all, entries...)
	}
	slices.SortStableFunc(all, func(a, b SlowCommand) int { return cmp.Compare(b.AtMs, a.AtMs) })
	return all[:min(len(all), slowShown)]
}

// askAll returns the answers that come in time, by member ID.
func askAll[T any](r *Recorder, question string) map[string]T {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string]T{}
	for _, m := range r.node.Replica.Cluster.Status().Members {
		asking.Go(func() {
			var answer T
			raw, err := r.node.Replica.Ask(ctx, m.ID, replica.TopicDashboard, []byte(question))
			if err == nil && json.Unmarshal(raw, &answer) == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[m.ID] = answer
			}
		})
	}
	asking.Wait()
	return answers
}
