//go:build integration

package charttest

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// shards runs "mayfly shards" in a pod, and matches the table that it ends with.
func (k *kube) shards(want string, args ...string) {
	k.t.Helper()
	table, err := k.pod("mayfly-0").exec(append([]string{"mayfly", "shards"}, args...)...)
	must(k.t, err)
	if !regexp.MustCompile(want).MatchString(table) {
		k.t.Fatalf("mayfly shards %v printed:\n%s\nwant a match of %s", args, table, want)
	}
}

// clusterClient speaks the Redis Cluster protocol, and reaches only the names that the namespace's DNS has.
func (k *kube) clusterClient() *redis.ClusterClient {
	hosts := map[string]*pod{}
	for name, set := range k.wanted() {
		for _, host := range k.dnsNames(set, name) {
			hosts[host] = k.pod(name)
		}
	}
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{"mayfly:6380"}, Password: k.generatedLogin().password,
		Dialer: func(_ context.Context, _, addr string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(addr)
			number, err := strconv.ParseInt(port, 10, 32)
			if err != nil || hosts[host] == nil {
				return nil, errors.New("no pod is at " + addr)
			}
			return hosts[host].dial(int32(number))
		},
	})
}

func TestTwoShards(t *testing.T) {
	k := newKube(t)
	k.helm("shards: 2")
	load := k.startLoad(k.generatedLogin())
	k.shards(`main +up +8192 +[1-9].*\nshard2 +up +8192 +[1-9]`, "rebalance")
	load.check("a rebalance")

	direct := k.clusterClient()
	for _, key := range load.acknowledged()[:50] {
		eventually(t, func() error { return direct.Get(t.Context(), key).Err() })
	}
	must(t, direct.Close())

	k.helm("{shards: 2, image: {tag: next}}")
	load.check("a rolling upgrade of both shards at once")

	lost := k.members(k.pod("mayfly-shard2-0")).leader
	k.kill(k.pod(lost))
	k.deleteClaim("data-" + lost)
	k.reconcile()
	load.check("the loss of the volume of the second shard's leader")

	k.kill(k.running()...)
	k.reconcile()
	load.check("a crash of all pods, which came back with new IPs")

	k.shards(`main +up +16384 `, "drain", "shard2")
	k.shards(`RANGES\nmain .*$`, "forget", "shard2")
	k.helm("{shards: 1, drainedShards: [shard2], image: {tag: next}}")
	load.check("the second shard has gone")
}
