//go:build integration

package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const addressTemplate = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"

// The projects share their images, so that Mayfly is compiled once.
func TestCompose(t *testing.T) {
	requireDocker(t)
	images := []string{
		"PROMETHEUS_IMAGE=" + standInPrometheus(t, uniqueName()), "BUILDER_IMAGE=" + standInBuilder(t, uniqueName()),
		"BUILD_VERSION=" + testVersion,
	}
	t.Run("development", func(t *testing.T) { checkDevelopmentProject(t, images) })
	t.Run("shards", func(t *testing.T) { checkShardedProject(t, images) })
	t.Run("guide", func(t *testing.T) { checkComposeGuide(t, images) })
}

func checkDevelopmentProject(t *testing.T, images []string) {
	p := newProject(t, "docker-compose.yml", images)
	var written []string
	// exercise writes through each given node, then reads all that was ever
	// written from each of them.
	exercise := func(stage string, through []string) {
		t.Helper()
		t.Log(stage)
		for _, service := range through {
			key := stage + " through " + service
			p.eventually(func() error {
				return p.withClient(service, func(c *redis.Client) error {
					return c.Set(t.Context(), key, key, 0).Err()
				})
			})
			written = append(written, key)
		}
		for _, service := range through {
			if err := p.withClient(service, func(c *redis.Client) error { return holds(t, c, written) }); err != nil {
				t.Fatalf("%s, on %s: %v", stage, service, err)
			}
		}
	}

	p.compose("up", "--build", "--detach")
	p.waitHealthy()
	exercise("first start", services)
	checkContainers(p)
	p.compose("up", "--detach", "prometheus")
	checkPrometheus(p)
	p.compose("rm", "--stop", "--force", "-v", "prometheus")

	leader := findLeader(p)
	bySentinel := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "mayfly", SentinelAddrs: p.sentinels})
	defer func() { _ = bySentinel.Close() }()
	p.eventually(func() error { return holds(t, bySentinel, written) })
	run(t, nil, "docker", "kill", p.container(leader))
	p.eventually(func() error { return holds(t, bySentinel, written) })
	exercise("leader killed", slices.DeleteFunc(slices.Clone(services), func(s string) bool { return s == leader }))
	p.compose("start", leader)
	p.waitHealthy()
	exercise("leader back", services)

	p.compose("restart")
	p.waitHealthy()
	exercise("restarted", services)

	downAndUpWithAddressesSwapped(p)
	p.waitHealthy()
	exercise("new addresses", services)

	p.compose("stop")
	defer checkSentinelInNetwork(p)
	for _, service := range services {
		if got := p.inspect(service, "{{.State.ExitCode}} {{.RestartCount}}"); got != "0 0" {
			t.Errorf("%s has exit status and restart count %s, want a clean stop and no crash", service, got)
		}
	}
}

// With the second file, Sentinel names the leader as other containers reach it.
func checkSentinelInNetwork(p *project) {
	p.compose("down")
	p.compose("--file", "docker-compose.in-network.yml", "up", "--detach")
	p.waitHealthy()
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: p.sentinels[0]})
	defer func() { _ = sentinel.Close() }()
	var master []string
	p.eventually(func() (err error) {
		master, err = sentinel.GetMasterAddrByName(p.t.Context(), "mayfly").Result()
		return err
	})
	if !slices.Contains(services, master[0]) {
		p.t.Fatalf("Sentinel names %v", master)
	}
	run(p.t, nil, "docker", "exec", p.container(services[1]), "mayfly", "status", "--addr", master[0]+":"+master[1])
}

// holds checks that each key has its own name as its value.
func holds(t *testing.T, c *redis.Client, keys []string) error {
	for _, key := range keys {
		if value, err := c.Get(t.Context(), key).Result(); value != key {
			return fmt.Errorf("GET %q = %q, %v", key, value, err)
		}
	}
	return nil
}

func checkContainers(p *project) {
	version := run(p.t, nil, "docker", "exec", p.container(services[0]), "mayfly", "version")
	if !strings.HasPrefix(version, "mayfly "+testVersion+" ") {
		p.t.Errorf("the image says %q", version)
	}
	for _, service := range services {
		if user := p.inspect(service, "{{.Config.User}}"); user != "65532:65532" {
			p.t.Errorf("%s runs as %q", service, user)
		}
		hosts := p.inspect(service, "{{range .HostConfig.PortBindings}}{{range .}}[{{.HostIp}}]{{end}}{{end}}")
		if hosts == "" || strings.ReplaceAll(hosts, "[127.0.0.1]", "") != "" {
			p.t.Errorf("%s publishes ports on %q, want loopback only", service, hosts)
		}
	}
}

func findLeader(p *project) (leader string) {
	p.eventually(func() error {
		for _, leader = range services {
			var info string
			err := p.withClient(leader, func(c *redis.Client) (err error) {
				info, err = c.Info(p.t.Context(), "raft").Result()
				return err
			})
			if err != nil || strings.Contains(info, "raft_state:leader") {
				return err
			}
		}
		return errors.New("no leader")
	})
	return leader
}

// Docker may or may not give new containers new addresses, so the test forces
// the hardest case: each node comes back at the address another one had.
func downAndUpWithAddressesSwapped(p *project) {
	subnet := run(p.t, nil, "docker", "network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}",
		p.name+"_default")
	override := fmt.Sprintf("networks: {default: {ipam: {config: [{subnet: %q}]}}}\nservices:\n", subnet)
	want := map[string]string{}
	for i, service := range services {
		want[service] = p.inspect(services[(i+1)%len(services)], addressTemplate)
		override += fmt.Sprintf("  %s: {networks: {default: {ipv4_address: %q}}}\n", service, want[service])
	}
	file := filepath.Join(p.t.TempDir(), "addresses.yml")
	if err := os.WriteFile(file, []byte(override), 0o600); err != nil {
		p.t.Fatal(err)
	}

	p.compose("down")
	p.compose("--file", file, "up", "--detach")
	for _, service := range services {
		if got := p.inspect(service, addressTemplate); got != want[service] {
			p.t.Fatalf("%s is at %s, want %s", service, got, want[service])
		}
	}
}
