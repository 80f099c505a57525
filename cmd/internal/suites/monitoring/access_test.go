package monitoring

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var guarded = []string{"/metrics", "/api/v1/overview", "/api/v1/slowlog", "/api/v1/keys", "/debug/pprof/heap"}

func expect(t *testing.T, want int, url string, headers ...string) string {
	t.Helper()
	status, body, err := fetch(url, headers...)
	check(t, err)
	if status != want {
		t.Errorf("%s %q: status %d, want %d: %.200s", url, headers, status, want, body)
	}
	return body
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	t.Parallel()
	n, err := harness.ForTest(t, binary).StartNode("n1", "--http-hosts", "cache.test", "--pprof")
	check(t, err)
	site := "http://" + n.HTTPAddr
	for _, path := range append(guarded, "/") {
		for _, host := range []string{"localhost:1", "[::1]:1", "CACHE.test"} {
			expect(t, 200, site+path, "Host", host)
		}
		expect(t, 403, site+path, "Host", "other.test")
		expect(t, 403, site+path, "Origin", "http://other.test")
		expect(t, 403, site+path, "Sec-Fetch-Site", "same-site")
	}
	expect(t, 200, site+"/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate")
	expect(t, 200, site+"/healthz", "Host", "other.test")
}

func TestUsersSeeWhatTheirRulesAllow(t *testing.T) {
	t.Parallel()
	n, err := harness.ForTest(t, binary).StartNode("n1", "--pprof")
	check(t, err)
	conn := n.Client().Conn()
	for _, key := range []string{"shop:1", "bank:1"} {
		check(t, conn.Set(t.Context(), key, "v", 0).Err())
	}
	check(t, conn.ACLSetUser(t.Context(), "figures", "on", ">pw", "+info").Err())
	check(t, conn.ACLSetUser(t.Context(), "shop", "on", ">pw", "+scan", "+type", "~shop:*").Err())
	check(t, conn.ConfigSet(t.Context(), "requirepass", "secret").Err())
	for login, want := range map[string][]int{
		"":                {401, 401, 401, 401, 401},
		"default:wrong@":  {401, 401, 401, 401, 401},
		"default:secret@": {200, 200, 200, 200, 200},
		"figures:pw@":     {200, 200, 403, 403, 403},
		"shop:pw@":        {403, 403, 403, 200, 403},
	} {
		for i, path := range guarded {
			expect(t, want[i], "http://"+login+n.HTTPAddr+path)
		}
	}
	expect(t, 401, "http://"+n.HTTPAddr+"/")
	body := expect(t, 200, "http://shop:pw@"+n.HTTPAddr+"/api/v1/keys")
	if !strings.Contains(body, "shop:1") || strings.Contains(body, "bank") {
		t.Errorf("want only the shop's keys: %s", body)
	}
}

func TestNodeThatHasNotCaughtUpOnlySaysWhy(t *testing.T) {
	t.Parallel()
	c, err := harness.ForTest(t, binary).Cluster(3, "--pprof")
	check(t, err)
	n := c.Nodes[0]
	check(t, n.Start())
	check(t, n.WaitListening())
	for _, path := range guarded {
		if body := expect(t, 503, "http://"+n.HTTPAddr+path); !strings.Contains(body, "no leader") {
			t.Errorf("%s: %s", path, body)
		}
	}
}

func TestDemoFillsTheDashboardBehindAPassword(t *testing.T) {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	first, err := lab.Ports(15)
	check(t, err)
	args := []string{"dev", "--demo", "--requirepass", "secret", "--dir", lab.Dir()}
	for i, flag := range []string{"--http-port", "--port", "--peer-port", "--sentinel-port", "--cluster-port"} {
		args = append(args, flag, fmt.Sprint(first+3*i))
	}
	check(t, lab.Mayfly("dev", args...).Start())
	check(t, harness.Poll(func() error {
		_, body, err := fetch("http://default:secret@" + harness.Loopback(first) + "/api/v1/keys")
		if err == nil && !strings.Contains(body, `"demo:`) {
			return fmt.Errorf("no key of the demo in %s", body)
		}
		return err
	}))
}

func TestKeysComeInBoundedPages(t *testing.T) {
	t.Parallel()
	n, err := harness.ForTest(t, binary).StartNode("n1")
	check(t, err)
	const total = 5000
	pipe := n.Client().Pipeline()
	for i := range total {
		pipe.Set(t.Context(), fmt.Sprint("k", i), "v", 0)
	}
	_, err = pipe.Exec(t.Context())
	check(t, err)
	api, seen := "http://"+n.HTTPAddr+"/api/v1/keys?", map[string]bool{}
	var page struct {
		Cursor string
		Keys   []struct{ Name string }
	}
	for page.Cursor != "0" {
		check(t, json.Unmarshal([]byte(expect(t, 200, api+"cursor="+page.Cursor)), &page))
		for _, key := range page.Keys {
			seen[key.Name] = true
		}
	}
	if len(seen) != total {
		t.Errorf("saw %d keys of %d", len(seen), total)
	}
	if body := expect(t, 200, api+"match=absent"); strings.Contains(body, `"cursor":"0"`) {
		t.Errorf("one request read the whole keyspace: %s", body)
	}
	for _, bad := range []string{"db=16", "db=-1", "cursor=x", "match=" + strings.Repeat("*", 257)} {
		expect(t, 400, api+bad)
	}
	expect(t, 404, "http://"+n.HTTPAddr+"/debug/pprof/heap")
}
