//go:build unix

package script_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
)

func BenchmarkWorkloads(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(luatest.Workloads)) {
		b.Run(name, func(b *testing.B) {
			m, start, charged := luatest.NewMachine(b), processorTime(b), 0.0
			for b.Loop() {
				reply := m.Do("EVAL", luatest.Workloads[name]+" return tostring(os.clock())", "0")
				seconds, err := strconv.ParseFloat(reply.Text, 64)
				if err != nil {
					b.Fatal(reply)
				}
				charged += seconds
			}
			taken := processorTime(b) - start
			b.ReportMetric(float64(taken)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(taken.Seconds()/charged, "ns/unit")
		})
	}
}

func BenchmarkRateLimiter(b *testing.B) {
	m := luatest.NewMachine(b)
	sha := m.Do("SCRIPT", "LOAD", `local count = redis.call('INCR', KEYS[1])
		if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
		if count > tonumber(ARGV[2]) then return {0, redis.call('PTTL', KEYS[1])} end
		return {1, 0}`).Text
	payload := fsm.AppendPayload(nil, luatest.Op("EVALSHA", sha, "1", "user:1", "60000", "100"))
	start := processorTime(b)
	for b.Loop() {
		m.ApplyPart(fsm.Part{Payload: payload})
	}
	b.ReportMetric(float64(processorTime(b)-start)/float64(b.N), "cpu-ns/op")
}
