package backlog

import (
	"strings"
	"testing"
)

func (b *Backlog) apply(index uint64, channels ...string) {
	b.BeginEntry()
	for _, channel := range channels {
		b.Add([]byte(channel), nil, false)
	}
	b.EndEntry(index)
}

func (b *Backlog) expect(t *testing.T, after uint64, channels string, next uint64, missed bool) {
	t.Helper()
	p, _ := b.After(after)
	var got []string
	for _, m := range p.Messages {
		got = append(got, string(m.Channel[:1]))
	}
	if strings.Join(got, "") != channels || p.Next != next || p.Missed != missed {
		t.Errorf("after %d: got %q, next %d, missed %v; want %q, %d, %v",
			after, got, p.Next, p.Missed, channels, next, missed)
	}
}

func kept() *Backlog {
	b := new(Backlog)
	b.Keep(true)
	return b
}

func TestAFollowerGoesOnFromAnyIndex(t *testing.T) {
	b := kept()
	b.expect(t, Now, "", Now, false)
	b.apply(3, "a", "b")
	b.apply(4)
	b.apply(7, "c")
	b.expect(t, 2, "abc", 7, false)
	b.expect(t, 3, "c", 7, false)
	b.expect(t, 7, "", 7, false)
	b.expect(t, Now, "", 7, false)
	// It has come from a member that is ahead of this one.
	b.expect(t, 9, "", 9, false)
	b.apply(9, "d")
	b.apply(10, "e")
	b.expect(t, 9, "e", 10, false)
}

func TestOnlyAMessageWakesAFollower(t *testing.T) {
	b := kept()
	b.apply(1)
	_, grown := b.After(1)
	for index, channels := range [][]string{nil, {"a"}} {
		b.apply(uint64(2+index), channels...)
		woken := true
		select {
		case <-grown:
		default:
			woken = false
		}
		if woken != (channels != nil) {
			t.Errorf("after an entry with %q it is woken: %v", channels, woken)
		}
	}
}

func TestWhatWasNotKeptIsMissed(t *testing.T) {
	b := new(Backlog)
	b.apply(1, "a")
	b.Keep(true)
	b.Add([]byte("outside an entry"), nil, false)
	b.apply(2, "b")
	b.expect(t, 0, "b", 2, true)
	b.expect(t, 1, "b", 2, false)

	b.Gap()
	b.expect(t, 2, "", 2, false)
	b.apply(10, "c")
	b.expect(t, 2, "c", 10, true)
	b.expect(t, 9, "c", 10, false)
}

func TestItIsBoundedAndSentInPortions(t *testing.T) {
	b := kept()
	const fit = keptBytes / sentBytes
	for i := range uint64(fit + 2) {
		b.apply(1+i, strings.Repeat(string(rune('a'+i)), sentBytes-messageBytes))
	}
	b.expect(t, 1, "c", 3, true)
	b.expect(t, 2, "c", 3, false)
	b.expect(t, 3, "d", 4, false)

	// An entry over the limit is kept whole, and alone.
	b.apply(100, strings.Repeat("x", keptBytes), "y")
	b.expect(t, fit+1, "xy", 100, true)
	b.expect(t, fit+2, "xy", 100, false)
}
