package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Point describes the step that ends at AtMs. A duration is zero if nothing was timed.
type Point struct {
	AtMs        int64   `json:"at_ms"`
	Ops         float64 `json:"ops_per_s"`
	Errors      float64 `json:"errors_per_s"`
	Hits        float64 `json:"hits_per_s"`
	Misses      float64 `json:"misses_per_s"`
	BytesIn     float64 `json:"bytes_in_per_s"`
	BytesOut    float64 `json:"bytes_out_per_s"`
	Clients     float64 `json:"clients"`
	Expired     float64 `json:"expired_per_s"`
	Evicted     float64 `json:"evicted_per_s"`
	ReadP50     float64 `json:"read_p50_ms"`
	ReadP99     float64 `json:"read_p99_ms"`
	WriteP50    float64 `json:"write_p50_ms"`
	WriteP99    float64 `json:"write_p99_ms"`
	LagP50      float64 `json:"expiry_lag_p50_ms"`
	LagP99      float64 `json:"expiry_lag_p99_ms"`
	SlowCycle   float64 `json:"slow_cycle_ms"`
	FastCycle   float64 `json:"fast_cycle_ms"`
	Overdue     float64 `json:"overdue_keys"`
	Keys        float64 `json:"keys"`
	Memory      float64 `json:"memory_bytes"`
	Resident    float64 `json:"resident_bytes"`
	CPU         float64 `json:"cpu_percent"`
	DiskUsed    float64 `json:"disk_used_bytes"`
	DiskFree    float64 `json:"disk_free_bytes"`
	NodesUp     float64 `json:"nodes_up"`
	CommitIndex uint64  `json:"commit_index"`
}

// A reducer makes one value of several, of which there is at least one.
type reducer func(values []float64) float64

func total(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func mean(values []float64) float64 { return rounded(total(values) / float64(len(values))) }

func highest(values []float64) float64 { return slices.Max(values) }

func lowest(values []float64) float64 { return slices.Min(values) }

// measured passes over the zeros that stand for no measure.
func measured(reduce reducer) reducer {
	return func(values []float64) float64 {
		values = slices.DeleteFunc(values, func(v float64) bool { return v == 0 })
		if len(values) == 0 {
			return 0
		}
		return reduce(values)
	}
}

// rounded keeps the digits that mean nothing out of the files.
func rounded(v float64) float64 { return math.Round(v*1e4) / 1e4 }

// An axis is a way in which points are joined.
type axis int

const (
	overTime axis = iota
	overReplicas
	overGroups
)

// measures says how each figure is joined along each axis. A client talks to one node, so what clients do adds up.
// Every node of a group repeats what happens to the data. For the rest the worst counts, so that a spike stays.
var measures = []struct {
	reduce [3]reducer
	fields func(p *Point) []*float64
}{
	{[3]reducer{mean, total, total}, func(p *Point) []*float64 {
		return []*float64{&p.Ops, &p.Errors, &p.Hits, &p.Misses, &p.BytesIn, &p.BytesOut}
	}},
	{[3]reducer{highest, total, total}, func(p *Point) []*float64 { return []*float64{&p.Clients} }},
	{[3]reducer{mean, highest, total}, func(p *Point) []*float64 { return []*float64{&p.Expired, &p.Evicted} }},
	{[3]reducer{highest, highest, total}, func(p *Point) []*float64 {
		return []*float64{&p.Overdue, &p.Keys, &p.Memory}
	}},
	{[3]reducer{lowest, highest, total}, func(p *Point) []*float64 { return []*float64{&p.NodesUp} }},
	{[3]reducer{measured(mean), highest, highest}, func(p *Point) []*float64 {
		return []*float64{&p.ReadP50, &p.WriteP50, &p.LagP50, &p.SlowCycle, &p.FastCycle, &p.CPU}
	}},
	{[3]reducer{highest, highest, highest}, func(p *Point) []*float64 {
		return []*float64{&p.ReadP99, &p.WriteP99, &p.LagP99, &p.Resident, &p.DiskUsed}
	}},
	{[3]reducer{measured(lowest), measured(lowest), measured(lowest)}, func(p *Point) []*float64 {
		return []*float64{&p.DiskFree}
	}},
}

// join makes one point of all that fall in each step, oldest first. It takes those after fromMs, up to toMs.
func join(points []Point, along axis, fromMs, toMs, stepMs int64) []Point {
	steps := map[int64][]*Point{}
	for i := range points {
		if at := points[i].AtMs; at > fromMs && at <= toMs {
			end := (at + stepMs - 1) / stepMs * stepMs
			steps[end] = append(steps[end], &points[i])
		}
	}
	joined := make([]Point, len(steps))
	for i, end := range slices.Sorted(maps.Keys(steps)) {
		joined[i].reduce(steps[end], along)
		joined[i].AtMs = end
	}
	return joined
}

func (p *Point) reduce(parts []*Point, along axis) {
	if len(parts) == 1 {
		*p = *parts[0]
		return
	}
	for _, m := range measures {
		results := m.fields(p)
		values := make([]float64, len(results)*len(parts)) // a row for each field
		for i, part := range parts {
			for field, value := range m.fields(part) {
				values[field*len(parts)+i] = *value
			}
		}
		for field, result := range results {
			*result = m.reduce[along](values[field*len(parts):][:len(parts)])
		}
	}
	p.CommitIndex = slices.MaxFunc(parts, func(a, b *Point) int {
		return cmp.Compare(a.CommitIndex, b.CommitIndex)
	}).CommitIndex
}

// merge joins the nodes' points, which are given by group and have the same step, into the cluster's.
func merge(groups [][][]Point, fromMs, toMs, stepMs int64) []Point {
	var all []Point
	for _, nodes := range groups {
		all = append(all, join(slices.Concat(nodes...), overReplicas, fromMs, toMs, stepMs)...)
	}
	return join(all, overGroups, fromMs, toMs, stepMs)
}

// since returns the end of a node's own points that is after a time. It looks at no others.
func since(points []Point, fromMs int64) []Point {
	start := len(points)
	for start > 0 && points[start-1].AtMs > fromMs {
		start--
	}
	return points[start:]
}
