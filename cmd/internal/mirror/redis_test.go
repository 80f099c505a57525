//go:build integration

package mirror_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestMirrorToRedisThroughFailures(t *testing.T) {
	lab := harness.ForTest(t, binary)
	if copies := followTheGuide(t, lab, lab.MustStartRedis(t, "redis-server", "target")); copies != 2 {
		t.Errorf("every key was copied %d times, want once at first and once after Redis restarted", copies)
	}
}

func TestEveryKindOfChangeReachesRedis(t *testing.T) {
	lab := harness.ForTest(t, binary)
	target := lab.MustStartRedis(t, "redis-server", "target")
	// A large value that is copied whole is put together by one RENAME, of a key with this name.
	events := target.Client().Subscribe(ctx, "__keyevent@0__:rename_to", "__keyevent@0__:restore", "end")
	do(t, target, "config set notify-keyspace-events Eg")
	calls := 0
	changeEverything(t, lab, target, func() {
		calls++
		do(t, target, "publish end end")
		for {
			event, err := events.ReceiveMessage(ctx)
			check(t, err)
			if event.Channel == "end" {
				return
			}
			if calls == 2 && strings.HasPrefix(event.Payload, "large-") {
				t.Errorf("%s was copied whole for a small change", event.Payload)
			}
		}
	})
}

func TestWhatRedisCannotTakeIsNamed(t *testing.T) {
	for _, program := range []string{"redis-server-7.0", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			lab := harness.ForTest(t, binary)
			target := lab.MustStartRedis(t, program, "target", "--databases", "2")
			source := lab.MustStartNode(t, "source").Server
			do(t, source, "xgroup create jobs g 0 mkstream\nxgroup createconsumer jobs g idle\nselect 1\nset k v")
			args := fmt.Sprintf("--to redis://%s --addr %s --replace", target.Addr, source.Addr)
			cutOver(t, startMirror(t, lab, args))
			do(t, source, "select 2\nset k v")
			mayfly(t, 1, "mirror "+args, "database 2 is in use, and the target has only 2")
			do(t, source, "flushall\nhsetex timed ex 900 fields 1 f v")
			mayfly(t, 1, "mirror "+args, `(in ["restore" "timed"])`)
		})
	}
}

func TestMirrorReachesEveryDatabase(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source := lab.MustStartNode(t, "source", "--databases", "40").Server
	target := lab.MustStartRedis(t, "redis-server", "target", "--databases", "64")
	do(t, source, "select 39\nset before v")
	do(t, target, "select 63\nset stale v")
	mirror := startMirror(t, lab, fmt.Sprintf("--to redis://%s --addr %s --replace", target.Addr, source.Addr))
	do(t, source, "select 20\nset during v")
	cutOver(t, mirror)
	info, err := target.Info()
	if err != nil || info["db39"] == "" || info["db20"] == "" || info["db63"] != "" {
		t.Errorf("the target has db20 %q, db39 %q and db63 %q: %v", info["db20"], info["db39"], info["db63"], err)
	}
}

func TestMirrorWaitsForRedisToHaveRoom(t *testing.T) {
	lab := harness.ForTest(t, binary)
	target, source := lab.MustStartRedis(t, "redis-server", "target"), lab.MustStartNode(t, "source").Server
	mirror := startMirror(t, lab, fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr))
	do(t, target, "config set maxmemory 1")
	do(t, source, "set k v")
	awaitOutput(t, mirror, "OOM command not allowed", 1)
	do(t, target, "config set maxmemory 0")
	cutOver(t, mirror)
}

func TestSecondMirrorTakesRedisOver(t *testing.T) {
	lab := harness.ForTest(t, binary)
	requireTakeOver(t, lab, lab.MustStartNode(t, "source").Server, lab.MustStartRedis(t, "redis-server", "target"))
}

// Debian's Redis has no modules.
func TestMirrorNamesWhatRedisCannotTake(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source"), lab.MustStartRedis(t, "redis-server", "target")
	mirror := "mirror --replace --addr " + source.Addr + " --to redis://" + target.Addr
	do(t, source.Server, "bf.reserve filter 0.01 1000000")
	mayfly(t, 1, mirror, `"filter"`, "--skip-modules")
	do(t, source.Server, "del filter\njson.set doc $ {}")
	mayfly(t, 1, mirror, `"doc"`, "--skip-modules")
	mirrorWithoutModules(t, lab, source.Server, target)
}
