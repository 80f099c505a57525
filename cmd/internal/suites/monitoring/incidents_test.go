//go:build integration

package monitoring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/cli/demo"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// Each incident happens beside the demo's ordinary load. Its test starts at the first page, and may click three times.

// stage returns a cluster under the demo's load, and a tab on its first node.
func stage(t *testing.T, flags ...string) (*harness.Lab, *harness.Cluster, tab) {
	lab := harness.ForTest(t, binary)
	c, err := lab.StartCluster(3, append(flags, "--dashboard-without-login")...)
	check(t, err)
	go demo.Run(t.Context(), []string{c.Nodes[0].Addr, c.Nodes[1].Addr, c.Nodes[2].Addr}, "")
	page := openTab(t, lab)
	page.MustNavigate("http://" + c.Nodes[0].HTTPAddr).MustWaitLoad()
	return lab, c, page
}

// misbehave has a named client send a pipeline ten times a second, until the test ends.
func misbehave(t *testing.T, lab *harness.Lab, n *harness.Node, name string,
	queue func(context.Context, redis.Pipeliner)) {
	options := n.Options()
	options.ClientName = name
	pipe, ctx := lab.Client(options).Pipeline(), t.Context()
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			queue(ctx, pipe)
			_, _ = pipe.Exec(ctx) // the page shows whether it has worked
		}
	}()
}

func TestIncidentOfAPrefixThatLeaks(t *testing.T) {
	lab, c, page := stage(t, "--maxmemory", "200mb")
	next := 0
	misbehave(t, lab, c.Nodes[1], "reports", func(ctx context.Context, pipe redis.Pipeliner) {
		for range 40 {
			next++
			pipe.Set(ctx, fmt.Sprintf("report:%d:draft", next), strings.Repeat("x", 500), 0)
		}
		pipe.Set(ctx, fmt.Sprintf("report:%d:final", next), "done", time.Hour)
	})
	page.shows("#growing", "reaches maxmemory in about")
	page.fits("leak-overview")

	page.click("#growing a", "See which keys")
	page.shows("#culprit", "report:*:draft has gained")
	page.shows("#culprit", "100% of its")
	page.shows("#prefixes tr.blamed", "report:*:draft")
	page.fits("leak-memory")

	page.click("#culprit a", "report:*:draft")
	page.shows("#keys td[data-label=TTL]", "none")
	page.fits("leak-keys")
}

func TestIncidentOfOneHotKeyFromOneClient(t *testing.T) {
	lab, c, page := stage(t)
	const key = "flags:checkout"
	check(t, c.Nodes[0].Client().Set(t.Context(), key, "on", 0).Err())
	misbehave(t, lab, c.Nodes[2], "checkout-poller", func(ctx context.Context, pipe redis.Pipeliner) {
		for range 300 {
			pipe.Get(ctx, key)
		}
	})
	page.shows("#hot-spot", key)
	page.fits("hot-overview")

	page.click("nav a", "Hot")
	page.shows("#read-keys tbody tr:first-child", key)
	page.shows("#read-keys tbody tr:first-child", "checkout-poller 100%")
	page.fits("hot-keys")

	page.click("#read-keys a", "checkout-poller")
	page.shows("#client-keys", key)
	page.shows("#connections td[data-label=Node]", c.Nodes[2].Name)
	page.fits("hot-client")

	// The cause is found. The connection is to another node than the page's.
	addr := page.MustElement("#connections td code").MustText()
	page.click("#connections button", "Kill")
	page.shows("dialog[open]", addr)
	page.fits("hot-kill")
	page.click("#confirm", "Kill")
	page.shows("#done", "closed")
	check(t, harness.Poll(func() error {
		list, err := c.Nodes[2].Client().ClientList(t.Context()).Result()
		if err != nil || strings.Contains(list, addr) {
			return fmt.Errorf("%s is still connected: %v", addr, err)
		}
		return nil
	}))
	page.visit("clients")
	page.shows("#clients", "demo-web")
	page.fits("clients")
}

var stamp = regexp.MustCompile(`"at_ms":\d+`)

// backdate moves a stopped node's history into the past.
func backdate(t *testing.T, n *harness.Node, by time.Duration) {
	files, err := filepath.Glob(filepath.Join(n.Dir, "history", "*"))
	check(t, err)
	for _, file := range files {
		text := stamp.ReplaceAllStringFunc(read(t, file), func(field string) string {
			ms, err := strconv.ParseInt(field[len(`"at_ms":`):], 10, 64)
			check(t, err)
			return fmt.Sprint(`"at_ms":`, ms-by.Milliseconds())
		})
		check(t, os.WriteFile(file, []byte(text), 0o600))
	}
}

