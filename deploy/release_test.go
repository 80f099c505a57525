//go:build integration

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const testVersion = "9.8.7"

// buildRelease lets one target stand for the four, each of which compiles the whole program.
func buildRelease(t *testing.T, version, dist string) (files []string) {
	if runtime.GOOS != "linux" {
		unavailable(t, "the packages are for Linux")
	}
	return strings.Split(run(t, []string{"TARGETS=linux/" + runtime.GOARCH}, "./release.sh", version, dist), "\n")
}

// runIn runs a script in a folder.
func runIn(t *testing.T, folder, script string) string {
	t.Helper()
	return run(t, nil, "bash", "-euo", "pipefail", "-c", `cd "$1"; `+script, "-", folder)
}

func requireVersion(t *testing.T, binary, want string) {
	t.Helper()
	if got := run(t, nil, binary, "version"); !strings.HasPrefix(got, "mayfly "+want+" ") {
		t.Errorf("%s says %q, want %s", binary, got, want)
	}
}

func TestRelease(t *testing.T) {
	dist, unpacked := t.TempDir(), t.TempDir()
	files := buildRelease(t, "v"+testVersion, dist)
	name := "mayfly-" + testVersion + "-linux-" + runtime.GOARCH
	run(t, nil, "tar", "-C", unpacked, "-xzf", filepath.Join(dist, name+".tar.gz"))
	archive := filepath.Join(unpacked, name)

	t.Run("checksums", func(t *testing.T) {
		checked := runIn(t, dist, "shasum -c mayfly-"+testVersion+".sha256")
		if strings.Count(checked, ": OK") != 4 || len(files) != 5 {
			t.Errorf("want an archive, two packages and the chart, of %q:\n%s", files, checked)
		}
	})
	t.Run("archive", func(t *testing.T) {
		requireVersion(t, filepath.Join(archive, "mayfly"), testVersion)
		runIn(t, archive, "ls mayfly.service mayfly.conf docs/README.md "+
			"deploy/prometheus/alerts.yml deploy/grafana/dashboards/mayfly.json")
	})
	t.Run("chart", func(t *testing.T) {
		run(t, nil, "tar", "-C", unpacked, "-xzf", filepath.Join(dist, "mayfly-"+testVersion+".tgz"))
		run(t, nil, "diff", "-r", "--exclude", "Chart.yaml", "helm/mayfly", filepath.Join(unpacked, "mayfly"))
		chart := read(t, filepath.Join(unpacked, "mayfly", "Chart.yaml"))
		if !strings.Contains(chart, "\nversion: "+testVersion+"\nappVersion: \""+testVersion+"\"\n") {
			t.Errorf("the chart is:\n%s", chart)
		}
	})
	t.Run("rpm", func(t *testing.T) {
		requireTools(t, "rpm", "cpio")
		root := t.TempDir()
		got := runIn(t, dist, "rpm -qp --queryformat '%{NAME} %{VERSION} ' *.rpm; rpm -qp --configfiles *.rpm")
		if got != "mayfly "+testVersion+" /etc/mayfly/mayfly.conf" {
			t.Errorf("the package's name, version and config files are %q", got)
		}
		runIn(t, root, "rpm2cpio "+dist+"/*.rpm >payload; cpio -id --no-absolute-filenames <payload")
		requireVersion(t, filepath.Join(root, "usr/bin/mayfly"), testVersion)
	})
	t.Run("man page", func(t *testing.T) {
		requireTools(t, "mandoc")
		// The page has no date, so that it depends on the source alone.
		faults := runIn(t, archive, "mandoc -T lint -W warning mayfly.1 | grep -v 'missing date' || true")
		if faults != "" {
			t.Error(faults)
		}
		page := runIn(t, archive, `mandoc -T ascii mayfly.1 | sed 's/.\x08//g'`)
		for _, want := range []string{"Mayfly " + testVersion, "--fsync always|never", "MAYFLY STATUS"} {
			if !strings.Contains(page, want) {
				t.Errorf("the man page lacks %q", want)
			}
		}
	})
	t.Run("completions", func(t *testing.T) { checkCompletions(t, filepath.Join(archive, "completions")) })
	t.Run("Debian guide", func(t *testing.T) { checkDebianGuide(t, dist) })
}

func checkCompletions(t *testing.T, folder string) {
	requireTools(t, "zsh", "fish")
	// Each script prints what the last word of the line becomes.
	shells := map[string]string{
		"bash": `source "$1/mayfly.bash"; COMP_WORDS=($2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			_mayfly; echo "${COMPREPLY[@]}"`,
		"zsh":  `timeout 60 zsh testdata/complete.zsh "$1" "$2" | awk '{print $NF}'`,
		"fish": `fish --no-config -c 'source $argv[1]/mayfly.fish; complete -C $argv[2]' "$1" "$2" | cut -f1`,
	}
	for line, want := range map[string]string{
		"mayfly statu":                "status",
		"mayfly help statu":           "status",
		"mayfly status --jso":         "--json",
		"mayfly serve --pprof --no-r": "--no-read-lease",
		"mayfly serve --fsync n":      "never",
		"mayfly completion z":         "zsh",
	} {
		for shell, script := range shells {
			if got := run(t, nil, "bash", "-c", script, "-", folder, line); got != want {
				t.Errorf("%s completes %q to %q, want %q", shell, line, got, want)
			}
		}
	}
}

func TestReleaseRefusesABadVersion(t *testing.T) {
	out, err := exec.Command("./release.sh", "1.2", t.TempDir()).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "not '1.2'") {
		t.Errorf("%v: %s", err, out)
	}
}

// Git is sent to a tagged clone of the last commit in place of the module's URL, and may open nothing
// but files. The dependencies come from this machine's module cache.
func TestGoInstallFromGitKnowsItsVersion(t *testing.T) {
	const version = "0.98.7"
	module, clone, bin := run(t, nil, "go", "list", "-m"), t.TempDir(), t.TempDir()
	run(t, nil, "git", "clone", "--quiet", "--no-checkout", "..", clone)
	run(t, nil, "git", "-C", clone, "tag", "v"+version)
	run(t, nil, "go", "mod", "download")
	run(t, []string{
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GOSUMDB=off", "GOBIN=" + bin, "GOMODCACHE=" + t.TempDir(),
		"GOPROXY=file://" + filepath.Join(run(t, nil, "go", "env", "GOMODCACHE"), "cache", "download"),
	}, "go", "install", "-modcacherw", module+"/cmd/mayfly@v"+version)
	requireVersion(t, filepath.Join(bin, "mayfly"), version)
}

func requireTools(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			unavailable(t, err.Error())
		}
	}
}

// unavailable skips a test that lacks a tool, or fails it under CI.
func unavailable(t *testing.T, cause string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(cause)
	}
	t.Skip(cause)
}
