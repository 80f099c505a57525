package history

import (
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
)

const (
	// chartPoints is about the most that a range is cut into.
	chartPoints = 360
	// rangeEvents is the most that one node reports for a range, and again of snapshots.
	rangeEvents = 250
)

// Range is a stretch of cluster time, and the step in which to see it.
type Range struct {
	FromMs int64 `json:"from_ms"`
	ToMs   int64 `json:"to_ms"`
	StepMs int64 `json:"step_ms"`
}

// Past is what happened in a range.
type Past struct {
	Range
	Points []Point `json:"points"`
	Events []Event `json:"events"`
	// Silent names the members that did not answer. The points lack their clients' share.
	Silent []string `json:"silent"`
}

// Past asks every member. It cuts the range to the last week.
func (r *Recorder) Past(fromMs, toMs int64) Past {
	now := r.node.Replica.Cluster.Now()
	toMs = max(min(toMs, now), now-weekMs)
	fromMs = min(max(fromMs, now-weekMs), toMs)
	unit := int64(minuteMs)
	if fromMs >= now-hourMs-minuteMs {
		unit = stepMs
	}
	step := max((toMs-fromMs+chartPoints*unit-1)/(chartPoints*unit), 1) * unit
	// A newer point may lack some nodes' share.
	answers, silent := r.askPast.AskAll(Range{fromMs, min(toMs, now-stepMs/8), step})
	points := fleet.ByGroup(fleet.Map(answers, func(p Past) []Point { return p.Points }))
	events := mergeEvents(fleet.Map(answers, func(p Past) []Event { return p.Events }))
	return Past{Range{fromMs, toMs, step}, merge(points, fromMs, toMs+step, step), events, silent}
}

func (r *Recorder) ownPast(in Range) Past {
	source, step := r.steps, max(in.StepMs, stepMs)
	if step%minuteMs == 0 {
		source = r.minutes
	}
	return Past{Points: join(source.All(), overTime, in.FromMs, in.ToMs, step),
		Events: r.ownEvents(in.FromMs, in.ToMs, rangeEvents)}
}