func TestIncidentOfANodeLostAnHourAgo(t *testing.T) {
	_, c, page := stage(t)
	survivors, lost := c.Nodes[:2], c.Nodes[2]
	page.shows("#events", "leads in term")
	page.shows("figure .legend", "Open ") // a point from before the loss
	lost.Kill()
	for _, n := range survivors {
		check(t, harness.Poll(func() error {
			if !strings.Contains(read(t, filepath.Join(n.Dir, "history", "events.jsonl")), "MayflyNodeDown") {
				return fmt.Errorf("%s has saved no alert", n.Name)
			}
			return nil
		}))
	}
	// The hour passes while the others are down, so all that is known of the loss has come through a crash.
	for _, n := range survivors {
		n.Kill()
	}
	for _, n := range survivors {
		backdate(t, n, time.Hour)
		check(t, n.Start())
	}
	for _, n := range survivors {
		check(t, n.WaitReady())
	}
	page.MustReload().MustWaitLoad()
	page.shows("#alerts", lost.Name+" cannot be reached.MayflyNodeDown, for 1h")
	page.shows("#alerts", "What to do: Read the node's /readyz")
	page.fits("lost-overview")

	page.click("#alerts a", "See when it began")
	page.shows("#events", lost.Name+" became unreachable")
	page.shows("main", "No answer from "+lost.Name)
	const nodesUp = "main .grid figure:nth-child(6)"
	canvas := page.MustElement(nodesUp + " canvas")
	check(t, harness.Poll(func() error {
		canvas.MustType(input.ArrowLeft)
		if marked := page.MustElement(nodesUp + " .marked").MustText(); !strings.Contains(marked, "unreachable") {
			return fmt.Errorf("the chart is marked %q", marked)
		}
		return nil
	}))
	page.fits("lost-history")

	// An empty node takes its place.
	check(t, lost.Wipe())
	check(t, lost.Start())
	check(t, survivors[0].WaitMembers(c.Nodes...))
	page.visit("history?span=604800000")
	page.shows("#events", lost.Name+" became unreachable")
	page.fits("week")
	page.visit("history?span=300000")
	page.shows("#events", lost.Name+" was replaced")
	page.shows("#events", "Over: "+lost.Name+" cannot be reached")
	if events := page.MustElement("#events").MustText(); strings.Contains(events, "left") {
		t.Errorf("the timeline says that a node has left:\n%s", events)
	}
	page.fits("replaced")
}

func TestKeysAndActionsOnThePage(t *testing.T) {
	_, c, page := stage(t)
	client := c.Nodes[1].Client()
	for _, line := range []string{
		"FEED ADD changes EVENTS all MATCH note*", "XGROUP CREATE changes indexer 0 MKSTREAM", "SET note <b>bold</b>",
		"HSET profile name Ann token 9f2c", "HEXPIRE profile 599 FIELDS 1 token", "SADD tags red green",
	} {
		check(t, do(t, client, line).Err())
	}
	for key, want := range map[string]string{
		"demo:orders": "billing", "demo:bestsellers": "product ", "demo:queue:emails": "receipt",
		"demo:buyers": "Capacity", "demo:settings": `"currency": "EUR"`, "profile": "9m", "tags": "green",
	} {
		check(t, harness.Poll(func() error { return client.Dump(t.Context(), key).Err() }))
		page.visit("key?name=" + key)
		page.shows("#value", want)
		page.fits("key-" + strings.ReplaceAll(key, ":", "-"))
	}
	page.visit("feeds")
	page.shows("#feeds td[data-label=Lag]", "1")
	page.fits("feeds")

	page.visit("key?name=note")
	page.shows("#value pre", "<b>bold</b>")
	page.click("button", "Set TTL")
	page.MustElement("dialog input").MustSelectAllText().MustInput("7200").MustType(input.Enter)
	page.shows("#tiles", "until")
	page.click("button", "Delete")
	page.Keyboard.MustType(input.Escape)
	if ttl := client.TTL(t.Context(), "note").Val(); ttl < time.Hour {
		t.Errorf("after a new TTL and a deletion that was called off, the TTL is %v", ttl)
	}
	page.click("main button", "Delete")
	page.click("#confirm", "Delete")
	page.shows("#value", "no such key")

	page.visit("operate")
	page.MustElement("#filter").MustInput("maxmemory-p")
	page.click("#settings button", "Change")
	page.MustElement("dialog input").MustSelectAllText().MustInput("sometimes").MustType(input.Enter)
	page.shows("dialog .failure", "CONFIG SET failed")
	page.MustElement("dialog input").MustSelectAllText().MustInput("allkeys-lru").MustType(input.Enter)
	page.shows("#settings", "allkeys-lru")
	page.click("#members button", "Make leader")
	page.click("#confirm", "Make leader")
	page.shows("#done", "leads now")
	page.fits("operate")

	saved := page.Browser().MustWaitDownload()
	page.click("main button", "Download a backup")
	page.click("#confirm", "Download")
	if file := string(saved()); !strings.HasPrefix(file, "REDIS") {
		t.Errorf("the backup starts with %.20q", file)
	}
	page.visit("expiry")
	page.shows("#forecasts .legend", "Keys ")
	page.fits("expiry")
	page.visit("")
	page.shows("#events", "default downloaded a backup")
}
