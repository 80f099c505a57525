//go:build integration

package monitoring

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

var screenshots = flag.String("screenshots", "", "save a picture of each state of the page in this `folder`")

type tab struct {
	*rod.Page
	t *testing.T
}

func openTab(t *testing.T, lab *harness.Lab) tab {
	port, err := lab.Ports(1)
	check(t, err)
	chromium := launcher.New().Bin(harness.Require(t, "chromium")).Leakless(false).NoSandbox(true).
		RemoteDebuggingPort(port).UserDataDir(filepath.Join(lab.Dir(), "chromium"))
	url, err := chromium.Launch()
	check(t, err)
	t.Cleanup(chromium.Kill)
	browser := rod.New().ControlURL(url).WithPanic(func(err any) { t.Fatal(err) }).MustConnect()
	return tab{browser.MustPage(), t}
}

// shows waits until the elements that match hold the text.
func (p tab) shows(selector, want string) {
	p.t.Helper()
	check(p.t, harness.Poll(func() error {
		got := p.MustEval(`s => [...document.querySelectorAll(s)].map(e => e.textContent).join("\n")`, selector).Str()
		if !strings.Contains(got, want) {
			return fmt.Errorf("%s shows %q, want %q", selector, got, want)
		}
		return nil
	}))
}

// fits checks that the page needs no sideways scrolling on a phone or a desk.
func (p tab) fits(state string) {
	for scheme, width := range map[string]int{"light": 1280, "dark": 375} {
		check(p.t, proto.EmulationSetEmulatedMedia{
			Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}.Call(p))
		p.MustSetViewport(width, 900, 1, false)
		if got := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > width {
			p.t.Errorf("%s: the page is %d pixels wide in a window of %d", state, got, width)
		}
		if *screenshots != "" {
			path := filepath.Join(*screenshots, state+"-"+scheme+".png")
			check(p.t, os.WriteFile(path, p.MustScreenshotFullPage(), 0o644))
		}
	}
}

func TestPageFollowsTheCluster(t *testing.T) {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	page := openTab(t, lab)
	c, err := lab.StartCluster(3)
	check(t, err)
	leader, err := c.Leader()
	check(t, err)
	viewed, other := c.Others(leader)[0], c.Others(leader)[1]
	page.MustNavigate("http://" + viewed.HTTPAddr).MustWaitLoad()
	page.shows("#verdict", "Healthy "+leader.Name+" leads")
	page.shows("#keys-note", "No keys")
	page.fits("empty")

	client := viewed.Client()
	check(t, client.ConfigSet(t.Context(), "slowlog-log-slower-than", "0").Err())
	const markup = "<img src=x onerror=alert(1)>"
	for _, key := range []string{markup, "bin\x00\xff\u202e", strings.Repeat("long", 500)} {
		check(t, client.Set(t.Context(), key, "<script>1</script>", time.Hour).Err())
	}
	page.MustElement("#match").MustType(input.Enter)
	page.shows("#keys", markup)
	page.shows("#keys", `bin\x00\xff\u202e`)
	page.shows("#keys", "59m")
	page.shows("#slowlog", "<script>1</script>")
	if page.MustHas("main img, main script") {
		t.Error("a key or value became an element")
	}
	page.shows("#expiry-charts figure:nth-child(5) .legend", "Keys 3")
	page.MustElement("#expiry-charts figure:nth-child(4) svg").MustType(input.ArrowRight)
	page.shows("#expiry-charts figcaption", "in 0s to 1s")

	check(t, client.Do(t.Context(), "import", "begin", markup, "run").Err())
	check(t, client.Do(t.Context(), "import", "lock", markup, "run").Err())
	page.shows("#import:not([hidden])", "Import in progress: "+markup+". It is starting")
	page.fits("importing")
	check(t, client.Do(t.Context(), "import", "end", markup, "run").Err())
	page.shows("#import[hidden]", "Import")

	leader.Kill()
	next, err := c.Leader()
	check(t, err)
	page.shows("#verdict", "Degraded "+leader.Name+" does not answer")
	page.shows("#nodes tr:has(.leader) b", next.Name)
	page.shows("#nodes tr.stale", "stale for")
	page.shows("#events", next.Name+" leads in term")
	page.fits("degraded")

	other.Kill()
	page.shows("#verdict", "No quorum")
	viewed.Kill()
	page.shows("#verdict", "figures below are stale")
	check(t, viewed.Start())
	page.shows("#verdict", "knows no leader")
	check(t, c.Start())
	page.shows("#verdict", "Healthy")
}
