package hash

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/internal/dict"
)

// Due returns the fields that Editor.Expire would remove, in the same order. They point into the hash.
func Due(e keyspace.Entry, now keyspace.Millis, limit int) (dead []Field) {
	if t, large := e.Object.(*table); large {
		t.timers.Scan(func(at timer) bool {
			if len(dead) >= limit || !at.deadline.Passed(now) {
				return false
			}
			f, _ := Get(e, dict.Bytes(at.name))
			dead = append(dead, f)
			return true
		})
		return dead
	}
	for f := range All(e) {
		if f.Deadline.Passed(now) {
			dead = append(dead, f)
		}
	}
	slices.SortFunc(dead, byDeadline)
	return dead[:min(max(limit, 0), len(dead))]
}

func byDeadline(a, b Field) int {
	return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), bytes.Compare(a.Name, b.Name))
}
