//go:build integration

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// standInPrometheus makes an image that takes the place of prom/prometheus where none can be pulled:
// this machine's Prometheus in a Debian tree, with that image's user and data folder.
func standInPrometheus(t *testing.T, name string) string {
	requireTools(t, "/usr/bin/prometheus")
	extras := t.TempDir()
	runIn(t, extras, "mkdir -m 777 prometheus")
	return importDebian(t, name, "nobody", "-C", extras, "prometheus", "-C", "/", "usr/bin/prometheus")
}

// checkPrometheus waits until the project's Prometheus has scraped every node and evaluated every alert.
func checkPrometheus(p *project) {
	alerts := strings.Count(read(p.t, "prometheus/alerts.yml"), "- alert: ")
	for route, want := range map[string]int{"targets": len(services), "rules": alerts} {
		p.eventually(func() error {
			response, err := http.Get("http://" + p.prometheus + "/api/v1/" + route)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			type item struct{ Name, ScrapeURL, Health, LastError string }
			var reply struct {
				Data struct {
					ActiveTargets []item
					Groups        []struct{ Rules []item }
				}
			}
			err = json.NewDecoder(response.Body).Decode(&reply)
			items := reply.Data.ActiveTargets
			for _, group := range reply.Data.Groups {
				items = append(items, group.Rules...)
			}
			unwell := func(i item) bool { return i.Health != "up" && i.Health != "ok" }
			if err != nil || len(items) != want || slices.ContainsFunc(items, unwell) {
				return fmt.Errorf("want %d healthy %s, got %v (%v)", want, route, items, err)
			}
			return nil
		})
	}
}

// checkComposeGuide works in a copy of the repository, since the guide writes secrets into it.
func checkComposeGuide(t *testing.T, images []string) {
	requireTools(t, "redis-cli", "openssl")
	clone := t.TempDir()
	runIn(t, "..", "tar -c --exclude=./.git --exclude=./deploy/secure/secrets . | tar -xp -C "+clone)
	folder := filepath.Join(clone, "deploy", "secure")
	p := newProject(t, filepath.Join(folder, "docker-compose.yml"), images)

	var edits []string
	for i, service := range services {
		port := strings.TrimPrefix(p.addrs[service], "127.0.0.1:")
		edits = append(edits, fmt.Sprint("-p ", 6379+i), "-p "+port, fmt.Sprint("127.0.0.1:", 6379+i), p.addrs[service])
	}
	edits = append(edits, "docker compose", strings.Join(findCompose(t), " "))
	g := readGuide(t, "compose.md", strings.NewReplacer(edits...), func(_, script string) (string, error) {
		bash := exec.Command("bash", "-euc", asOnTerminal+script)
		bash.Dir, bash.Env = folder, slices.Concat(os.Environ(), p.env, []string{"COMPOSE_PROJECT_NAME=" + p.name})
		out, err := bash.CombinedOutput()
		return string(out), err
	})

	g.followUpTo("Stop and start")
	p.waitHealthy()
	checkContainers(p)
	checkPrometheus(p)
	if environment := p.inspect(services[0], "{{.Config.Env}}"); strings.Contains(environment, "development") {
		t.Errorf("the node has the public secret: %s", environment)
	}
	g.followToEnd()
}
