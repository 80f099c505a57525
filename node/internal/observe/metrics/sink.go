package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mayfly/mayfly/node/internal/observe/stats"
)

// sink takes the metrics of one scrape. Labels are given as name, value, name, value.
type sink chan<- prometheus.Metric

func describe(name, help string, labels []string) *prometheus.Desc {
	fixed := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	return prometheus.NewDesc("mayfly_"+name, help, nil, fixed)
}

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (s sink) counter(name, help string, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, value)
}

// histogram keeps one bound for each doubling, from 16 microseconds.
func (s sink) histogram(name, help string, h *stats.Histogram, labels ...string) {
	const perDoubling, first = 4, 11
	counts, buckets := h.Counts(), map[float64]uint64{}
	var seen uint64
	for i, n := range counts.Buckets[:stats.Buckets-1] {
		seen += uint64(n)
		if i >= first && (i-first)%perDoubling == 0 {
			buckets[stats.UpperBound(i).Seconds()] = seen
		}
	}
	s <- prometheus.MustNewConstHistogram(describe(name, help, labels), uint64(counts.Total), counts.Sum.Seconds(),
		buckets)
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
