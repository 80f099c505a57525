package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/node"
)

func mayfly(args ...string) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = Main(args, &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestMistakesGetOneLine(t *testing.T) {
	for line, want := range map[string]string{
		"serv":                            `unknown command "serv"`,
		"help serv":                       `unknown command "serv"`,
		"serve --lisen x":                 "--lisen",
		"serve --id":                      "--id",
		"serve --bootstrap-expect three":  "--bootstrap-expect",
		"serve --log-level loud":          "--log-level",
		"serve --log-format xml":          "--log-format",
		"version now":                     `unexpected argument "now"`,
		"dev --port 65000":                "--peer-port 66000",
		"health --http-listen 127.0.0.1 ": "missing port",
	} {
		status, stdout, stderr := mayfly(strings.Fields(line)...)
		if status != 2 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("mayfly %s: status %d, stdout %q, stderr %q; want 2 and one line with %q",
				line, status, stdout, stderr, want)
		}
	}
}

func TestHelp(t *testing.T) {
	t.Setenv("MAYFLY_REQUIREPASS", "hunter2")
	_, overview, _ := mayfly("--help")
	for name, c := range commands {
		status, help, _ := mayfly(name, "--help")
		if status != 0 || !strings.Contains(help, c.about) || !strings.Contains(overview, c.summary) {
			t.Errorf("%s: status %d, help %q, overview %q", name, status, help, overview)
		}
		if strings.Contains(help, "hunter2") {
			t.Errorf("the help of %s shows a secret from the environment", name)
		}
	}
	_, help, _ := mayfly("help", "serve")
	for _, s := range node.Settings() {
		if !strings.Contains(help, "--"+s.Name+" ") {
			t.Errorf("the help of serve lacks --%s", s.Name)
		}
	}
}

func TestHelpSaysWhatValueIsWanted(t *testing.T) {
	_, help, _ := mayfly("serve", "--help")
	for _, want := range []string{
		"--maxmemory SIZE", "--request-timeout MILLISECONDS", "--expire-strategy deadline|sample|lazy",
		"--fsync always|never", "--listen HOST:PORT", "--read-replica",
	} {
		if !strings.Contains(help, "\n  "+want+"\n") {
			t.Errorf("the help of serve lacks the line %q", want)
		}
	}
	// These are the names of Go's types, which pflag falls back on.
	vague := regexp.MustCompile(`(?m)^  --\S+ (STRINGS?|U?INT)$`)
	for name := range commands {
		_, help, _ := mayfly(name, "--help")
		if found := vague.FindAllString(help, -1); found != nil {
			t.Errorf("the help of %s does not say what these take: %q", name, found)
		}
	}
}

func TestVersion(t *testing.T) {
	if status, out, _ := mayfly("version"); status != 0 || !strings.HasPrefix(out, "mayfly "+node.Version+" ") {
		t.Errorf("status %d, output %q", status, out)
	}
}

func TestFlagsBeatTheEnvironment(t *testing.T) {
	t.Setenv("MAYFLY_HZ", "20")
	t.Setenv("MAYFLY_PROTECTED_MODE", "no")
	t.Setenv("MAYFLY_REQUIREPASS", "")
	t.Setenv("MAYFLY_READS", "local")
	f := newFlags()
	shared := declareNodeFlags(f, "info")
	if _, err := f.parse([]string{"--hz", "30"}); err != nil {
		t.Fatal(err)
	}
	cfg, err := shared.config(io.Discard)
	if err != nil || cfg.Reads != "local" {
		t.Errorf("Reads = %q, %v; want local", cfg.Reads, err)
	}
	if diff := cmp.Diff(map[string]string{"hz": "30", "protected-mode": "no"}, cfg.Settings); diff != "" {
		t.Errorf("only the settings given should reach the node:\n%s", diff)
	}
}

func TestAliases(t *testing.T) {
	t.Setenv("MAYFLY_OLD", "environment")
	for want, args := range map[string][]string{"environment": nil, "alias": {"--old=alias"}, "own": {"--new=own"}} {
		f := newFlags()
		got := f.group("Flags").String("new", "", "")
		f.aliases["old"] = "new"
		if _, err := f.parse(args); err != nil || *got != want {
			t.Errorf("%q: got %q, %v; want %q", args, *got, err, want)
		}
	}
}

func TestBadVariableIsNamed(t *testing.T) {
	t.Setenv("MAYFLY_BOOTSTRAP_EXPECT", "three")
	if status, _, stderr := mayfly("serve"); status != 2 || !strings.Contains(stderr, "MAYFLY_BOOTSTRAP_EXPECT") {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestHealth(t *testing.T) {
	var ready atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" || !ready.Load() {
			http.Error(w, "no quorum", http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	t.Setenv("MAYFLY_HTTP_LISTEN", strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "0.0.0.0", 1))

	if status, _, stderr := mayfly("health"); status != 1 || !strings.Contains(stderr, "no quorum") {
		t.Errorf("not ready: status %d, stderr %q", status, stderr)
	}
	ready.Store(true)
	if status, _, stderr := mayfly("health"); status != 0 {
		t.Errorf("ready: status %d, stderr %q", status, stderr)
	}
}
