//go:build unix

package script_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
)

// processorTime is what this process has used. Unlike the clock, it hardly depends on what else runs.
func processorTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestEveryLibraryFunctionHasACase(t *testing.T) {
	names := luatest.NewMachine(t).Do("EVAL", `local names = {}
		for name, v in pairs(_G) do
			if type(v) == 'function' then
				names[#names + 1] = name
			elseif type(v) == 'table' and name ~= '_G' and name ~= 'server' then
				for field, f in pairs(v) do
					if type(f) == 'function' then names[#names + 1] = name .. '.' .. field end
				end
			end
		end
		return names`, "0").Items
	for _, name := range names {
		if luatest.LibraryCases[name.Text] == nil {
			t.Errorf("%s has no case in luatest.LibraryCases", name.Text)
		}
	}
	if len(names) != len(luatest.LibraryCases) {
		t.Errorf("there are %d functions and cases for %d", len(names), len(luatest.LibraryCases))
	}
}

// spend runs a script to the end of a budget, and returns the processor time that each unit took.
func spend(t testing.TB, budget int, source string) float64 {
	m := luatest.NewMachine(t)
	m.Set("script-work-limit", fmt.Sprint(budget))
	start := processorTime(t)
	const refusal = "(error) ERR the script needs more work than script-work-limit allows (%d); " + stopped
	want := fmt.Sprintf(refusal, budget)
	if got, _, _ := strings.Cut(m.Eval(source), " script: "); got != want {
		t.Fatalf("%s: got %.200s", source, got)
	}
	return float64(processorTime(t)-start) / float64(budget)
}

// Work that goes uncharged on these values would make a unit take hundreds of times as long as one
// of an empty loop. The yardstick makes the test hold on a slow machine, and under the race detector.
func TestChargesKeepPaceWithTheWorkDone(t *testing.T) {
	const budget, mostTimesSlower = 8_000_000, 40
	yardstick := spend(t, 10*budget, "local n = 0 while true do n = #tostring(n) end")
	for name, cases := range luatest.LibraryCases {
		for _, arguments := range cases {
			source, least := luatest.LibraryScript(name, arguments, "while true do", "end"), 0.0
			for try := 0; try < 3 && (try == 0 || least > mostTimesSlower*yardstick); try++ {
				least = spend(t, budget, source)
			}
			if least > mostTimesSlower*yardstick {
				t.Errorf("%s(%s): a unit takes %.1f ns, and one of a plain loop %.1f", name, arguments, least,
					yardstick)
			}
		}
	}
}

var recordCounts = flag.Bool("record", false, "rewrite testdata/counts.txt")

// The counts decide where a script is stopped, so they are part of the log's meaning.
func TestCountsArePinned(t *testing.T) {
	const counts = "return os.clock() * 1e9 + 0.5 .. ' ' .. collectgarbage('count') * 1024"
	var got strings.Builder
	record := func(name, source string) {
		work, bytes, _ := strings.Cut(luatest.NewMachine(t).Do("EVAL", source, "0").Text, " ")
		work, _, _ = strings.Cut(work, ".")
		fmt.Fprintf(&got, "%s\t%s\t%s\n", name, work, bytes)
	}
	for _, name := range slices.Sorted(maps.Keys(luatest.LibraryCases)) {
		for _, arguments := range luatest.LibraryCases[name] {
			record(name+"("+arguments+")", luatest.LibraryScript(name, arguments, "", counts))
		}
	}
	for seed := range uint64(100) {
		record(fmt.Sprint("program ", seed), "local function run() "+luatest.Program(seed)+" end run() "+counts)
	}
	const path = "testdata/counts.txt"
	if *recordCounts {
		newPair(t).check(os.WriteFile(path, []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile(path)
	newPair(t).check(err)
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("work and bytes differ from %s, which takes a new level once released:\n%s", path, diff)
	}
}

// BenchmarkRunaways reports the processor time of a unit of work. It should be near a nanosecond.
func BenchmarkRunaways(b *testing.B) {
	sources := maps.Clone(runaways)
	for name, cases := range luatest.LibraryCases {
		for _, arguments := range cases {
			sources[name+"("+arguments+")"] = luatest.LibraryScript(name, arguments, "while true do", "end")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		b.Run(name, func(b *testing.B) {
			runtime.GC()
			b.ReportMetric(spend(b, 50_000_000*b.N, sources[name]), "ns/unit")
		})
	}
}
