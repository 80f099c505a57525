package tracking

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// cache is a client that notes what it is told to drop.
type cache struct {
	Tracker
	dropped []string
}

func join(t *Table, prefixes ...string) *cache {
	c := new(cache)
	c.Invalidate = func(keys []string) { c.dropped = append(c.dropped, keys...) }
	t.Add(&c.Tracker, prefixes)
	return c
}

func (c *cache) read(t *Table, prefix string, n, limit int) {
	for i := range n {
		t.Read(&c.Tracker, fmt.Append(nil, prefix, i), limit)
	}
}

func TestAFullTableCostsTheClientThatHoldsMost(t *testing.T) {
	const limit = 100
	var table Table
	early, greedy, late := join(&table), join(&table), join(&table)
	early.read(&table, "early", 20, limit)
	greedy.read(&table, "greedy", 1000, limit)
	late.read(&table, "late", 30, limit)
	greedy.read(&table, "more", 1000, limit)
	keys, _ := table.Size()
	if keys != limit || len(early.dropped) != 0 || len(late.dropped) != 0 || len(greedy.dropped) != 1950 {
		t.Errorf("%d keys are left, after %d, %d and %d were dropped",
			keys, len(early.dropped), len(late.dropped), len(greedy.dropped))
	}
}

func TestLongNamesCountAsSeveralKeys(t *testing.T) {
	const limit = 100
	var table Table
	modest, greedy := join(&table), join(&table)
	modest.read(&table, "k", 10, limit)
	greedy.read(&table, strings.Repeat("x", 9*keyBytes), 50, limit)
	if keys, _ := table.Size(); keys != 10+9 {
		t.Errorf("the table has %d keys", keys)
	}
	huge := strings.Repeat("x", limit*keyBytes)
	table.Read(&greedy.Tracker, []byte(huge), limit)
	if !slices.Contains(greedy.dropped, huge) || len(modest.dropped) != 0 {
		t.Errorf("a key that cannot fit was kept, or cost another client %d keys", len(modest.dropped))
	}
	table.Changed([]byte("k0"), nil)
	table.Remove(&modest.Tracker)
	table.Remove(&greedy.Tracker)
	if table.weight != 0 {
		t.Errorf("the empty table weighs %d", table.weight)
	}
}

func TestPrefixes(t *testing.T) {
	var table Table
	all, some, gone := join(&table, ""), join(&table, "ab", "xyz"), join(&table, "ab")
	table.Remove(&gone.Tracker)
	for _, key := range []string{"a", "ab", "abc", "xy", "xyz1"} {
		table.Changed([]byte(key), nil)
		table.Broadcast()
	}
	if got := fmt.Sprint(all.dropped, some.dropped, gone.dropped); got != "[a ab abc xy xyz1] [ab abc xyz1] []" {
		t.Errorf("dropped %s", got)
	}
}
