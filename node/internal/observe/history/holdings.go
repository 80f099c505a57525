package history

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/route"
)

// holdings is what a node says of its shard's data.
type holdings struct {
	Keys      int        `json:"keys"`
	Volatile  int        `json:"volatile"`
	Memory    int64      `json:"memory_bytes"`
	Forecasts []Forecast `json:"forecasts"`
}

func (r *Recorder) ownHoldings() holdings {
	data := r.node.Replica.Summary()
	h := holdings{Memory: data.UsedBytes}
	h.Forecasts = []Forecast{forecast(data.Minute), forecast(data.Hour), forecast(data.Day)}
	for _, db := range data.Databases {
		h.Keys += db.Keys
		h.Volatile += db.Volatile
	}
	return h
}

// Shard is one of several. One that does not answer has the figures of its last answer, if any.
type Shard struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	Leader  string `json:"leader"`
	Slots   int    `json:"slots"`
	Keys    int    `json:"keys"`
	Memory  int64  `json:"memory_bytes"`
}

// addShards adds up the shards' data, and judges each by itself. The worst verdict is the cluster's.
func (r *Recorder) addShards(o *Overview, answers []fleet.Answer[nodeReport], untilMs int64) {
	all, limit := r.node.Router.Shards(), o.MaxMemory
	o.Shards, o.SlotsToMove, o.Verdict, o.Reasons = []Shard{}, r.node.SlotsToMove(), verdicts[0], []string{}
	holders := int64(0)
	for i, known := range all {
		reports := slices.DeleteFunc(slices.Clone(answers), func(a fleet.Answer[nodeReport]) bool {
			return a.Group != known.Name
		})
		held := furthestAhead(reports)
		if i == 0 {
			held = r.ownHoldings()
		}
		o.add(held)
		if !known.Slots.Empty() {
			holders++
		}
		part := o.partFor(&known, reports, untilMs)
		part.MaxMemory = limit
		verdict, reasons := part.judge()
		o.Verdict = verdicts[max(slices.Index(verdicts, o.Verdict), slices.Index(verdicts, verdict))]
		if len(all) == 1 {
			o.Reasons = reasons
			break
		}
		if len(reasons) > 0 {
			o.Reasons = append(o.Reasons, "in the shard "+known.Name+", "+strings.Join(reasons, "; "))
		}
		o.Shards = append(o.Shards, Shard{known.Name, verdict, part.Leader, known.Slots.Len(), held.Keys, held.Memory})
	}
	o.MaxMemory = limit * max(holders, 1)
}

func furthestAhead(reports []fleet.Answer[nodeReport]) (held holdings) {
	var index uint64
	for _, a := range reports {
		if a.Value.Figures.AppliedIndex >= index {
			index, held = a.Value.Figures.AppliedIndex, a.Value.Holdings
		}
	}
	return held
}

func (o *Overview) add(held holdings) {
	o.Keys += held.Keys
	o.VolatileKeys += held.Volatile
	if o.Forecasts == nil {
		o.Forecasts = held.Forecasts
		return
	}
	for i, f := range held.Forecasts[:min(len(held.Forecasts), len(o.Forecasts))] {
		sum := &o.Forecasts[i]
		for at := range min(len(f.Keys), len(f.Bytes), len(sum.Keys)) {
			sum.Keys[at] += f.Keys[at]
			sum.Bytes[at] += f.Bytes[at]
		}
	}
}

// partFor returns as much of one shard's own overview as a verdict needs.
func (o *Overview) partFor(known *route.Known, reports []fleet.Answer[nodeReport], untilMs int64) Overview {
	part := Overview{Policy: o.Policy}
	part.Nodes = slices.DeleteFunc(slices.Clone(o.Nodes), func(n Node) bool { return n.Shard != known.Name })
	if known.Up && known.Report != nil {
		part.Leader = known.Report.Leading().Name
	}
	points := fleet.ByGroup(fleet.Map(reports, func(report nodeReport) []Point { return report.Points }))
	part.Points = merge(points, untilMs-overviewPoints*stepMs, untilMs, stepMs)
	return part
}
