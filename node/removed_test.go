package node_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

// askProbe returns the status and the text of a probe's answer, or nothing if there is none.
func askProbe(n *node.Node, route string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.HTTPAddr() + route)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.Status + ": " + string(text)
}

func TestRemovedNodeStaysAndJoinsAfreshAtItsNextStart(t *testing.T) {
	t.Parallel()
	first := startAlone(t, nil)
	c := dial(t, first.Addr())
	c.do("SET k kept")
	cfg := node.Config{ID: "second", Dir: t.TempDir(), Join: []string{first.PeerAddr()}, StayWhenRemoved: true}
	awaitVote := func(n *node.Node) {
		t.Helper()
		eventually(t, "a ready node", func() bool { return strings.HasPrefix(askProbe(n, "/readyz"), "200") })
		if status := dial(t, n.Addr()).do("MAYFLY STATUS"); strings.Contains(status, "joining") {
			t.Fatalf("ready before it has a vote: %s", status)
		}
	}
	second := start(t, cfg)
	awaitVote(second)

	c.expectMatch("MAYFLY REMOVE second", ".*OK.*")
	eventually(t, "the removal", func() bool { return strings.Contains(askProbe(second, "/readyz"), "was removed") })
	liveness, readiness := askProbe(second, "/healthz"), askProbe(second, "/readyz")
	if !strings.HasPrefix(liveness, "200") || !strings.HasPrefix(readiness, "503") {
		t.Errorf("the probes say %q and %q", liveness, readiness)
	}
	must(t, second.Close())

	second = start(t, cfg)
	awaitVote(second)
	dial(t, second.Addr()).expectMatch("GET k", ".*kept.*")
}
