package bench

import (
	"encoding/csv"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/cmd/internal/harness"
)

// durableRedis makes Redis sync each write before it replies, as Mayfly does.
var durableRedis = []string{"--appendonly", "yes", "--appendfsync", "always"}

// A load is one run of redis-benchmark, with 32-byte values over 100,000 keys.
type load struct {
	test              string // a name for its -t
	clients, pipeline int
	requests          int
	column            string // of its CSV output: the figure to keep
}

const (
	perSecond     = "rps"
	medianLatency = "p50_latency_ms"
)

// apply puts a load on a server and records the result. redis-benchmark fails
// at the first error reply, so errors are never counted as work.
func (r *run) apply(figure string, s *harness.Server, l load) error {
	cmd := exec.CommandContext(r.ctx, "redis-benchmark", "--csv", "-h", "127.0.0.1", "-p", s.Port(),
		"-t", l.test, "-c", strconv.Itoa(l.clients), "-P", strconv.Itoa(l.pipeline),
		"-n", strconv.Itoa(r.scaled(l.requests)), "-d", "32", "-r", "100000")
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

// withRoles starts three nodes and calls measure with the leader and a
// follower. An election meanwhile is an error: the roles would be mislabelled.
func (r *run) withRoles(measure func(leader, follower *harness.Server) error, flags ...string) error {
	c, err := r.lab.StartCluster(3, flags...)
	if err != nil {
		return err
	}
	leader, err := c.Leader()
	if err != nil {
		return err
	}
	before, err := leader.InfoInt("raft_term")
	if err != nil {
		return err
	}
	if err := measure(leader.Server, c.Others(leader)[0].Server); err != nil {
		return err
	}
	after, err := leader.InfoInt("raft_term")
	if err == nil && after != before {
		return fmt.Errorf("the load caused an election: term %d became %d", before, after)
	}
	return err
}
