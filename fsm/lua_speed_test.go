//go:build integration

package fsm_test

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
)

var processorSeconds = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)

// BenchmarkAgainstRedis reports what a script is charged for each nanosecond that it takes Redis.
// Below 1.5, the default budget admits what Redis runs within a second. Commands are not counted.
func BenchmarkAgainstRedis(b *testing.B) {
	redis := fsmtest.NewSession(b, 2, launchRedis(b))
	redisTime := func() (seconds float64) {
		for _, match := range processorSeconds.FindAllStringSubmatch(redis.Do("INFO", "cpu").Text, -1) {
			n, _ := strconv.ParseFloat(match[1], 64) // it has matched
			seconds += n
		}
		return seconds
	}
	for _, name := range slices.Sorted(maps.Keys(luatest.Workloads)) {
		b.Run(name, func(b *testing.B) {
			m, source := luatest.NewMachine(b), luatest.Workloads[name]+" return tostring(os.clock())"
			var charged, taken float64
			for b.Loop() {
				reply := m.Do("EVAL", source, "0")
				seconds, err := strconv.ParseFloat(reply.Text, 64)
				if err != nil {
					b.Fatal(reply)
				}
				b.StopTimer()
				start := redisTime()
				redis.Do("EVAL", source, "0")
				charged, taken = charged+seconds, taken+redisTime()-start
				b.StartTimer()
			}
			b.ReportMetric(charged/taken, "units/redis-ns")
			b.ReportMetric(1e9*taken/float64(b.N), "redis-ns/op")
		})
	}
}
