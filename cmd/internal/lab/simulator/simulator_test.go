package simulator

import (
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Int("seeds", 8, "how many seeds to run, counting up")
	repeats   = flag.Int("repeat", 1, "how often to run each seed")
	workers   = flag.Int("workers", runtime.GOMAXPROCS(0), "how many seeds run at once")
	patience  = flag.Duration("patience", 3*time.Minute, "the real time after which a seed counts as stuck")
	keep      = flag.String("keep", os.TempDir(), "the folder in which the whole timeline of a failed seed is kept")
)

// longRun is the number of seeds from which every rare path must be reached.
const longRun = 1000

// results runs seeds side by side, and yields each result as it comes.
func (s suite) results(first uint64, count, repeat int, env ...string) iter.Seq[result] {
	return func(yield func(result) bool) {
		var begun atomic.Int64
		var running sync.WaitGroup
		finished, runs := make(chan result), int64(count*repeat)
		for range max(*workers, 1) {
			running.Go(func() {
				for n := begun.Add(1); n <= runs; n = begun.Add(1) {
					finished <- s.runSeed(first+uint64(n-1)/uint64(repeat), env...)
				}
			})
		}
		go func() {
			running.Wait()
			close(finished)
		}()
		wanted := true
		for r := range finished {
			wanted = wanted && yield(r)
			if !wanted {
				begun.Store(runs)
			}
		}
	}
}

// TestSeeds is the simulator's command. See docs/design/simulator.md.
func TestSeeds(t *testing.T) { oneShard.check(t, *firstSeed, *seedCount) }

// TestShards is TestSeeds for clusters whose slots move between shards.
func TestShards(t *testing.T) { severalShards.check(t, *firstSeed, *seedCount) }

func (s suite) check(t *testing.T, first uint64, count int) {
	var runs, failed int
	var cpu, virtual time.Duration
	var slowest result
	total, seedsWith := map[string]int{}, map[string]int{}
	for r := range s.results(first, count, *repeats) {
		runs++
		cpu, virtual = cpu+r.cpu, virtual+r.Virtual
		if r.Slowest > slowest.Slowest {
			slowest = r
		}
		for name, n := range r.Counts {
			total[name] += n
			seedsWith[name] += min(n, 1)
		}
		if r.Failure != "" {
			failed++
			s.report(t, r)
		}
	}
	summary := fmt.Sprintf("%d of %d runs passed: %v of virtual time in %v of CPU\n",
		runs-failed, runs, virtual.Round(time.Second), cpu.Round(time.Second))
	if slowest.Slowest > 0 {
		summary += fmt.Sprintf("the slowest majority served after %v, in seed %d\n",
			slowest.Slowest.Round(time.Millisecond), slowest.seed)
	}
	summary += fmt.Sprintf("%9s %6s\n", "times", "seeds")
	for _, name := range slices.Sorted(maps.Keys(total)) {
		summary += fmt.Sprintf("%9d %6d  %s\n", total[name], seedsWith[name], name)
	}
	t.Log(summary)
	for _, path := range s.mustReach() {
		if count >= longRun && total[path] == 0 {
			t.Errorf("no seed reached this: %s", path)
		}
	}
}

// report prints a failed seed's timeline, and keeps it with its details in a file.
func (s suite) report(t *testing.T, r result) {
	var brief strings.Builder
	for line := range strings.Lines(r.timeline) {
		if !strings.HasPrefix(line, detailMark) {
			brief.WriteString(line)
		}
	}
	path := filepath.Join(*keep, fmt.Sprintf("mayfly-%s-%d", s.name, r.seed))
	t.Errorf("seed %d FAILED: %s\n%s\nWith every request and Raft's own log: %s.log", r.seed, r.Failure, &brief, path)
	for suffix, content := range map[string]string{".log": r.timeline + "\n" + r.Failure + "\n", ".html": r.Picture} {
		if content == "" {
			continue
		}
		if err := os.WriteFile(path+suffix, []byte(content), 0o600); err != nil {
			t.Error(err)
		}
	}
}
