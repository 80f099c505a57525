package set

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
)

func check(t *testing.T, e keyspace.Entry, model map[string]bool) {
	t.Helper()
	got, at := map[string]bool{}, Ranks(e)
	var numbers []int
	for member := range All(e) {
		got[string(member)] = bytes.Equal(at(len(got)), member) && Has(e, member)
		n, _ := strconv.Atoi(string(member))
		numbers = append(numbers, n)
	}
	if !maps.Equal(got, model) || Len(e) != len(model) || Encoding(e) == "intset" && !slices.IsSorted(numbers) {
		t.Fatalf("got %d members %v in the order %v, want %v", Len(e), got, numbers, model)
	}
}

func TestAgainstModelWithClones(t *testing.T) {
	for encoding, c := range map[string]struct {
		members int
		suffix  string
	}{"intset": {60, ""}, "listpack": {40, ".0"}, "hashtable": {1000, ""}} {
		random, model := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
		var e, frozen keyspace.Entry
		var frozenModel map[string]bool
		for step := range 5000 {
			s := Edit(e, Limits{Integers: 60, Entries: 40, Value: 64, Seed: 3})
			member := strconv.Itoa(7*(random.IntN(c.members)-c.members/2)) + c.suffix
			if had := model[member]; random.IntN(3) > 0 {
				model[member] = true
				if s.Add([]byte(member)) == had {
					t.Fatalf("Add was wrong about %q", member)
				}
			} else {
				delete(model, member)
				if s.Remove([]byte(member)) != had {
					t.Fatalf("Remove was wrong about %q", member)
				}
			}
			e = s.Entry()
			e.Packed = bytes.Clone(e.Packed)
			s.Release()
			if step%50 != 0 {
				continue
			}
			check(t, e, model)
			check(t, frozen, frozenModel)
			frozen, frozenModel = e, maps.Clone(model)
			if e.Object != nil {
				e.Object = e.Object.Clone()
			}
		}
		if Encoding(e) != encoding {
			t.Errorf("the set ended as a %s, want a %s", Encoding(e), encoding)
		}
	}
}
