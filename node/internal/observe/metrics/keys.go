package metrics

import (
	"math"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/prefix"
	"github.com/mayfly/mayfly/node/internal/observe/traffic"
)

// namesLabelled is the most series of a metric whose labels come from clients.
const namesLabelled = 20

// keyCollector has the metrics on keys and clients for one scrape, with the names that its user may see.
type keyCollector struct {
	*observe.Node
	history *history.Recorder
	viewer  *observe.Viewer
}

func (keyCollector) Describe(chan<- *prometheus.Desc) {}

func (c keyCollector) Collect(ch chan<- prometheus.Metric) {
	full := math.Inf(1)
	if g := c.history.Growth(); g != nil && g.FullInMs != nil {
		full = float64(*g.FullInMs) / 1000
	}
	sink(ch).gauge("memory_full_seconds", "Forecast of when maxmemory is reached; +Inf with no steady growth.", full)
	if c.SampleKeys {
		c.sizes(ch)
		c.load(ch)
		c.clients(ch)
	}
}

// prefixLabels has the depth, since a prefix includes those within it.
func prefixLabels(db int, name string) []string {
	return []string{"db", strconv.Itoa(db), "prefix", name, "depth", strconv.Itoa(len(prefix.Above(name)) + 1)}
}

func (c keyCollector) sizes(out sink) {
	report := c.Sizes.Report()
	if report == nil {
		return
	}
	var largest float64
	if len(report.Largest) > 0 {
		largest = float64(report.Largest[0].Bytes)
	}
	out.gauge("largest_key_bytes", "Size of the largest key found.", largest)
	out.gauge("key_survey_longest_pause_seconds", "The longest that the search for large keys has held writes up.",
		c.Sizes.LongestPause().Seconds())
	for _, f := range report.Families[:min(len(report.Families), namesLabelled)] {
		if !c.viewer.Key(f.DB, f.Prefix) {
			continue
		}
		labels := prefixLabels(f.DB, f.Prefix)
		out.gauge("prefix_bytes", "Estimate of the size of a prefix's keys.", float64(f.Bytes), labels...)
		out.gauge("prefix_keys", "Estimate of the keys with a prefix.", float64(f.Keys), labels...)
		out.gauge("prefix_keys_without_ttl", "Estimate of those that have no deadline.",
			float64(f.KeysNoTTL), labels...)
	}
}

func (c keyCollector) load(out sink) {
	lists := c.Traffic.Report().Lists
	var reads, writes float64
	for _, key := range lists[traffic.Keys] {
		reads, writes = max(reads, key.Reads), max(writes, key.Writes)
	}
	const hottest = "Estimate of the rate at which this node's clients use their hottest key."
	out.gauge("hottest_key_ops_per_second", hottest, reads, "kind", "read")
	out.gauge("hottest_key_ops_per_second", hottest, writes, "kind", "write")
	families := lists[traffic.Families]
	for _, f := range families[:min(len(families), namesLabelled)] {
		db, name := traffic.SplitKey(string(f.Name))
		if !c.viewer.Key(db, name) {
			continue
		}
		labels := prefixLabels(db, name)
		out.gauge("prefix_reads_per_second", "Estimate of the reads of a prefix's keys.", f.Reads, labels...)
		out.gauge("prefix_misses_per_second", "Estimate of those that found nothing.", f.Misses, labels...)
		out.gauge("prefix_writes_per_second", "Estimate of the writes to a prefix's keys.", f.Writes, labels...)
	}
}

func (c keyCollector) clients(out sink) {
	if !c.viewer.Clients {
		return
	}
	calls := map[traffic.Client]float64{}
	for _, row := range c.Traffic.Report().Lists[traffic.Clients] {
		client := traffic.Client{Name: row.Client().Name, User: row.Client().User}
		if _, known := calls[client]; known || len(calls) < namesLabelled {
			calls[client] += row.Calls
		}
	}
	for client, rate := range calls {
		out.gauge("client_commands_per_second", "Estimate of the commands of clients with one name and user.", rate,
			"name", client.Name, "user", client.User)
	}
}
