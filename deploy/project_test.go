//go:build integration

package deploy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

var services = []string{"mayfly1", "mayfly2", "mayfly3"}

// A project is the users' Compose file under a name and on ports of its own.
type project struct {
	t          *testing.T
	name       string
	command    []string // Compose, with the flags that select this project
	env        []string
	addrs      map[string]string // each service's published client address
	sentinels  []string
	prometheus string
}

// newProject takes the variables that choose the images.
func newProject(t *testing.T, file string, images []string) *project {
	p := &project{t: t, name: uniqueName(), addrs: map[string]string{}}
	p.command = append(findCompose(t), "--project-name", p.name, "--file", file)
	ports := freePorts(t, 3*len(services)+1)
	last := ports[len(ports)-1]
	p.prometheus = fmt.Sprintf("127.0.0.1:%d", last)
	p.env = append([]string{"MAYFLY_REQUIREPASS=", "MAYFLY_CLUSTER_SECRET=", fmt.Sprint("PROMETHEUS_PORT=", last)},
		images...)
	for i, service := range services {
		p.addrs[service] = fmt.Sprintf("127.0.0.1:%d", ports[3*i])
		p.env = append(p.env,
			fmt.Sprintf("%s_PORT=%d", strings.ToUpper(service), ports[3*i]),
			fmt.Sprintf("%s_HTTP_PORT=%d", strings.ToUpper(service), ports[3*i+1]),
			fmt.Sprintf("%s_SENTINEL_PORT=%d", strings.ToUpper(service), ports[3*i+2]))
		p.sentinels = append(p.sentinels, fmt.Sprintf("127.0.0.1:%d", ports[3*i+2]))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.compose("logs", "--no-color", "--tail", "40"))
		}
		p.compose("--profile", "monitoring", "down", "--volumes", "--rmi", "local")
	})
	return p
}

func uniqueName() string { return "mayflytest" + strings.ToLower(rand.Text()[:8]) }

func requireDocker(t *testing.T) {
	if err := exec.Command("docker", "info").Run(); err != nil {
		unavailable(t, "Docker is needed: "+err.Error())
	}
}

func findCompose(t *testing.T) []string {
	if exec.Command("docker", "compose", "version").Run() == nil {
		return []string{"docker", "compose"}
	}
	requireTools(t, "docker-compose")
	return []string{"docker-compose"}
}

// freePorts looks between the ports that the process tests use and those that
// the kernel hands out, so that they stay free while the containers are down.
func freePorts(t *testing.T, n int) []int {
	var ports []int
	for port := 28000 + os.Getpid()%400*10; port < 32768 && len(ports) < n; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			_ = listener.Close()
			ports = append(ports, port)
		}
	}
	if len(ports) < n {
		t.Fatal("no free ports")
	}
	return ports
}

// run returns a command's standard output, and ends the test if it fails.
func run(t *testing.T, env []string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	return run(p.t, p.env, slices.Concat(p.command, args)...)
}

func (p *project) container(service string) string {
	return run(p.t, nil, "docker", "ps", "--all", "--quiet",
		"--filter", "label=com.docker.compose.project="+p.name,
		"--filter", "label=com.docker.compose.service="+service)
}

func (p *project) inspect(service, template string) string {
	return run(p.t, nil, "docker", "inspect", "--format", template, p.container(service))
}

// withClient calls use with a new client that never retries.
func (p *project) withClient(service string, use func(*redis.Client) error) error {
	client := redis.NewClient(&redis.Options{Addr: p.addrs[service], MaxRetries: -1, ReadTimeout: 10 * time.Second})
	return errors.Join(use(client), client.Close())
}

func (p *project) eventually(check func() error) {
	p.t.Helper()
	eventually(p.t, check)
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (p *project) waitHealthy() {
	p.t.Helper()
	for _, service := range services {
		p.eventually(func() error {
			if status := p.inspect(service, "{{.State.Health.Status}}"); status != "healthy" {
				return fmt.Errorf("%s is %s", service, status)
			}
			return nil
		})
	}
}
