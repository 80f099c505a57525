package manual

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var (
	// metricFamily matches a name, its help, its type and its first sample.
	metricFamily = regexp.MustCompile(`# HELP (mayfly_\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)`)
	metricLabel  = regexp.MustCompile(`[{,](\w+)="`)
)

func scrape(t *testing.T, addr string) string {
	response, err := http.Get("http://" + addr + "/metrics")
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}

func TestMetrics(t *testing.T) {
	n := startNode(t)
	// A database has no metrics until it has a key.
	do := connect(t, n.Addr())
	var families [][]string
	// The figures on the data are renewed only now and then.
	for deadline := time.Now().Add(harness.Patience); families == nil; time.Sleep(100 * time.Millisecond) {
		do("SET", "key", "value", "EX", "3600")
		text := scrape(t, n.HTTPAddr())
		late := []string{"mayfly_keys{", "mayfly_disk_used_bytes", "mayfly_prefix_bytes", "mayfly_prefix_writes"}
		if !slices.ContainsFunc(late, func(name string) bool { return !strings.Contains(text, name) }) {
			families = metricFamily.FindAllStringSubmatch(text, -1)
		} else if time.Now().After(deadline) {
			t.Fatalf("/metrics never showed the key: %s", text)
		}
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
