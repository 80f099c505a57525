package fsm_test

import (
	"math/rand/v2"
	"testing"
)

// Redis 8.0 lacks these operators, so each bit is compared with their definitions. The lengths fall
// on both sides of a word, and of the window in which BITOP works.
func TestNewerBitOperators(t *testing.T) {
	definitions := map[string]func(first, others byte) bool{
		"DIFF":  func(first, others byte) bool { return first == 1 && others == 0 },
		"DIFF1": func(first, others byte) bool { return first == 0 && others > 0 },
		"ANDOR": func(first, others byte) bool { return first == 1 && others > 0 },
		"ONE":   func(first, others byte) bool { return first+others == 1 },
	}
	r, random, keys := newRig(t), rand.NewChaCha8([32]byte{}), []string{"x", "y", "z"}
	for _, lengths := range [][]int{{3, 9, 17}, {40_001, 5, 16_384}, {0, 20_003, 33_000}, {20_000, 0, 0}} {
		var sources [][]byte
		longest := max(lengths[0], lengths[1], lengths[2])
		for i, length := range lengths {
			padded := make([]byte, longest)
			_, _ = random.Read(padded[:length])
			r.apply(op("DEL", keys[i]), op("SETRANGE", keys[i], "0", string(padded[:length])))
			sources = append(sources, padded)
		}
		for name, isSet := range definitions {
			want := make([]byte, longest)
			for i := range 8 * longest {
				bit := func(source int) byte { return sources[source][i/8] >> (i % 8) & 1 }
				if isSet(bit(0), bit(1)+bit(2)) {
					want[i/8] |= 1 << (i % 8)
				}
			}
			r.apply(op("BITOP", name, "result", "x", "y", "z"))
			if r.run(op("GET", "result")).Text != string(want) {
				t.Errorf("BITOP %s is wrong for sources of %v bytes", name, lengths)
			}
		}
	}
}
