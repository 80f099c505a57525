package bench

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// durableRedis makes Redis sync each write before it replies, as Mayfly does.
var durableRedis = []string{"--appendonly", "yes", "--appendfsync", "always"}

// A load is one run of redis-benchmark.
type load struct {
	test              string // a name for its -t
	clients, pipeline int
	requests          int
	valueBytes, keys  int      // by default 32 and 100,000
	command           []string // in place of a test
	column            string   // of its CSV output: the figure to keep
}

const (
	perSecond     = "rps"
	medianLatency = "p50_latency_ms"
)

// apply puts a load on a server and records the result. redis-benchmark fails
// at the first error reply, so errors are never counted as work.
func (r *run) apply(figure string, s *harness.Server, l load) error {
	args := []string{
		"--csv", "-h", "127.0.0.1", "-p", s.Port(), "-c", strconv.Itoa(l.clients), "-P", strconv.Itoa(l.pipeline),
		"-n", strconv.Itoa(r.scaled(l.requests)), "-d", strconv.Itoa(cmp.Or(l.valueBytes, 32)),
		"-r", strconv.Itoa(cmp.Or(l.keys, 100_000)),
	}
	if l.command == nil {
		args = append(args, "-t", l.test)
	}
	cmd := exec.CommandContext(r.ctx, "redis-benchmark", append(args, l.command...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	value, err := csvColumn(string(out), l.column)
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	r.record(figure, value)
	return nil
}

func csvColumn(output, column string) (float64, error) {
	records, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	if err != nil || len(records) != 2 || !slices.Contains(records[0], column) {
		return 0, fmt.Errorf("want one result with %s, got %q", column, output)
	}
	return strconv.ParseFloat(records[1][slices.Index(records[0], column)], 64)
}

// withRoles is withTrio for a load that needs only the leader and one follower.
func (r *run) withRoles(measure func(leader, follower *harness.Server) error, flags ...string) error {
	return r.withTrio(func(nodes []*harness.Server) error { return measure(nodes[0], nodes[1]) }, flags...)
}

// withTrio starts three nodes and calls measure with them, the leader first. An
// election meanwhile is an error: the roles would be mislabelled.
func (r *run) withTrio(measure func(nodes []*harness.Server) error, flags ...string) error {
	nodes, err := r.startTrio(flags...)
	if err != nil {
		return err
	}
	before, err := nodes[0].InfoInt("raft_term")
	if err != nil {
		return err
	}
	if err := measure(nodes); err != nil {
		return err
	}
	after, err := nodes[0].InfoInt("raft_term")
	if err == nil && after != before {
		return fmt.Errorf("the load caused an election: term %d became %d", before, after)
	}
	return err
}

// startTrio returns three nodes, the leader first.
func (r *run) startTrio(flags ...string) ([]*harness.Server, error) {
	c, err := r.lab.StartCluster(3, flags...)
	if err != nil {
		return nil, err
	}
	return leaderFirst(c)
}

func leaderFirst(c *harness.Cluster) ([]*harness.Server, error) {
	leader, err := c.Leader()
	if err != nil {
		return nil, err
	}
	servers := []*harness.Server{leader.Server}
	for _, n := range c.Others(leader) {
		servers = append(servers, n.Server)
	}
	return servers, nil
}
