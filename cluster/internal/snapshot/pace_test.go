package snapshot

import (
	"testing"
	"time"
)

func TestSaveRestsOnlyOnFewCores(t *testing.T) {
	for _, c := range []struct {
		work  time.Duration
		cores int
		want  time.Duration
	}{
		{time.Millisecond, 2, 3 * time.Millisecond},
		{time.Millisecond, 4, time.Millisecond},
		{time.Millisecond, 8, 0},
		{time.Millisecond, 64, 0},
		{time.Second, 2, maxRest},
	} {
		if got := max(restAfter(c.work, c.cores), 0); got != c.want {
			t.Errorf("after %v on %d cores: a rest of %v, want %v", c.work, c.cores, got, c.want)
		}
	}
}
