package faults

import "testing"

func TestRetries(t *testing.T) {
	incr := func(ms micros, count string) op { return at(ms, opIncr, "", count) }
	expect(t, checkRetries, "", histories{
		"exact": {incr(0, "2"), at(0, opMulti, "", "1", "1"), push(5, "a", 1), at(9, opPop, "a", "k", "a"), final("2")},
	})
	expect(t, checkRetries, "not exact", histories{
		"applied twice":         {incr(0, "2"), final("2")},
		"applied again, unseen": {incr(0, "1"), final("2")},
		"lost":                  {incr(0, "1"), incr(5, "1"), final("1")},
	})
	expect(t, checkRetries, "no reply", histories{"unknown": {incr(0, "").ending(unknown), final("1")}})
	expect(t, checkRetries, "lost or doubled", histories{
		"pushed twice": {push(0, "a", 2), final("")},
		"popped twice": {push(0, "a", 1), at(5, opPop, "a"), final("")},
	})
}
