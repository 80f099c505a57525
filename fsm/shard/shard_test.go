package shard

import (
	"fmt"
	"strings"
	"testing"
)

func TestSlotsAreThoseOfRedisCluster(t *testing.T) {
	if got := Slot([]byte("123456789")); got != 12739 {
		t.Fatalf("the check string is in slot %d", got)
	}
	for key, hashed := range map[string]string{"{user}:1": "user", "{{b}}": "{b", "a{b}{c}": "b"} {
		if Slot([]byte(key)) != Slot([]byte(hashed)) {
			t.Errorf("%s is not in the slot of %s", key, hashed)
		}
	}
	if Slot([]byte("a{}{b}")) == Slot([]byte("b")) {
		t.Error("a tag after an empty one counts")
	}
}

func TestSetsReadBackAndRefuseNonsense(t *testing.T) {
	s, err := ParseSet("5-7, 0 16383,6", Slots)
	if err != nil || s.String() != "0,5-7,16383" || s.Len() != 5 {
		t.Fatalf("got %v, %v", s, err)
	}
	for _, text := range []string{"-1", "3-2", "16384", "a", "1-", "1-2-3"} {
		if _, err := ParseSet(text, Slots); err == nil {
			t.Errorf("%q is taken for a set", text)
		}
	}
}

func mapOf(t *testing.T, names ...string) *Map {
	m := &Map{Shards: []Shard{{Name: Main, Slots: AllSlots()}}}
	for _, name := range names {
		if err := m.Admit(&Introduction{Name: name, Group: name}); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func carryOut(t *testing.T, m *Map, plan []Move) {
	t.Helper()
	if err := m.Start(plan); err != nil {
		t.Fatal(err)
	}
	for move := m.Moving(); move != nil; move = m.Moving() {
		if !m.Find(move.From).Slots.Contains(move.Slots) || move.Slots.Len() > moveSlots {
			t.Fatalf("impossible move %+v", move)
		}
		m.Finish(&Verdict{Move: move.ID, Owned: true})
	}
}

func sizes(m *Map) string {
	var words []string
	for _, s := range m.Shards {
		words = append(words, fmt.Sprint(s.Name, ":", s.Slots.Len()))
	}
	return strings.Join(words, " ")
}

func TestPlansEvenOutAndDrain(t *testing.T) {
	m := mapOf(t, "b", "c")
	carryOut(t, m, m.Rebalance())
	if got := sizes(m); got != "b:5461 c:5461 main:5462" || !m.Spread || len(m.Rebalance()) != 0 {
		t.Fatal(got)
	}
	for _, step := range [][2]string{{"b", "b:0 c:8192 main:8192"}, {"c", "b:0 c:0 main:16384"}} {
		plan, err := m.Drain(step[0])
		if err != nil {
			t.Fatal(err)
		}
		carryOut(t, m, plan)
		if got := sizes(m); got != step[1] {
			t.Fatalf("after draining %s: %s", step[0], got)
		}
	}
	if m.Spread {
		t.Fatal("main has every slot, and the map is still spread")
	}
}

func TestAnInterruptedMoveIsTriedAgainAndAFailedOneIsNot(t *testing.T) {
	m := mapOf(t, "b")
	if err := m.Start(m.Rebalance()); err != nil {
		t.Fatal(err)
	}
	first := *m.Moving()
	m.Finish(&Verdict{Move: first.ID})
	second := *m.Moving()
	if second.ID <= first.ID || second.Slots != first.Slots {
		t.Fatalf("after %d came %d", first.ID, second.ID)
	}
	m.Finish(&Verdict{Move: first.ID, Owned: true})
	if !m.Find("b").Slots.Empty() {
		t.Fatal("a verdict on an earlier attempt has moved slots")
	}
	m.Finish(&Verdict{Move: second.ID, Failure: "no room"})
	if m.Moving() != nil || m.Failure != "no room" || m.Spread {
		t.Fatalf("%+v", m.Plan)
	}
}

func TestANameIsFoundedOnceAndAForgottenGroupStaysOut(t *testing.T) {
	m := mapOf(t, "b")
	if m.Admit(&Introduction{Name: "b", Group: "other"}) == nil {
		t.Fatal("a second group has taken the name")
	}
	if err := m.Forget("b"); err != nil || m.Find("b") != nil {
		t.Fatal(err)
	}
	if m.Admit(&Introduction{Name: "b", Group: "b"}) == nil {
		t.Fatal("a forgotten group has come back")
	}
	if err := m.Admit(&Introduction{Name: "b", Group: "other"}); err != nil {
		t.Fatal(err)
	}
}

// Ranges are read and written a word at a time, and must agree with the numbers one by one.
func FuzzSet(f *testing.F) {
	for _, text := range []string{"0-16383", "0,2-63,64,127-128,190-400,16383", "63-64 5", "-1", "7-3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := ParseSet(text, Slots)
		if err != nil {
			return
		}
		var single Set
		for _, run := range set.Ranges() {
			for n := run[0]; n <= run[1]; n++ {
				single.Add(n)
			}
		}
		if again, err := ParseSet(set.String(), Slots); err != nil || again != set || single != set {
			t.Fatalf("%q gave %v, and then %v, %v", text, set, again, err)
		}
	})
}
