//go:build integration

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	// The test cache must see the sources of the binary that TestMain builds.
	_ "github.com/mayfly/mayfly/cmd/internal/cli"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var binary string

func TestMain(m *testing.M) { harness.BuildAndRun(m, &binary) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a cluster of three with Sentinel and read-only ports, and the roles it began with.
type site struct {
	*testing.T
	lab *harness.Lab
	// The client under test is given own, a follower. No test kills witness, though one restarts it.
	own, witness, leader *harness.Node
	sentinelPorts        []int // in that order
	// clusterPort is own's, if it speaks Redis Cluster.
	clusterPort string
	// idleWorkers is how many connections block on own when no job is in hand.
	idleWorkers int
	// fragileWorker, if any, must be restarted after it has lost its node.
	fragileWorker *harness.Process
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, lab: harness.ForTest(t, binary)}
	// On an overloaded machine an election can outlast the default.
	cluster, err := s.lab.Cluster(3, "--request-timeout", "25000")
	must(t, err)
	first, err := s.lab.Ports(6)
	must(t, err)
	ports := map[*harness.Node]int{}
	for i, n := range cluster.Nodes {
		ports[n] = first + i
		n.Args = append(n.Args, "--sentinel-listen", harness.Loopback(first+i),
			"--replica-listen", harness.Loopback(first+3+i))
	}
	must(t, cluster.Start())
	for _, n := range cluster.Nodes {
		must(t, n.WaitMembers(cluster.Nodes...))
	}
	s.leader, err = cluster.Leader()
	must(t, err)
	followers := cluster.Others(s.leader)
	s.own, s.witness = followers[0], followers[1]
	s.sentinelPorts = []int{ports[s.own], ports[s.witness], ports[s.leader]}
	return s
}

// killLeader is kill -9 for the node that led at first. If an overloaded
// machine has caused an election since, that node is given the lead back.
func (s *site) killLeader() {
	s.Helper()
	client := s.leader.Client()
	must(s.T, harness.Poll(func() error {
		info, err := s.leader.Info()
		if err != nil || info["raft_state"] == "leader" {
			return err
		}
		return fmt.Errorf("%s does not lead: %s",
			s.leader.Name, client.Do(s.Context(), "MAYFLY", "TRANSFER", s.leader.Name))
	}))
	s.leader.Kill()
}

func (s *site) revive(n *harness.Node) {
	s.Helper()
	must(s.T, n.Start())
	must(s.T, n.WaitReady())
}

// documented returns the first code block under a heading of docs/how-to/connect.md.
func documented(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../../../docs/how-to/connect.md")
	must(t, err)
	pattern := regexp.MustCompile("(?s)\n### " + regexp.QuoteMeta(heading) + "\n[^#]*?```\\w+\n(.*?)```")
	block := pattern.FindSubmatch(page)
	if block == nil {
		t.Fatalf("docs/how-to/connect.md has no example under %q", heading)
	}
	return string(block[1])
}

// exampleAddress matches a host, what the language puts between, and a port.
var exampleAddress = regexp.MustCompile(`mayfly([123])(\D{1,10})(2?6379|9379)`)

// example returns a documented example with the site's addresses in it.
func (s *site) example(heading string) string {
	s.Helper()
	text := exampleAddress.ReplaceAllStringFunc(documented(s.T, heading), func(address string) string {
		parts := exampleAddress.FindStringSubmatch(address)
		port := s.own.Port()
		switch parts[3] {
		case "26379":
			port = strconv.Itoa(s.sentinelPorts[parts[1][0]-'1'])
		case "9379":
			port = s.clusterPort
		}
		return "127.0.0.1" + parts[2] + port
	})
	if !strings.Contains(text, "127.0.0.1") {
		s.Fatalf("the example under %q names no address:\n%s", heading, text)
	}
	return text
}

// path names a file in the working directory of the site's processes.
func (s *site) path(name string) string { return filepath.Join(s.lab.Dir(), name) }
