package stdlib

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLinearIndexAgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "aab\xff"[random.IntN(4)]
		}
		return string(b)
	}
	found := 0
	for range 20_000 {
		// Repeats with a few faults make needles that have a period, and that nearly match.
		unit := word(1 + random.IntN(40))
		repeats := func() string { return strings.Repeat(unit, random.IntN(130)/len(unit)) + word(random.IntN(2)) }
		text, needle := repeats()+repeats()+repeats()+repeats(), repeats()+repeats()
		want := strings.Index(text, needle)
		if got := linearIndex(text, needle); got != want {
			t.Fatalf("%q is at %d in %q, not at %d", needle, want, text, got)
		}
		if want > 0 && len(needle) > 64 {
			found++
		}
	}
	if found < 500 {
		t.Errorf("only %d long needles were found past the start", found)
	}
}
