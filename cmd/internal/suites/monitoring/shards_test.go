//go:build integration

package monitoring

import (
	"strconv"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestPageCoversAllShards(t *testing.T) {
	lab := harness.ForTest(t, binary)
	s, err := lab.StartShards(3, []string{"b"}, "--dashboard-without-login")
	check(t, err)
	viewed, other := s.Main.Nodes[0], s.Shards["b"]
	client := viewed.Client()
	const keys = 20
	for i := range keys {
		check(t, client.Set(t.Context(), "user:"+strconv.Itoa(i), "value "+strconv.Itoa(i), 0).Err())
	}
	check(t, s.Order("REBALANCE"))

	page := openTab(t, lab)
	page.MustNavigate("http://" + viewed.HTTPAddr).MustWaitLoad()
	page.shows("#verdict", "Healthy Each of 2 shards has a leader")
	page.shows("#shards tbody tr:first-child", "8192")
	page.shows("#nodes", other.Nodes[2].Name)
	page.fits("shards")

	page.visit("keys")
	page.MustElement("#match").MustType(input.Enter)
	for i := range keys {
		page.shows("#keys", "user:"+strconv.Itoa(i))
	}
	// Its slot, 10778, has moved to b.
	page.click("#keys a", "user:1")
	page.shows("#value", "value 1")
	page.visit("memory")
	page.shows("#prefixes", "user:*")

	page.visit("")
	for _, n := range other.Nodes {
		n.Kill()
	}
	page.shows("#verdict", "No quorum in the shard b, ")
	page.shows("#shards tbody tr:last-child", "healthy")
	page.shows("#alerts", "MayflyShardDown")
	page.fits("shard-down")
}
