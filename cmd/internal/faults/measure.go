package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A tally counts, by name, what trials did.
type tally map[string]int

func (t tally) addHistory(ops []op) {
	for _, o := range ops {
		t["requests "+string(o.Outcome)]++
		if o.Workload == "leases" && o.Kind == opFinal {
			t["expiries in feeds"] += len(o.Reply) / feedWidth
		}
	}
}

// addLog counts the Raft library's own messages.
func (t tally) addLog(log string) {
	t["elections won"] += strings.Count(log, "election won")
	t["snapshots taken"] += strings.Count(log, "snapshot complete up to")
	t["snapshots installed"] += strings.Count(log, "Installed remote snapshot")
}

func (t tally) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%10s  %s\n", humanize.Comma(int64(t[name])), name)
	}
	return text.String()
}

// A sample is what one node uses at the end of a round.
type sample struct {
	at           time.Duration
	memory, disk int64
}

func (s sample) String() string {
	return fmt.Sprintf("at %v, memory %.1f MiB, disk %.1f MiB", s.at.Round(time.Second), float64(s.memory)/(1<<20), float64(s.disk)/(1<<20))
}

func measure(n *node, at time.Duration) (sample, error) {
	memory, err := n.AnonymousMemory()
	if err != nil {
		return sample{}, err
	}
	s := sample{at: at, memory: memory}
	files, err := n.Files()
	for _, size := range files {
		s.disk += size
	}
	return s, err
}

const (
	leastSamples = 8
	// Use is flat if it grows by no more than a quarter, and flatSlack, after warming up.
	flatSlack = 2 << 20
)

// quarters returns the medians of each quarter of the samples.
func quarters(samples []sample) (medians [4]sample) {
	for q := range medians {
		part := samples[q*len(samples)/4 : (q+1)*len(samples)/4]
		median := func(of func(sample) int64) int64 {
			var values []int64
			for _, s := range part {
				values = append(values, of(s))
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		medians[q] = sample{part[len(part)-1].at, median(func(s sample) int64 { return s.memory }), median(func(s sample) int64 { return s.disk })}
	}
	return medians
}

// checkFlat compares the last quarter with the second. The first is for warming up.
func checkFlat(samples []sample) error {
	if len(samples) < leastSamples {
		return fmt.Errorf("%w: the soak had %d rounds, and a trend needs %d", errInconclusive, len(samples), leastSamples)
	}
	q := quarters(samples)
	grew := func(before, after int64) bool { return after > before+before/4+flatSlack }
	if grew(q[1].memory, q[3].memory) || grew(q[1].disk, q[3].disk) {
		return violation("use is not flat: %v; %v", q[1], q[3])
	}
	return nil
}
