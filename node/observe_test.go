package node_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/node"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
)

// roadblock is a subscriber that keeps the entry with its message, and so the state's lock, until it is opened.
type roadblock struct{ reached, opened chan struct{} }

func (r roadblock) Push([]byte)       { close(r.reached); <-r.opened }
func (roadblock) RESP3() bool         { return false }
func (roadblock) Disconnect(_ string) {}

func get(t *testing.T, n *node.Node, path string) string {
	t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.HTTPAddr() + path)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	return string(body)
}

func TestMonitoringAnswersWhileAnEntryHoldsTheLock(t *testing.T) {
	t.Parallel()
	n := startAlone(t, nil)
	c := dial(t, n.Addr())
	c.expect("SET k v EX 1800", "OK")
	eventually(t, "the key in the forecast", func() bool {
		return strings.Contains(get(t, n, "/metrics"), "mayfly_expiry_due_keys{within=\"1h\"} 1\n")
	})

	block := roadblock{make(chan struct{}), make(chan struct{})}
	open := sync.OnceFunc(func() { close(block.opened) })
	defer open()
	n.Replica().Events().PubSub.Subscribe(block, pubsub.Channel, "stop")
	c.send("PUBLISH stop now")
	<-block.reached
	blockedAt := n.Replica().Cluster.Now()

	if got := get(t, n, "/metrics"); !strings.Contains(got, "mayfly_keys{db=\"0\"} 1\n") {
		t.Errorf("the metrics lack the key:\n%s", got)
	}
	if got := get(t, n, "/healthz") + get(t, n, "/api/v1/slowlog"); !strings.HasPrefix(got, "ok\n[") {
		t.Errorf("the health check and the slow log gave %q", got)
	}
	if get(t, n, "/readyz") == "" { // a node that cannot apply may be ready or not, but it says which
		t.Error("no word on readiness")
	}
	dial(t, n.SentinelAddr()).expect("SENTINEL CKQUORUM mayfly",
		"OK 1 usable Sentinels. Quorum and failover authorization can be reached")
	eventually(t, "a sample taken since", func() bool {
		var overview struct {
			Keys   int
			Points []struct {
				AtMs int64 `json:"at_ms"`
			}
		}
		must(t, json.Unmarshal([]byte(get(t, n, "/api/v1/overview")), &overview))
		last := len(overview.Points) - 1
		return overview.Keys == 1 && last >= 0 && overview.Points[last].AtMs > blockedAt
	})

	open()
	if got := c.read(); got != "(integer) 1" {
		t.Errorf("PUBLISH got %s", got)
	}
}
