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
	page := browser.MustPage()
	page.MustEvalOnNewDocument(`window.errors = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
			addEventListener(kind, e => errors.push(String(e.message ?? e.reason ?? e.violatedDirective)));
		}`)
	return tab{page, t}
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

// click follows the link, or presses the button, that matches and has the text. The page changes all the time, so it
// looks and clicks in one step.
func (p tab) click(selector, text string) {
	p.t.Helper()
	check(p.t, harness.Poll(func() error {
		clicked := p.MustEval(`(s, text) => {
			const visible = [...document.querySelectorAll(s)].filter(e => e.checkVisibility());
			const found = visible.find(e => e.textContent.includes(text));
			found?.click();
			return Boolean(found);
		}`, selector, text).Bool()
		if !clicked {
			return fmt.Errorf("no %s has %q", selector, text)
		}
		return nil
	}))
}

// visit opens a view by its address.
func (p tab) visit(view string) { p.MustEval(`view => { location.hash = "#/" + view }`, view) }

// fits checks that the page needs no sideways scrolling on a phone or a desk, and has met no error.
func (p tab) fits(state string) {
	p.t.Helper()
	for _, screen := range []struct {
		scheme string
		width  int
	}{{"dark", 375}, {"light", 1280}} {
		check(p.t, proto.EmulationSetEmulatedMedia{
			Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}.Call(p))
		p.MustSetViewport(screen.width, 700, 1, false)
		// The charts follow the window within a frame or two.
		p.MustEval(`() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))`)
		if got := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > screen.width {
			p.t.Errorf("%s: the page is %d pixels wide in a window of %d", state, got, screen.width)
		}
		if *screenshots != "" {
			path := filepath.Join(*screenshots, state+"-"+screen.scheme+".png")
			check(p.t, os.WriteFile(path, p.MustScreenshotFullPage(), 0o644))
		}
	}
	if errors := p.MustEval(`() => window.errors.join("; ")`).Str(); errors != "" {
		p.t.Errorf("%s: %s", state, errors)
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
	for _, figure := range []string{"Errors", "Latency", "Connections", "Resident memory", "Free disk"} {
		page.shows("#tiles", figure)
	}
	page.shows("#events", leader.Name+" leads in term") // from now on, the nodes note what changes
	page.fits("empty")
	page.visit("keys")
	page.shows("#keys", "No keys")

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
	page.fits("odd-keys")
	page.click("#keys a", markup)
	page.shows("#value", "need a login")
	for view, place := range map[string]string{"memory": "#largest", "hot": "#written-keys", "logs": "#slowlog"} {
		page.visit(view)
		page.shows(place, markup)
		if page.MustHas("main img, main script") {
			t.Errorf("%s: a key or value became an element", view)
		}
		page.fits("odd-" + view)
	}
	page.visit("expiry")
	page.shows("#forecasts figure:nth-child(2) .legend", "Keys 3")
	page.MustElement("#forecasts canvas").MustType(input.ArrowRight)
	page.shows("#forecasts figcaption", "in 0s to 1s")
	page.visit("")
	page.shows("#events", "slowlog-log-slower-than was changed from 10000 to 0")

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
