// Package sample makes the random choices of commands on hashes and sets. They are ranks, so they
// depend on a value's logical content alone.
package sample

import (
	"iter"
	"math/rand/v2"

	"github.com/mayfly/mayfly/fsm/resp"
)

// maxRepeats bounds a negative count, which the size of the value does not.
const maxRepeats = 1_000_000

// Size returns how many elements a count asks of a value that has n. A negative count allows repeats.
func Size(count int64, n int) (int, error) {
	switch {
	case count >= 0 || n == 0:
		return int(min(max(count, 0), int64(n))), nil
	case count < -maxRepeats:
		return 0, resp.Errorf("ERR value is out of range, a negative count must be at least -%d", maxRepeats)
	}
	return int(-count), nil
}

// Ranks yields the ranks below n from which to serve the count. For a negative count they are
// independent and endless. Otherwise each comes once: shuffled, or in order if the count takes all.
func Ranks(random *rand.Rand, count int64, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		switch {
		case count < 0:
			for n > 0 && yield(random.IntN(n)) {
			}
		case count >= int64(n):
			for rank := 0; rank < n && yield(rank); rank++ {
			}
		default:
			shuffle(random, n, yield)
		}
	}
}

// shuffle is Fisher and Yates's, keeping only the places that have changed, so that it costs no more
// than the ranks taken from it.
func shuffle(random *rand.Rand, n int, yield func(int) bool) {
	shifts := map[int]int{}
	for last := n - 1; last >= 0; last-- {
		place := random.IntN(last + 1)
		if !yield(place + shifts[place]) {
			return
		}
		shifts[place] = last + shifts[last] - place
	}
}
