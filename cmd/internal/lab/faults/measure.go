package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A tally counts, by name, what trials did.
type tally map[string]int

func (t tally) addHistory(ops []op) {
	for _, o := range ops {
		t["requests "+string(o.Outcome)]++
		if o.Workload == "retries" && o.Kind != opFinal {
			t["writes inside ONCE"]++
		}
		if o.Resent {
			t["writes inside ONCE, resent in doubt"]++
		}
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
type sample struct{ memory, disk int64 }

func measure(n *node) (sample, error) {
	memory, err := n.AnonymousMemory()
	if err != nil {
		return sample{}, err
	}
	s := sample{memory: memory}
	files, err := n.Files()
	for _, bytes := range files {
		s.disk += bytes
	}
	return s, err
}

const (
	leastSamples = 8
	// Use is flat if it grows by no more than a quarter, and flatSlack, after warming up.
	flatSlack = 2 << 20
)

// A span holds the lowest and the highest readings of some samples.
type span struct{ low, high sample }

func (s span) String() string {
	return fmt.Sprintf("memory %s to %s, disk %s to %s",
		size(s.low.memory), size(s.high.memory), size(s.low.disk), size(s.high.disk))
}

func size(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func quarters(samples []sample) (spans [4]span) {
	for q := range spans {
		part := samples[q*len(samples)/4 : (q+1)*len(samples)/4]
		low, high := part[0], part[0]
		for _, s := range part {
			low = sample{min(low.memory, s.memory), min(low.disk, s.disk)}
			high = sample{max(high.memory, s.memory), max(high.disk, s.disk)}
		}
		spans[q] = span{low, high}
	}
	return spans
}

// checkFlat compares the last quarter with the second; the first is for warming
// up. It goes by the lowest readings, which a leak raises and garbage does not.
func checkFlat(samples []sample) error {
	if len(samples) < leastSamples {
		return fmt.Errorf("%w: the soak had %d rounds, and a trend needs %d",
			errInconclusive, len(samples), leastSamples)
	}
	q := quarters(samples)
	grew := func(before, after int64) bool { return after > before+before/4+flatSlack }
	if grew(q[1].low.memory, q[3].low.memory) || grew(q[1].low.disk, q[3].low.disk) {
		return violation("use is not flat: first %v; then %v", q[1], q[3])
	}
	return nil
}
