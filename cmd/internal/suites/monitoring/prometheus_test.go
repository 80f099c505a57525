//go:build integration

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/cli/demo"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const deploy = "../../../../deploy/"

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func promtool(t *testing.T, stdin string, args ...string) {
	cmd := exec.Command(harness.Require(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", cmd, err, out)
	}
}

// serve starts a tool of the Prometheus family and returns its URL.
func serve(t *testing.T, lab *harness.Lab, tool string, args ...string) string {
	port, err := lab.Ports(1)
	check(t, err)
	args = append(args, "--web.listen-address="+harness.Loopback(port))
	check(t, lab.Command(tool, harness.Require(t, tool), args...).Start())
	return "http://" + harness.Loopback(port)
}

func TestAlertsFireAndHaveRunbookLines(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", deploy+"prometheus/alerts_test.yml")
	runbook := read(t, "../../../../docs/how-to/monitor.md")
	for _, rule := range strings.Split(read(t, deploy+"prometheus/alerts.yml"), "- alert: ")[1:] {
		if name, _, _ := strings.Cut(rule, "\n"); !strings.Contains(runbook, "| `"+name+"` |") {
			t.Errorf("%s has no line in the runbook", name)
		}
	}
}

func TestLoadedClusterFeedsTheTools(t *testing.T) {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	c, err := lab.StartCluster(3, "--maxmemory", "64mb", "--backup-dir", lab.Dir())
	check(t, err)
	// This is the configuration that ships, with the password file that Compose writes when there is no password.
	password, configFile := filepath.Join(lab.Dir(), "password"), filepath.Join(lab.Dir(), "prometheus.yml")
	config := strings.NewReplacer("/tmp/mayfly-password", password, ": 5s", ": 1s").
		Replace(read(t, deploy+"prometheus/prometheus.yml"))
	var addrs []string
	for i, n := range c.Nodes {
		config = strings.Replace(config, fmt.Sprintf("mayfly%d:8379", i+1), n.HTTPAddr, 1)
		addrs = append(addrs, n.Addr)
	}
	if strings.Contains(config, ":8379\"") {
		t.Fatalf("a target is not one of the test's nodes:\n%s", config)
	}
	for path, text := range map[string]string{
		password: "\n", configFile: config,
		filepath.Join(lab.Dir(), "alerts.yml"): read(t, deploy+"prometheus/alerts.yml"),
	} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	go demo.Run(t.Context(), addrs, "")
	prometheus := serve(t, lab, "prometheus", "--config.file="+configFile,
		"--storage.tsdb.path="+filepath.Join(lab.Dir(), "tsdb"))
	exporter := serve(t, lab, "prometheus-redis-exporter", "--redis.addr="+addrs[0])

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(read(t, deploy+"grafana/dashboards/mayfly.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	// A rule over a metric that does not exist would never fire.
	queries := regexp.MustCompile(`\bmayfly_\w+`).FindAllString(read(t, deploy+"prometheus/alerts.yml"), -1)
	for i, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %d has no query that this test finds", i)
		}
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "20s"))
		}
	}
	for _, query := range queries {
		check(t, harness.Poll(func() error {
			_, body, err := fetch(prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
			if err == nil && (!strings.Contains(body, `"value":`) || strings.Contains(body, `"NaN"`)) {
				return fmt.Errorf("%s has no data: %s", query, body)
			}
			return err
		}))
	}
	promtool(t, expect(t, 200, "http://"+c.Nodes[0].HTTPAddr+"/metrics"), "check", "metrics")

	exported := expect(t, 200, exporter+"/metrics")
	for _, name := range []string{
		"up 1", `exporter_last_scrape_error{err=""} 0`, "uptime_in_seconds", "connected_clients", "blocked_clients",
		"memory_used_bytes", "memory_max_bytes", "commands_processed_total", "keyspace_hits_total",
		"keyspace_misses_total", "net_input_bytes_total", "net_output_bytes_total", "expired_keys_total",
		"evicted_keys_total", `db_keys{db="db0"}`, `db_keys_expiring{db="db0"}`, `commands_total{cmd="get"}`,
		`commands_duration_seconds_total{cmd="get"}`, "slowlog_length", "config_maxmemory",
	} {
		if !strings.Contains(exported, "\nredis_"+name) {
			t.Errorf("the exporter gives no redis_%s", name)
		}
	}
}
