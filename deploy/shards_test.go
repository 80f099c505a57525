//go:build integration

package deploy

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/redis/go-redis/v9"
)

var evenShards = regexp.MustCompile(`(?s)\nb +up +8192 .* 3 of 3 .*\nmain +up +8192 .* 3 of 3 `)

func checkShardedProject(t *testing.T, images []string) {
	p := newProject(t, "docker-compose.shards.yml", images)
	// The nodes have no Sentinel ports, so main's three are free for the other shard's clients.
	for i, addr := range p.sentinels {
		service := fmt.Sprint("mayfly", 4+i)
		p.addrs[service] = addr
		p.env = append(p.env, fmt.Sprintf("MAYFLY%d_PORT=%s", 4+i, addr[len("127.0.0.1:"):]),
			fmt.Sprintf("MAYFLY%d_HTTP_PORT=0", 4+i))
	}
	awaitShards := func() {
		p.waitHealthy()
		p.eventually(func() error {
			if state := p.inspect("rebalance", "{{.State.Status}} {{.State.ExitCode}}"); state != "exited 0" {
				return fmt.Errorf("the rebalance is %s", state)
			}
			table := run(t, nil, "docker", "exec", p.container("mayfly1"), "mayfly", "shards")
			if !evenShards.MatchString(table) {
				return fmt.Errorf("the shards are:\n%s", table)
			}
			return nil
		})
	}
	// Main has the slots of b and c, and the other shard those of a and d.
	keys := []string{"a", "b", "c", "d"}
	holdKeys := func(service string) {
		p.eventually(func() error {
			return p.withClient(service, func(c *redis.Client) error { return holds(t, c, keys) })
		})
	}

	p.compose("up", "--build", "--detach")
	awaitShards()
	p.eventually(func() error {
		return p.withClient("mayfly1", func(c *redis.Client) error {
			return c.MSet(t.Context(), "a", "a", "b", "b", "c", "c", "d", "d").Err()
		})
	})
	holdKeys("mayfly5")
	run(t, nil, "docker", "kill", p.container("mayfly1"), p.container("mayfly4"))
	holdKeys("mayfly2")

	p.compose("down")
	p.compose("up", "--detach")
	awaitShards()
	holdKeys("mayfly6")
}
