package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/prefix"
	"github.com/mayfly/mayfly/node/internal/observe/sizes"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// trendPoints is about how many sizes a prefix's trend has.
const trendPoints = 40

// Memory is what takes the cluster's memory.
type Memory struct {
	// Surveyed is false until every group has a node that has looked at its keys.
	Surveyed bool        `json:"surveyed"`
	Total    sizes.Usage `json:"total"`
	// Estimated says that the prefixes' figures come from a sample, of Read keys.
	Estimated bool  `json:"estimated"`
	Read      int64 `json:"keys_read"`
	// Searched is how many keys the largest have been sought among so far.
	Searched int64 `json:"keys_searched"`
	// TrendMs has the times of each prefix's trend. Growth is since the first.
	TrendMs []int64 `json:"trend_ms"`
	// Both have the largest first.
	Prefixes []Prefix   `json:"prefixes"`
	Largest  []LargeKey `json:"largest"`
	// Hidden says that some are left out, which the user may not see.
	Hidden bool `json:"hidden"`
}

// Prefix is a family of keys.
type Prefix struct {
	sizes.Family
	// Within names the prefixes that hold this one, the widest first.
	Within []string `json:"within"`
	// Growth is null for a prefix that was too small to be traced, and may have been as large as it is now.
	Growth *int64 `json:"growth_bytes"`
	// Trend has a null for each time at which it was not traced.
	Trend []*int64 `json:"trend_bytes"`
}

// LargeKey is one of the largest keys. Its size is exact.
type LargeKey struct {
	DB    int    `json:"db"`
	Name  string `json:"name"`
	Type  string `json:"type"`
	Bytes int64  `json:"bytes"`
	// TTLMs is -1 for a key with no deadline.
	TTLMs int64 `json:"ttl_ms"`
}

type sizesQuestion struct {
	FromMs int64 `json:"from_ms"`
}

type nodeSizes struct {
	// Report is null from a node that has none, or whose copy may be far out of date.
	Report     *sizes.Report       `json:"report"`
	Footprints []history.Footprint `json:"footprints"`
}

func (r *Reports) ownSizes(q sizesQuestion) nodeSizes {
	if !r.node.Replica.CaughtUp() {
		return nodeSizes{}
	}
	return nodeSizes{r.node.Sizes.Report(), r.History.Footprints(q.FromMs, trendPoints)}
}

// Memory reports on the keys now, and on their growth over the given time.
func (r *Reports) Memory(user *acl.User, over time.Duration) Memory {
	now := r.node.Replica.Cluster.Now()
	answers, _ := r.askSizes.AskAll(sizesQuestion{now - over.Milliseconds()})
	m, viewer := addUpGroups(fleet.ByGroup(answers), now), r.node.Viewer(user)
	m.Prefixes = slices.DeleteFunc(m.Prefixes, func(p Prefix) bool { return !viewer.Key(p.DB, p.Prefix) })
	m.Largest = slices.DeleteFunc(m.Largest, func(k LargeKey) bool { return !viewer.Key(k.DB, k.Name) })
	for i := range m.Largest {
		m.Largest[i].Name = spell.Name(m.Largest[i].Name)
	}
	m.Hidden = viewer.Hidden
	return m
}

// addUpGroups takes one node's word for each group, since they hold the same keys. The keys' names are not yet spelled.
func addUpGroups(groups [][]nodeSizes, nowMs int64) Memory {
	m := Memory{Surveyed: len(groups) > 0, TrendMs: []int64{}, Prefixes: []Prefix{}, Largest: []LargeKey{}}
	var chosen []nodeSizes
	for _, nodes := range groups {
		if node, found := longestMemory(nodes); found {
			chosen = append(chosen, node)
		} else {
			m.Surveyed = false
		}
	}
	for _, node := range chosen {
		m.add(node.Report, nowMs)
	}
	slices.SortStableFunc(m.Prefixes, func(a, b Prefix) int { return cmp.Compare(b.Bytes, a.Bytes) })
	slices.SortStableFunc(m.Largest, func(a, b LargeKey) int { return cmp.Compare(b.Bytes, a.Bytes) })
	m.Prefixes = m.Prefixes[:min(len(m.Prefixes), sizes.FamiliesKept)]
	m.Largest = m.Largest[:min(len(m.Largest), sizes.LargestKept)]
	if lead, found := longestMemory(chosen); found {
		for _, f := range lead.Footprints {
			m.TrendMs = append(m.TrendMs, f.AtMs)
		}
	}
	for i := range m.Prefixes {
		m.Prefixes[i].trace(chosen, m.TrendMs)
	}
	return m
}

// longestMemory returns the node that remembers furthest back. A near tie goes to the first, so that a page does not
// flit between the nodes' samples.
func longestMemory(nodes []nodeSizes) (best nodeSizes, found bool) {
	const marginMs = 60_000
	for _, node := range nodes {
		older := len(node.Footprints) > 0 &&
			(len(best.Footprints) == 0 || node.Footprints[0].AtMs < best.Footprints[0].AtMs-marginMs)
		if node.Report != nil && (!found || older) {
			best, found = node, true
		}
	}
	return best, found
}

func (m *Memory) add(report *sizes.Report, nowMs int64) {
	m.Total.Add(report.Total)
	m.Estimated = m.Estimated || report.Estimated
	m.Read += report.Read
	m.Searched += report.Searched
	for _, family := range report.Families {
		i := slices.IndexFunc(m.Prefixes, func(p Prefix) bool { return p.DB == family.DB && p.Prefix == family.Prefix })
		if i >= 0 {
			m.Prefixes[i].Add(family.Usage)
		} else {
			m.Prefixes = append(m.Prefixes, Prefix{Family: family, Within: prefix.Above(family.Prefix)})
		}
	}
	for _, key := range report.Largest {
		ttl := int64(-1)
		if key.Deadline != 0 {
			ttl = max(int64(key.Deadline)-nowMs, 0)
		}
		m.Largest = append(m.Largest, LargeKey{key.DB, string(key.Name), key.Type, key.Bytes, ttl})
	}
}

// trace adds up, for each time, the footprint that each group had then, or else its first.
func (p *Prefix) trace(groups []nodeSizes, times []int64) {
	p.Trend = make([]*int64, len(times))
	for i, atMs := range times {
		sum, known := int64(0), true
		for _, g := range groups {
			if len(g.Footprints) == 0 {
				return
			}
			later, _ := slices.BinarySearchFunc(g.Footprints, atMs+1,
				func(f history.Footprint, atMs int64) int { return cmp.Compare(f.AtMs, atMs) })
			bytes, listed := g.Footprints[max(later-1, 0)].Bytes(p.DB, p.Prefix)
			sum, known = sum+bytes, known && listed
		}
		if known {
			p.Trend[i] = &sum
		}
		// Where the first size is only a bound, this is the least that it has grown.
		if i == 0 && (known || p.Bytes > sum) {
			p.Growth = new(p.Bytes - sum)
		}
	}
}
