package manual

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// metricFamily matches a name, its help, its type and its first sample.
	metricFamily = regexp.MustCompile(`# HELP (mayfly_\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)`)
	metricLabel  = regexp.MustCompile(`[{,](\w+)="`)
)

func TestMetrics(t *testing.T) {
	n := startNode(t)
	// A database has no metrics until it has a key.
	connect(t, n.Addr())("SET", "key", "value", "EX", "3600")
	response, err := http.Get("http://" + n.HTTPAddr() + "/metrics")
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	scrape, err := io.ReadAll(response.Body)
	must(t, err)

	families := metricFamily.FindAllStringSubmatch(string(scrape), -1)
	if families == nil {
		t.Fatalf("/metrics gave %s: %s", response.Status, scrape)
	}
	table := tableHead("Metric", "Type", "Labels", "Meaning")
	for _, family := range families {
		name, meaning, kind, sample := family[1], family[2], family[3], family[4]
		var labels []string
		for _, label := range metricLabel.FindAllStringSubmatch(sample, -1) {
			labels = append(labels, code(label[1]))
		}
		labels = slices.DeleteFunc(labels, func(label string) bool { return label == "`le`" })
		table += tableRow(code(name), kind, strings.Join(labels, ", "), meaning)
	}
	checkGenerated(t, "docs/reference/metrics.md", table)
}
