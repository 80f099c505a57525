package shard

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Set is a set of numbers below Slots: slots, or databases. Its text is a list of ranges, such as 0-99,200.
type Set [Slots / 64]uint64

// Range returns the set of the numbers from first to last.
func Range(first, last int) (s Set) {
	s.addRange(first, last)
	return s
}

func (s *Set) addRange(first, last int) {
	for n := first; n <= last; n = n/64*64 + 64 {
		s[n/64] |= ^uint64(0) << (n % 64) & (^uint64(0) >> max(63-(last-n/64*64), 0))
	}
}

// AllSlots returns the set of every slot.
func AllSlots() Set { return allSlots }

var allSlots = Range(0, Slots-1)

// Has reports whether n is in the set.
func (s *Set) Has(n int) bool { return s[n/64]&(1<<(n%64)) != 0 }

// Add puts n in the set.
func (s *Set) Add(n int) { s[n/64] |= 1 << (n % 64) }

// Empty reports whether the set has no number.
func (s *Set) Empty() bool { return *s == Set{} }

// Len counts the numbers.
func (s *Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// With returns the union of both sets.
func (s Set) With(other Set) Set {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Without returns the numbers that are not in the other set.
func (s Set) Without(other Set) Set {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Overlaps reports whether some number is in both sets.
func (s Set) Overlaps(other Set) bool { return s.Without(other) != s }

// Contains reports whether every number of the other set is in this one.
func (s Set) Contains(other Set) bool { return s.With(other) == s }

// All yields the numbers in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Ranges returns the first and last number of each run.
func (s Set) Ranges() (ranges [][2]int) {
	for i, word := range s {
		for word != 0 {
			start := bits.TrailingZeros64(word)
			end := start + bits.TrailingZeros64(^(word >> start))
			word &= ^uint64(0) << end
			if last := len(ranges) - 1; last >= 0 && ranges[last][1] == 64*i+start-1 {
				ranges[last][1] = 64*i + end - 1
			} else {
				ranges = append(ranges, [2]int{64*i + start, 64*i + end - 1})
			}
		}
	}
	return ranges
}

// highest returns the n highest numbers, or all if there are fewer.
func (s Set) highest(n int) (top Set) {
	skip := s.Len() - n
	for number := range s.All() {
		if skip <= 0 {
			top.Add(number)
		}
		skip--
	}
	return top
}

func (s Set) String() string {
	var words []string
	for _, r := range s.Ranges() {
		if r[0] == r[1] {
			words = append(words, strconv.Itoa(r[0]))
		} else {
			words = append(words, fmt.Sprintf("%d-%d", r[0], r[1]))
		}
	}
	return strings.Join(words, ",")
}

// ParseSet reads numbers and ranges below limit, with commas or spaces between them.
func ParseSet(text string, limit int) (s Set, err error) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		if badFirst != nil || badLast != nil || first > last || last >= limit {
			return Set{}, fmt.Errorf("%.40q is not a number from 0 to %d, or a range such as 0-3", word, limit-1)
		}
		s.addRange(first, last)
	}
	return s, nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSet(string(text), Slots)
	return err
}
