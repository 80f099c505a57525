package heap

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const mib = 1 << 20

func TestGCPercent(t *testing.T) {
	for name, c := range map[string]struct {
		usage usage
		want  int
	}{
		"empty":            {usage{}, 400},
		"small":            {usage{live: 8 * mib, scannable: mib}, 200},
		"a million keys":   {usage{live: 85 * mib, scannable: 2 * mib}, 18},
		"large":            {usage{live: 1000 * mib, scannable: 4 * mib}, 10},
		"full of pointers": {usage{live: 1000 * mib, scannable: 1000 * mib}, 50},
	} {
		if got := c.usage.gcPercent(); got != c.want {
			t.Errorf("%s: gcPercent = %d, want %d", name, got, c.want)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	fits := usage{live: 150 * mib, scannable: 20 * mib, overhead: 10 * mib}
	if got := fits.memoryLimit(0); got != math.MaxInt64 {
		t.Errorf("the limit is %d with no maxmemory", got)
	}
	if got := fits.memoryLimit(128 * mib); got != 180*mib {
		t.Errorf("the limit is %d for a heap that fits the budget", got)
	}
	// As when clients hold more than the data.
	over := usage{live: 500 * mib, scannable: 400 * mib, overhead: 30 * mib}
	if got := over.memoryLimit(128 * mib); got < 630*mib || got > 660*mib {
		t.Errorf("the limit is %d MiB for a heap that cannot fit, which needs room to be collected", got/mib)
	}
}

func TestWorthReleasing(t *testing.T) {
	for name, c := range map[string]struct {
		usage usage
		rate  int64
		want  bool
	}{
		"idle and tight":    {usage{live: 85 * mib, objects: 86 * mib, free: mib}, 0, false},
		"load has ended":    {usage{live: 85 * mib, objects: 95 * mib, free: 6 * mib}, 0, true},
		"under load":        {usage{live: 85 * mib, objects: 95 * mib, free: 6 * mib}, 50 * mib, false},
		"shrunk under load": {usage{live: 85 * mib, objects: 95 * mib, free: 700 * mib}, 50 * mib, false},
	} {
		if got := c.usage.worthReleasing(c.rate); got != c.want {
			t.Errorf("%s: worthReleasing = %v, want %v", name, got, c.want)
		}
	}
}

func TestGovernFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	go Govern(t.Context(), Unlimited)

	slab := make([]byte, 200*mib)
	err := harness.Poll(func() error {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		if percent := sample[0].Value.Uint64(); percent > 12 {
			return fmt.Errorf("a large heap has %d%% headroom", percent)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(slab)

	runtime.GC()
	err = harness.Poll(func() error {
		if u := read(); u.objects+u.free > 2*minHeadroom {
			return fmt.Errorf("the heap still holds %+v", u)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnvironmentWins(t *testing.T) {
	for name, value := range map[string]string{"GOGC": "100", "GOMEMLIMIT": "1GiB"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			Govern(ctx, Unlimited)
			if ctx.Err() != nil {
				t.Error("Govern took charge")
			}
		})
	}
}
